"""Loading the Python files of pipelines, as libraries beside their SQL files."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.frame_tree import rewritten, with_children_rewritten
from freshness_assets.compiler.parser import parse_expression, parse_query
from freshness_assets.definitions.jobs import Pipeline
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.files import SqlFile
from freshness_assets.loading.discovery import Library
from freshness_assets.loading.python import interpreter, watched
from freshness_assets.loading.python.answers import Answers
from freshness_assets.loading.python.messages import LoadedCode, LoadRequest, PipelineCode
from freshness_assets.loading.scopes import with_queries
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.storage.paths import table_location
from freshness_assets.tables.delta.log import LOG_FOLDER

_NO_EXTRA = (
    "This pipeline has Python files, which need the spark extra.\n"
    'Install it: pip install "freshness-assets[spark]"'
)


@dataclass
class PythonLibraries:
    libraries: list[Library] = field(default_factory=list)
    functions: dict[str | None, LoadedCode] = field(default_factory=dict)
    lacked_answers: bool = False

    def beside(self, sql: Iterable[Library]) -> list[Library]:
        """All the libraries. SQL can call the functions that its pipeline's Python registers."""
        return [*map(self._calling_functions, sql), *self.libraries]

    def _calling_functions(self, library: Library) -> Library:
        loaded = self.functions.get(library.pipeline)
        if loaded is None or not loaded.functions:
            return library
        entries = with_queries(library.content.entries, lambda query: _with_udfs(query, loaded))
        return replace(library, content=replace(library.content, entries=entries))


def read_python(pipelines: Iterable[Pipeline], catalog: ProjectCatalog) -> PythonLibraries:
    """`catalog` answers the code that asks for columns or rows as it loads."""
    found = PythonLibraries()
    for pipeline in pipelines:
        loaded = _load(PipelineCode(catalog.graph.settings, pipeline), catalog)
        found.libraries += [Library(f, pipeline.key, read) for f, read in loaded.files.items()]
        found.functions[pipeline.key] = loaded
        found.lacked_answers |= loaded.lacked_answers
    return found


def _load(code: PipelineCode, catalog: ProjectCatalog) -> LoadedCode:
    files = code.pipeline.python_files
    answers = Answers(catalog)
    try:
        if find_spec("pyspark") is None:
            raise FreshnessError(_NO_EXTRA)
        loaded = interpreter.ask(lambda _: LoadRequest(code), answers)
    except FreshnessError as error:
        origin = error.problem.origin
        if origin and origin.file in files and origin.file not in code.skipped:
            return _load(
                replace(code, skipped={**code.skipped, origin.file: error.problem}), catalog
            )
        problem = replace(error.problem, origin=origin or SourceLocation(files[0]))
        return LoadedCode({files[0]: SqlFile(problems=(problem,))}, {})
    logs = [
        folder / LOG_FOLDER
        for name in loaded.tables
        if (folder := table_location(code.settings, name).local)
    ]
    # A table's first commit shows whether it exists, and stays as it is when the table changes.
    logs += [
        folder / LOG_FOLDER / f"{0:020}.json"
        for question, _ in answers.given
        if question.kind == "exists"
        and (folder := table_location(code.settings, question.about).local)
    ]
    watched.note(code.settings.root, [*loaded.opened, *map(str, logs)])
    # A table that is not there may be a dataset of the project, which is not known yet.
    missed = any(question.kind == "exists" and not found for question, found in answers.given)
    return replace(loaded, lacked_answers=loaded.lacked_answers or missed)


def _with_udfs(query: Query, loaded: LoadedCode) -> Query:
    called = [key for key in query.functions if key[1:] == () and key[0] in loaded.functions]
    if not called:
        return query

    def change(node: tree.Syntax) -> tree.Syntax | None:
        if not isinstance(node, tree.Call) or node.parts not in called:
            return None
        arguments = with_children_rewritten(node, change).arguments
        return frame_tree.UdfCall(node.at, loaded.functions[node.name], arguments)

    try:
        syntax: tree.Syntax = parse_query(query.text, query.origin)
    except FreshnessError:
        syntax = parse_expression(query.text, query.origin)
    digests = [loaded.functions[key[0]].digest for key in sorted(called)]
    fingerprint = " ".join([query.fingerprint, *digests])
    return replace(query, syntax=rewritten(syntax, change), fingerprint=fingerprint)
