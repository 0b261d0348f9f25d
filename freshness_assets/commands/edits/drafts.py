"""Tries an edit on the whole project before any file is written."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from filelock import FileLock

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.edits.splices import Splice, encoded, save, spliced
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import STATE_FOLDER
from freshness_assets.loading.ddl.files import ParsedStatement
from freshness_assets.loading.project import Loaded, load_project
from freshness_assets.loading.targets import created_folder
from freshness_assets.problems import DefinitionError, Problem
from freshness_assets.tables.errors import DamagedLog


@dataclass
class Draft:
    context: ScriptContext
    before: Loaded

    def entries(self, name: TableName, *roles: str) -> list[ParsedStatement]:
        """The statements about `name`, which must be ones that can be edited."""
        found = [e for e in self.before.entries if e.name == name and e.role in roles]
        for statement in (entry.statement for entry in found):
            if not statement.end:
                message = f"{name} is defined in Python, which is not edited from SQL."
                raise DefinitionError(f"{message}\nEdit it there.", statement.origin)
            text = self.text(statement.origin.file)
            line = text[text.rfind("\n", 0, statement.start) + 1 : statement.start]
            if statement.origin.file.endswith(".ipynb") or line.startswith("-- MAGIC"):
                raise DefinitionError(
                    f"{name} is defined in a notebook's cell, which is not edited from SQL.\n"
                    "Edit it there.",
                    statement.origin,
                )
        return found

    def text(self, file: str) -> str:
        return self.before.texts.get(file, "")

    def attempt(self, splices: list[Splice]) -> Loaded:
        """The project after the edit. Raises if that would add an error to it."""
        drafts = {
            file: spliced(self.text(file), (s for s in splices if s.file == file))
            for file in {splice.file for splice in splices}
        }
        graph = self.before.graph
        after = load_project(graph.settings.root, graph.target, drafts)
        known = Counter(map(_cause, self.before.graph.problems))
        for problem in after.graph.problems:
            known[_cause(problem)] -= 1
            if problem.severity == "error" and known[_cause(problem)] < 0:
                raise DefinitionError(f"{problem.message}\nNo file was changed.", problem.origin)
        return after

    def save(self, splices: list[Splice], after: Loaded) -> list[str]:
        """Files are written in the order of their first splice. Returns their names."""
        graph = after.graph
        files = list(dict.fromkeys(splice.file for splice in splices))
        paths = {file: graph.settings.root / file for file in files}
        contents = {
            file: encoded(paths[file], self.text(file), [s for s in splices if s.file == file])
            for file in files
            if after.texts[file] != self.text(file)
        }
        self._require_own_files(list(contents))
        listed = {file for pipeline in graph.pipelines.values() for file in pipeline.files}
        for file, content in contents.items():
            if after.texts[file].strip() or file in listed or paths[file].is_symlink():
                save(paths[file], content)
            else:
                paths[file].unlink()
        self.context.project = graph
        return files

    @property
    def new_files_folder(self) -> str:
        """What a job's task defines is its target's alone."""
        return created_folder(self.before.graph.target if self.context.cause.job else None)

    def require_own_table(self, name: TableName) -> None:
        """Editing the definition of another target's table would change its rows too."""
        with suppress(DamagedLog):
            self.context.warehouse.require_own(name, may_be_deferred=True)

    def _require_own_files(self, files: list[str]) -> None:
        graph, folder = self.before.graph, self.new_files_folder
        shared = [file for file in files if not file.startswith(f"{folder}/")]
        if shared and self.context.cause.job and len(graph.targets) > 1:
            raise DefinitionError(
                f'A task under the target "{graph.target}" cannot edit {shared[0]}, which every '
                f"target reads.\nEdit it yourself, or move it into {folder}/. No file was changed."
            )


@contextmanager
def editing(context: ScriptContext) -> Iterator[Draft]:
    """One edit at a time, over the files as they are once its turn has come."""
    graph = context.project
    (folder := graph.settings.root / STATE_FOLDER).mkdir(exist_ok=True)
    with FileLock(folder / "edit.lock"):
        draft = Draft(context, load_project(graph.settings.root, graph.target))
        context.project = draft.before.graph
        yield draft


def _cause(problem: Problem) -> str:
    """The message without the line numbers that an edit shifts."""
    return "".join(character for character in problem.message if not character.isdigit())
