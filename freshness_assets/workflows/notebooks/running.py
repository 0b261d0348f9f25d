"""Running a notebook cell by cell, or a Python file as `__main__`."""

import os
import re
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from freshness_assets.dataframes.delta_tables import provide_delta_package
from freshness_assets.definitions.job_tasks import NotebookTask, PythonTask
from freshness_assets.loading.bundle.notebooks import (
    LINE_MAGIC,
    Cell,
    beside,
    read_cells,
    require_runnable,
)
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.storage.text import read_text
from freshness_assets.workflows.events import Emit, TaskResult
from freshness_assets.workflows.notebooks.dbutils import DbUtils, NotebookExit, display
from freshness_assets.workflows.notebooks.volumes import mount_volumes
from freshness_assets.workflows.work import TaskWork

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.spark import ProjectSpark
    from freshness_assets.workflows.sql import TaskSql

_MAX_NESTING = 20
_NEEDS_A_SESSION = re.compile(
    r"\b(Spark|Databricks)Session\s*\.\s*(builder|getActiveSession)|\b(pandas_)?udf\("
)


def run_script(task: NotebookTask | PythonTask, work: TaskWork, emit: Emit) -> TaskResult:
    root = work.settings.root
    os.chdir((root / task.path).parent)
    sys.path[:0] = [os.getcwd(), str(root)]
    sys.argv = [str(root / task.path), *(task.arguments if isinstance(task, PythonTask) else ())]
    mount_volumes(work.settings)
    script = _ScriptRun(work, emit, task.path)
    try:
        message = script.run(as_notebook=isinstance(task, NotebookTask))
    except SystemExit as ending:
        if ending.code not in (None, 0):
            return script.result("FAILED", f"{task.path} exited with {ending.code}.")
        message = ""
    except BaseException as error:
        return script.result("FAILED", _explain(error, root))
    return script.result("SUCCEEDED", message)


@dataclass
class _ScriptRun:
    work: TaskWork
    emit: Emit
    file: str
    depth: int = 0
    values: dict[str, Any] = field(default_factory=dict)

    def run(self, as_notebook: bool = True) -> str:
        """Gives what was passed to `dbutils.notebook.exit`, once its streams have ended."""
        try:
            message = self._run_code(as_notebook)
            if "_spark" in vars(self):
                self._spark.streams.finish()
            return message
        finally:
            if "_spark" in vars(self):
                self._spark.streams.stop()

    def _run_code(self, as_notebook: bool) -> str:
        try:
            if as_notebook:
                self._run_notebook(self.file)
            else:
                text = read_text(self.work.settings.root / self.file, self.file)
                self._run_python(Cell("python", text, SourceLocation(self.file)))
        except NotebookExit as ending:
            return ending.value
        return ""

    def result(self, state: str, message: str) -> TaskResult:
        return TaskResult(state, message, self.values)

    @cached_property
    def _dbutils(self) -> DbUtils:
        work = self.work
        given = work.parameters, work.task_values, self.values
        return DbUtils(work.settings, *given, self._run_another)

    @cached_property
    def _sql(self) -> "TaskSql":
        from freshness_assets.workflows.sql import TaskSql

        return TaskSql(self.work, self.emit)

    @cached_property
    def _spark(self) -> "ProjectSpark":
        warnings.filterwarnings("ignore", module="pyspark")
        from freshness_assets.workflows.notebooks.spark import ProjectSpark

        return ProjectSpark(self._sql)

    @cached_property
    def _names(self) -> dict[str, Any]:
        spark = _Lazy(lambda name: getattr(self._spark.session, name))
        given = {"dbutils": self._dbutils, "display": display, "displayHTML": print, "spark": spark}
        main = _module("__main__", __file__=str(self.work.settings.root / self.file), **given)
        # The real modules would look for a workspace to connect to.
        _module("databricks.sdk.runtime", **given)
        _module("pyspark.dbutils", DBUtils=lambda spark=None: self._dbutils)
        provide_delta_package()
        return vars(main)

    def _run_notebook(self, file: str) -> None:
        self.depth += 1
        if self.depth > _MAX_NESTING:
            raise FreshnessError(f"{file} is run by a notebook that it runs.\nRemove the loop.")
        for cell in read_cells(self.work.settings.root, file):
            self._run_cell(cell)
        self.depth -= 1

    def _run_cell(self, cell: Cell) -> None:
        if cell.language == "python":
            self._run_python(replace(cell, source=LINE_MAGIC.sub(_skipped, cell.source)))
        elif cell.language == "sql":
            self._run_sql(cell)
        elif cell.language == "run":
            self._run_notebook(
                beside(self.work.settings.root, cell.origin.file, cell.source.strip().strip("\"'"))
            )
        elif cell.language == "sh":
            if subprocess.run(["sh", "-c", cell.source.removeprefix("-e")], check=False).returncode:
                raise FreshnessError("The %sh cell failed.\nSee its output.", cell.origin)
        else:
            require_runnable(cell)
            print(
                f"{cell.origin}: %{cell.language} is skipped; tasks use this environment as it is."
            )

    def _run_python(self, cell: Cell) -> None:
        path = self.work.settings.root / cell.origin.file
        code = compile("\n" * (cell.origin.line - 1) + cell.source, path, "exec")
        names = self._names
        if _NEEDS_A_SESSION.search(cell.source):
            _module("databricks.connect", DatabricksSession=type(self._spark.session))
        exec(code, names)

    def _run_sql(self, cell: Cell) -> None:
        from freshness_assets.workflows.sql import as_text

        widgets = self._dbutils.widgets
        text = widgets.take_declarations(cell.source)
        self._sql.executor.parameters.update(widgets.getAll())
        run = self._spark.session.run if "_spark" in vars(self) else self._sql.result
        if (result := run(text, cell.origin)).schema:
            frame = cache(lambda: self._spark.session.frame_of(result, cell.origin))
            self._names["_sqldf"] = _Lazy(lambda name: getattr(frame(), name))
            print(as_text(result.rows))

    def _run_another(self, path: str, arguments: Mapping[str, str]) -> str:
        work = replace(self.work, parameters=arguments)
        file = beside(self.work.settings.root, self.file, path)
        try:
            return _ScriptRun(work, self.emit, file, self.depth).run()
        finally:
            if "_spark" in vars(self):
                self._spark.activate()


class _Lazy:
    """Importing PySpark takes a second, and many notebooks never use it."""

    def __init__(self, attribute: Callable[[str], Any]) -> None:
        self._attribute = attribute

    def __getattr__(self, name: str) -> Any:
        return self._attribute(name)


def _module(name: str, **names: Any) -> ModuleType:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(names)
    return module


def _skipped(line: re.Match[str]) -> str:
    return f"{line[1]}print({line[0].strip() + ' is skipped.'!r})"


def _explain(error: BaseException, root: Path) -> str:
    """Prints the user's own part of the traceback, and gives its last line with the error."""
    frames = traceback.extract_tb(error.__traceback__)
    if type(error).__name__ == "StreamingQueryException" and error.__cause__:
        error = error.__cause__
        frames += traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[2])
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    places = [(f.filename, f.lineno) for f in theirs if Path(f.filename).is_relative_to(root)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    where = f"{os.path.relpath(places[-1][0], root)}:{places[-1][1]}: " if places else ""
    if isinstance(error, FreshnessError):
        return where + str(error).removeprefix(where)
    if isinstance(error, ModuleNotFoundError) and re.match("pysail|pyspark", error.name or ""):
        return (
            f"{where}This task uses Spark, which needs the spark extra.\n"
            'Install it: pip install "freshness-assets[spark]"'
        )
    print("".join(traceback.format_list(theirs)), end="")
    return f"{where}{type(error).__name__}: {error}"
