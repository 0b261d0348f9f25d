"""The parts of Databricks' `dbutils` that mean something without a workspace, and `display`."""

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Any, NamedTuple, NoReturn

from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle.notebooks import take_widgets
from freshness_assets.problems import FreshnessError, did_you_mean
from freshness_assets.secrets import secret_variable
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.warehouse import Warehouse

_LARGEST_TASK_VALUE = 48 * 1024


class NotebookExit(BaseException):
    def __init__(self, value: str) -> None:
        self.value = value


def display(value: Any, *_: Any, **__: Any) -> None:
    """Prints the first rows of a Spark frame, and anything else as it is."""
    if hasattr(value, "printSchema"):
        value.show(truncate=False)
    else:
        print(value)


class _Namespace:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        offered = ", ".join(other for other in dir(self) if not other.startswith("_"))
        raise FreshnessError(f'dbutils has no "{name}" here.\nAt that place it has: {offered}.')


class _Widgets(_Namespace):
    def __init__(self, given: Mapping[str, str]) -> None:
        self._values = dict(given)

    def text(self, name: str, defaultValue: str = "", *_: Any, **__: Any) -> None:
        self._values.setdefault(name, defaultValue)

    dropdown = combobox = multiselect = text

    def get(self, name: str) -> str:
        if name not in self._values:
            raise FreshnessError(
                f'No parameter or widget is called "{name}".'
                + (did_you_mean(name, self._values) or "\nAdd it to the task's base_parameters.")
            )
        return self._values[name]

    def getArgument(self, name: str, defaultValue: str | None = None) -> str:
        return self.get(name) if defaultValue is None else self._values.get(name, defaultValue)

    def getAll(self) -> dict[str, str]:
        return dict(self._values)

    def remove(self, name: str = "") -> None:
        """A job's parameters outlast their widgets, as on Databricks."""

    removeAll = remove

    def take_declarations(self, sql: str) -> str:
        """Declares each `CREATE WIDGET`, and gives the SQL that is left, on the same lines."""
        rest, defaults = take_widgets(sql)
        for name, default in defaults.items():
            self.text(name, default)
        return rest


class _TaskValues(_Namespace):
    def __init__(self, earlier: Mapping[str, Mapping[str, Any]], own: dict[str, Any]) -> None:
        self._earlier = earlier
        self._own = own

    def set(self, key: str, value: Any) -> None:
        text = json.dumps(value, allow_nan=False)
        if len(text) > _LARGEST_TASK_VALUE:
            raise ValueError(f'The task value "{key}" is over 48 KiB. Write it to a table.')
        self._own[key] = json.loads(text)

    def get(self, taskKey: str, key: str, default: Any = None, debugValue: Any = None) -> Any:
        if taskKey not in self._earlier:
            raise ValueError(f'No task "{taskKey}" has finished. Add it to depends_on.')
        if key not in self._earlier[taskKey] and default is None:
            raise ValueError(f'The task "{taskKey}" set no value "{key}".')
        return self._earlier[taskKey].get(key, default)


class _JobUtilities(_Namespace):
    def __init__(self, task_values: _TaskValues) -> None:
        self.taskValues = task_values


class _Notebook(_Namespace):
    def __init__(self, run: Callable[[str, Mapping[str, str]], str]) -> None:
        self._run = run

    def exit(self, value: Any = "") -> NoReturn:
        raise NotebookExit(str(value))

    def run(
        self, path: str, timeout_seconds: int = 0, arguments: Mapping[str, str] | None = None
    ) -> str:
        with _time_limit(timeout_seconds, f"{path} ran for over {timeout_seconds} seconds."):
            return self._run(path, arguments or {})


@contextmanager
def _time_limit(seconds: float, message: str) -> Iterator[None]:
    """Only the main thread can be interrupted, and not on Windows."""
    if not seconds or current_thread() is not main_thread() or not hasattr(signal, "SIGALRM"):
        yield
        return

    def expire(*_: object) -> NoReturn:
        raise TimeoutError(message)

    started, outer = time.monotonic(), signal.getitimer(signal.ITIMER_REAL)[0]
    handler = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, outer or seconds))
    try:
        yield
    finally:
        signal.setitimer(
            signal.ITIMER_REAL, outer and max(outer + started - time.monotonic(), 0.001)
        )
        signal.signal(signal.SIGALRM, handler)


class _Secrets(_Namespace):
    def get(self, scope: str, key: str) -> str:
        variable = secret_variable(scope, key)
        if variable not in os.environ:
            raise FreshnessError(f"The secret {scope}/{key} has no value.\nSet {variable}.")
        return os.environ[variable]

    def getBytes(self, scope: str, key: str) -> bytes:
        return self.get(scope, key).encode()


class _LibraryUtilities(_Namespace):
    def restartPython(self) -> None:
        """Nothing was installed, so there is nothing to pick up."""


class FileInfo(NamedTuple):
    path: str
    name: str
    size: int
    modificationTime: int

    def isDir(self) -> bool:
        return self.name.endswith("/")

    def isFile(self) -> bool:
        return not self.isDir()


class _Files(_Namespace):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def ls(self, dir: str = "", path: str = "") -> list[FileInfo]:
        """Databricks' runtime and its SDK differ in the parameter's name."""
        dir = dir or path
        location, base = self._at(dir), dir.rstrip("/")
        if entry := location.stat():
            return [FileInfo(dir, location.name, entry.size, entry.modified_ns // 10**6)]
        if location.local and not location.local.is_dir():
            # Notebooks look for Java's name in the message.
            raise FileNotFoundError(f"java.io.FileNotFoundException: No such file or folder: {dir}")
        folders = [FileInfo(f"{base}/{name}/", f"{name}/", 0, 0) for name in location.folders()]
        files = [
            FileInfo(f"{base}/{entry.path}", entry.path, entry.size, entry.modified_ns // 10**6)
            for entry in location.entries()
        ]
        return sorted(folders + files)

    def head(self, file: str, max_bytes: int = 65536, maxBytes: int | None = None) -> str:
        with self._at(file).open() as stream:
            return stream.read(maxBytes or max_bytes).decode(errors="replace")

    def put(self, file: str, contents: str, overwrite: bool = False) -> bool:
        location = self._to_change(file)
        (location.write if overwrite else location.create)(contents.encode())
        return True

    def mkdirs(self, dir: str) -> bool:
        if folder := self._at(dir).local:
            folder.mkdir(parents=True, exist_ok=True)
        return True

    def cp(self, from_: str, to: str, recurse: bool = False) -> bool:
        source, target = self._at(from_), self._to_change(to)
        if source.stat():
            into = to.endswith("/") or (target.local and target.local.is_dir())
            (target / source.name if into else target).write(source.read())
            return True
        self._need_recurse(from_, recurse)
        for entry in list(source.entries(recursive=True)):
            (target / entry.path).write((source / entry.path).read())
        return True

    def mv(self, from_: str, to: str, recurse: bool = False) -> bool:
        source, target = self._to_change(from_), self._at(to)
        into_own_folder = source.url == (target / source.name).url
        if into_own_folder or f"{target.url}/".startswith(f"{source.url}/"):
            raise OSError(f"{from_} cannot be moved onto itself.")
        return self.cp(from_, to, recurse) and self.rm(from_, recurse)

    def rm(self, dir: str, recurse: bool = False) -> bool:
        location = self._to_change(dir)
        if location.stat():
            location.delete()
        elif location.local and not location.local.exists():
            return False
        else:
            self._need_recurse(dir, recurse)
            location.delete_tree()
        return True

    def _need_recurse(self, path: str, recurse: bool) -> None:
        if self.ls(path) and not recurse:
            raise IsADirectoryError(f"{path} is a folder. Pass recurse=True.")

    def _to_change(self, path: str) -> Location:
        location = self._at(path)
        Warehouse.of(self._settings).deferred_folders.require_outside(location, path)
        return location

    def _at(self, path: str) -> Location:
        # Relative paths start at the project, which a blank parameter must not come to name.
        if not path.strip("/. "):
            raise FileNotFoundError(f'"{path}" is not a path in a volume or a store.')
        return resolve(self._settings, path)


class DbUtils(_Namespace):
    def __init__(
        self,
        settings: Settings,
        parameters: Mapping[str, Any],
        earlier_values: Mapping[str, Mapping[str, Any]],
        values: dict[str, Any],
        run: Callable[[str, Mapping[str, str]], str],
    ) -> None:
        self.widgets = _Widgets(parameters)
        self.jobs = _JobUtilities(_TaskValues(earlier_values, values))
        self.notebook = _Notebook(run)
        self.fs = _Files(settings)
        self.secrets = _Secrets()
        self.library = _LibraryUtilities()
