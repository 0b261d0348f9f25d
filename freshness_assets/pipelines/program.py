"""A pipeline's Python files, run in the surroundings that Databricks gives them."""

import ast
import builtins
import os
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, TypeVar

from freshness_assets.dataframes import code_digests
from freshness_assets.dataframes.failures import failure
from freshness_assets.dataframes.origins import is_users
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.loading.bundle.notebooks import LINE_MAGIC, Cell, beside, read_cells
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.python.messages import (
    TIMEOUT_VARIABLE,
    PipelineCode,
    Running,
    load_timeout,
)
from freshness_assets.pipelines.backend import PipelineBackend
from freshness_assets.pipelines.declarations import Declaration
from freshness_assets.pipelines.surroundings import provide_modules
from freshness_assets.problems import DefinitionError, Problem, SourceLocation
from freshness_assets.workflows.notebooks.dbutils import DbUtils, NotebookExit
from freshness_assets.workflows.notebooks.volumes import mount_volumes

D = TypeVar("D", bound=Declaration)

_MAX_NESTING = 20
_running: list["Program"] = []


def current_program() -> "Program":
    return _running[0]


class TimedOut(BaseException):
    """It passes through `except Exception`."""


class Program:
    """There is one to a process, whose globals it takes over."""

    def __init__(self, code: PipelineCode, connection: Connection) -> None:
        self.code, self.root, self._connection = code, code.settings.root, connection
        self.declarations: list[Declaration] = []
        self.failures: dict[str, Problem] = dict(code.skipped)
        self.warnings: list[Problem] = []
        self.opened: set[str] = set()
        self.backend = PipelineBackend(code, connection)
        self.spark = FrameSession(self.root, self._new_names(), self.backend)
        self._file, self._has_run = "", False
        _running[:] = [self]
        os.environ["TZ"] = code.settings.time_zone
        time.tzset()
        sys.dont_write_bytecode = True
        folders = [(self.root / file).parent for file in code.pipeline.python_files]
        roots = [self.root / code.pipeline.root_path] if code.pipeline.root_path else []
        sys.path[:0] = dict.fromkeys(map(str, (*roots, *folders, self.root)))
        mount_volumes(code.settings)
        dbutils = DbUtils(code.settings, self.spark.names.parameters, {}, {}, _refuse_run)
        self._given = provide_modules(self.spark, dbutils)
        vars(builtins).update(self._given)

    def run(self) -> None:
        """A file that fails goes into `failures`, and the others still run."""
        if self._has_run:
            return
        self._has_run = True
        sys.addaudithook(self._note_opened)
        for file in self.code.pipeline.python_files:
            if file in self.failures:
                continue
            # USE lasts to the end of its file, and a setting to the end of the pipeline.
            self.spark.names = replace(self._new_names(), parameters=self.spark.names.parameters)
            sys.modules["__main__"] = module = ModuleType("__main__")
            vars(module).update(self._given, __file__=str(self.root / file))
            sys.path.insert(0, str((self.root / file).parent))
            try:
                with self.running(file):
                    self._run_notebook(file, vars(module), 0)
            except DefinitionError as error:
                self.failures[file] = error.problem

    def declare(self, kind: type[D], name: str, /, **fields: Any) -> D:
        if not isinstance(name, str):
            raise DefinitionError(f"A name is a string, and this is {name!r}.")
        names, origin = replace(self.spark.names), self.spark.origin()
        declaration = kind(name=name, origin=origin, file=self._file, names=names, **fields)
        self.declarations.append(declaration)
        return declaration

    @contextmanager
    def running(self, file: str, limited: bool = True) -> Iterator[None]:
        """Around users' code: whatever that raises becomes a `DefinitionError` at its line."""
        self._file = file
        os.chdir((self.root / file).parent)
        self._connection.send(Running(file if limited else None))
        signal.signal(signal.SIGALRM, _time_out)
        signal.setitimer(signal.ITIMER_REAL, load_timeout() if limited else 0)
        try:
            yield
        except BaseException as error:
            problem = failure(error, self.root)
            raise DefinitionError(problem.message, problem.origin or SourceLocation(file)) from None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _new_names(self) -> SqlSession:
        pipeline, names = self.code.pipeline, SqlSession.start(self.code.settings)
        names.catalog = pipeline.catalog or names.catalog
        names.schema = pipeline.schema or names.schema
        names.parameters.update(pipeline.configuration)
        names.problems = self.warnings
        return names

    def _run_notebook(self, file: str, names: dict[str, Any], depth: int) -> None:
        if depth > _MAX_NESTING:
            raise DefinitionError(f"{file} is run by a notebook that it runs.\nRemove the loop.")
        code_digests.sources[str(self.root / file)] = []
        try:
            for cell in read_cells(self.root, file):
                self._run_cell(cell, names, depth)
        except NotebookExit:
            pass

    def _run_cell(self, cell: Cell, names: dict[str, Any], depth: int) -> None:
        if cell.language == "python":
            path = str(self.root / cell.origin.file)
            text = "\n" * (cell.origin.line - 1) + LINE_MAGIC.sub(r"\1pass", cell.source)
            code_digests.sources[path].append(parsed := ast.parse(text, path))
            exec(compile(parsed, path, "exec", dont_inherit=True), names)
        elif cell.language == "run":
            path, *_ = shlex.split(cell.source, comments=True) or [""]
            self._run_notebook(beside(self.root, cell.origin.file, path), names, depth + 1)
        elif cell.language != "sql" or not cell.origin.file.lower().endswith(".ipynb"):
            reason = "a pipeline runs a notebook's own language, in this environment as it is"
            self.spark.names.warn(f"This %{cell.language} cell is skipped: {reason}.", cell.origin)

    def _note_opened(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path) and not arguments[2] & 3:
            path = os.path.abspath(arguments[0])
            is_ours = Path(path).is_relative_to(self.root) or path.endswith(".py")
            if is_ours and is_users(path):
                self.opened.add(path)


def _time_out(*_: Any) -> NoReturn:
    raise TimedOut(
        f"the code was still running after {load_timeout():g} seconds.\n"
        f"Move slow work into a job's task, or raise {TIMEOUT_VARIABLE}."
    )


def _refuse_run(*_: Any) -> NoReturn:
    raise DefinitionError("A pipeline cannot call dbutils.notebook.run.\nUse %run, or import it.")
