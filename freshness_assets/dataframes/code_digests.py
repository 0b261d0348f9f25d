"""A digest of what a function does: its syntax tree, and the values and functions that it names."""

import ast
import hashlib
import inspect
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pyspark import cloudpickle
from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.dataframes.origins import is_users

sources: dict[str, list[ast.Module]] = {}
"""The parsed cells of each file that has run, by its path. Modules are added when asked for."""

_UNREPEATABLE = frozenset(
    {"uuid1", "uuid4", "now", "utcnow", "today", "time_ns", "urandom", "random", "secrets"}
)


class CodeDigest:
    """Comments, layout and docstrings do not count. Installed libraries count only by name."""

    def __init__(self, value: object) -> None:
        self._seen: dict[int, tuple[int, object]] = {}
        self.names: set[str] = set()
        """Every name and attribute in the user's code that the value leads to."""
        self.text = hashlib.sha256(self._of(value).encode()).hexdigest()[:32]

    @property
    def looks_repeatable(self) -> bool:
        return self.names.isdisjoint(_UNREPEATABLE)

    def _of(self, value: Any) -> str:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            return repr(value)
        if id(value) in self._seen:
            return f"again {self._seen[id(value)][0]}"
        self._seen[id(value)] = len(self._seen), value
        kind = type(value)
        if f"{kind.__module__}.".startswith(("random.", "numpy.random.")) and not callable(value):
            self.names.add("random")
            return kind.__qualname__  # A generator's state differs in every process.
        is_own = is_users_module(sys.modules.get(kind.__module__))
        return (
            self._of(kind) + self._content(value, True) if is_own else self._content(value, False)
        )

    def _content(self, value: Any, is_of_users_class: bool) -> str:
        match value:
            case DataFrame():
                return value.sparkSession.describe(value).fingerprint
            case defaultdict():
                return self._of((value.default_factory, dict(value)))
            case Mapping():
                return repr([(self._of(key), self._of(item)) for key, item in value.items()])
            case list() | tuple():
                return repr(list(map(self._of, value)))
            case set() | frozenset():
                return repr(sorted(map(self._of, value)))
            case partial():
                return self._of((value.func, value.args, value.keywords))
            case MethodType():
                return self._of((value.__func__, value.__self__))
            case BuiltinMethodType():
                return self._of((value.__qualname__, value.__self__))
            case cached_property():
                return self._of(value.func)
            case staticmethod() | classmethod():
                return self._of(value.__func__)
            case property():
                return self._of(value.fget)
            case FunctionType() if is_users(value.__code__.co_filename):
                return self._function(value)
            case ModuleType():
                return value.__name__
            case type() if is_users_module(sys.modules.get(value.__module__)):
                members = {k: v for k, v in vars(value).items() if k not in _CLASS_LAYOUT}
                return self._of((value.__bases__, members))
        if hasattr(value, "__wrapped__"):
            return self._of((value.__wrapped__, str(getattr(value, "returnType", ""))))
        if isinstance(value, type) or inspect.isroutine(value):
            name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
            held = _closure(value).values() if isinstance(value, FunctionType) else ()
            return self._of((name, [each for each in held if isinstance(each, FunctionType)]))
        if is_of_users_class:
            return self._of(value.__getstate__())
        with suppress(Exception):
            return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
        return type(value).__qualname__

    def _function(self, function: FunctionType) -> str:
        code = function.__code__
        nodes = definitions_of(code)
        names = {name for inner in _with_inner(code) for name in inner.co_names}
        self.names |= names
        named = {n: function.__globals__[n] for n in sorted(names) if n in function.__globals__}
        named |= _closure(function)
        modules: list[Any] = [*named.values(), *(m for node in nodes for m in _imported_in(node))]
        members = self._members([m for m in modules if is_users_module(m)], names)
        body = [_without_layout(node) for node in nodes] or [
            code.co_code.hex(),
            repr(code.co_consts),
        ]
        defaults = function.__defaults__, function.__kwdefaults__
        return self._of((body, named, members, defaults, vars(function)))

    def _members(self, modules: list[ModuleType], names: set[str]) -> list[object]:
        """What `module.name` or `getattr(module, name)` may stand for."""
        found: list[object] = []
        for module in modules:
            public = {name for name in vars(module) if not name.startswith("__")}
            for name in sorted(public if "getattr" in names else names & vars(module).keys()):
                found.append(member := vars(module)[name])
                if is_users_module(member) and member not in modules:
                    modules.append(member)
        return found


_CLASS_LAYOUT = ("__doc__", "__dict__", "__weakref__", "__firstlineno__", "__dataclass_fields__")


def is_users_module(module: object) -> bool:
    if not isinstance(module, ModuleType):
        return False
    paths = [vars(module).get("__file__"), *(vars(module).get("__path__") or ())]
    return any(path and is_users(path) for path in paths)


def definitions_of(code: CodeType) -> list[ast.FunctionDef | ast.Lambda]:
    """The function that compiled to `code`. Lambdas on one line are told apart by their spans."""
    file = code.co_filename
    if file not in sources:
        with suppress(SyntaxError):
            sources[file] = [ast.parse("".join(linecache.getlines(file)))]
    spans = [(line, start) for line, _, start, end in code.co_positions() if line and end]
    found: list[ast.FunctionDef | ast.Lambda] = []
    for node in (node for cell in sources.get(file, ()) for node in ast.walk(cell)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if min([node.lineno, *(d.lineno for d in node.decorator_list)]) == code.co_firstlineno:
                found.append(node)
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            if code.co_name == "<lambda>" and all(start <= span <= end for span in spans):
                found.append(node)
    return found


def _closure(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _without_layout(function: ast.FunctionDef | ast.Lambda) -> str:
    if isinstance(function, ast.Lambda):
        return ast.unparse(function)
    body = function.body[1:] if ast.get_docstring(function) is not None else function.body
    return "\n".join(map(ast.unparse, (function.args, *body)))


def _imported_in(function: ast.AST) -> Iterator[object]:
    """The modules that the function imports when it is called."""
    for node in ast.walk(function):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        else:
            continue
        for name in names:
            with suppress(Exception):
                yield import_module(name)
