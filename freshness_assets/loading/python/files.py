"""Running the Python files that `freshness.yml` names, to collect what they define."""

import ast
import hashlib
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.loading.python.declarations import Declarations, collecting
from freshness_assets.loading.python.polars_views import read_view
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.storage.text import read_text

_importing = threading.RLock()


@dataclass
class PythonDefinitions:
    jobs: list[ConfigNode] = field(default_factory=list)
    pipelines: list[ConfigNode] = field(default_factory=list)
    views: list[Dataset] = field(default_factory=list)


def read_python_files(reading: BundleReader) -> PythonDefinitions:
    """A file that raises defines nothing."""
    found = PythonDefinitions()
    root = reading.settings.root
    for file in dict.fromkeys(reading.relative(root / name) for name in reading.settings.python):
        with reading.isolated():
            declared, code = _run(root, file)
            found.jobs += declared.jobs
            found.pipelines += declared.pipelines
            for view in declared.views:
                with reading.isolated():
                    found.views.append(read_view(reading, view, code))
    return found


def _run(root: Path, file: str) -> tuple[Declarations, str]:
    """Also gives a digest of the file's code, and of the project's modules that it imports."""
    path = root / file
    if not path.is_file():
        raise DefinitionError(
            f'"{file}", listed under `python`, does not exist.\nCorrect the path or remove it.',
            SourceLocation("freshness.yml"),
        )
    text = read_text(path, file)
    module = ModuleType(f"_freshness_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    try:
        tree = ast.parse(text, path)
        _refuse_real_client(tree, file)
        with _importable(root, path.parent) as imported, collecting(path, file) as declared:
            sys.modules[module.__name__] = module
            # What the file prints must not reach the JSON on standard output.
            with redirect_stdout(sys.stderr):
                exec(compile(tree, path, "exec"), vars(module))
    except DefinitionError:
        raise
    except (Exception, SystemExit) as error:
        raise _failure(error, path, file) from None
    trees = [tree, *(ast.parse(other.read_bytes()) for other in sorted(imported))]
    return declared, hashlib.sha256("".join(map(_code_of, trees)).encode()).hexdigest()


@contextmanager
def _importable(root: Path, folder: Path) -> Iterator[list[Path]]:
    """The project's modules are forgotten afterwards, so that the next load sees their edits."""
    imported: list[Path] = []
    with _importing:
        before, cached = set(sys.modules), sys.dont_write_bytecode
        sys.path[:0] = added = [str(folder), str(root)]
        sys.dont_write_bytecode = True
        try:
            yield imported
        finally:
            sys.dont_write_bytecode = cached
            for entry in added:
                sys.path.remove(entry)
            for name in sys.modules.keys() - before:
                source = Path(getattr(sys.modules[name], "__file__", None) or "/")
                ours = source.is_relative_to(root) and "site-packages" not in source.parts
                if ours and source.suffix == ".py" and "freshness" not in name.partition(".")[0]:
                    imported.append(source)
                    del sys.modules[name]


def _code_of(tree: ast.Module) -> str:
    """Without comments, layout, or the keywords that only say when a view refreshes."""
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("materialized_view"):
            timing = ("trigger", "comment", "target_lag", "max_age")
            call.keywords = [word for word in call.keywords if word.arg not in timing]
    return ast.unparse(tree)


def _refuse_real_client(tree: ast.Module, file: str) -> None:
    for node in ast.walk(tree):
        if not isinstance(node, ast.ImportFrom) or not (node.module or "").startswith(
            "databricks."
        ):
            continue
        names = {alias.name for alias in node.names}
        if "WorkspaceClient" in names:
            cause = "Databricks' own WorkspaceClient would create the job there on every load."
        elif "Periodic" in names:
            cause = "The Databricks SDK has no Periodic."
        else:
            continue
        raise DefinitionError(
            f"{cause}\nImport it from freshness_assets.jobs.", SourceLocation(file, node.lineno)
        )


def _failure(error: BaseException, path: Path, file: str) -> DefinitionError:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return DefinitionError(
        f"{type(error).__name__}: {getattr(error, 'msg', error)}\n"
        "Nothing in this file is loaded until it runs to its end.",
        SourceLocation(file, line or 1),
    )
