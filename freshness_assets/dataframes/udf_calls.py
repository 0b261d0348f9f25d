"""Python UDFs as calls in our tree. A group reaches its function as an array of its rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyspark.util import PythonEvalType as Eval

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.dataframes.code_digests import CodeDigest
from freshness_assets.dataframes.data_types import read_type
from freshness_assets.dataframes.udf_runs import Shape, UdfRun
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

# How each kind of UDF is called, and whether with pandas objects rather than Arrow's.
_KINDS: dict[int, tuple[Shape, bool]] = {
    Eval.SQL_BATCHED_UDF: ("rows", False),
    Eval.SQL_ARROW_BATCHED_UDF: ("rows", False),
    Eval.SQL_SCALAR_PANDAS_UDF: ("columns", True),
    Eval.SQL_SCALAR_ARROW_UDF: ("columns", False),
    Eval.SQL_SCALAR_PANDAS_ITER_UDF: ("iterator", True),
    Eval.SQL_SCALAR_ARROW_ITER_UDF: ("iterator", False),
    Eval.SQL_GROUPED_AGG_PANDAS_UDF: ("aggregate", True),
    Eval.SQL_GROUPED_AGG_ARROW_UDF: ("aggregate", False),
    Eval.SQL_GROUPED_MAP_PANDAS_UDF: ("group", True),
    Eval.SQL_GROUPED_MAP_ARROW_UDF: ("group", False),
    Eval.SQL_MAP_PANDAS_ITER_UDF: ("batches", True),
    Eval.SQL_MAP_ARROW_ITER_UDF: ("batches", False),
}


@dataclass(frozen=True)
class UserFunction:
    name: str
    function: Any
    returns: Any
    eval_type: int
    deterministic: bool


def of_node(node: Any) -> UserFunction:
    body = node._function
    return UserFunction(
        node._function_name, body._func, body._output_type, body._eval_type, node._deterministic
    )


def call(
    session: FrameSession,
    given: UserFunction,
    arguments: tuple[tree.Expression, ...],
    keywords: tuple[str, ...],
    at: SourceLocation,
) -> frame_tree.UdfCall:
    """The last arguments are passed by the names in `keywords`."""
    if _kind(given)[0] == "aggregate":
        named = tuple(tree.Aliased(at, a, (f"argument{n}",)) for n, a in enumerate(arguments))
        arguments = (_collected(named, at),)
    return frame_tree.UdfCall(at, _udf(session, given, keywords), arguments)


def map_groups(
    session: FrameSession,
    given: UserFunction,
    keys: tuple[tree.Expression, ...],
    at: SourceLocation,
) -> list[frame_tree.Step]:
    """`applyInPandas` and `applyInArrow`."""
    named = tuple(tree.Aliased(at, key, (f"key {n}",)) for n, key in enumerate(keys))
    rows = tree.Aliased(at, _collected((tree.Star(at),), at), ("all rows",))
    arguments = tuple(tree.Name(at, item.names) for item in (rows, *named))
    return [
        frame_tree.AggregateStep(at, named, (rows,)),
        _inlined(frame_tree.UdfCall(at, _udf(session, given), arguments)),
    ]


def map_batches(
    session: FrameSession, given: UserFunction, at: SourceLocation
) -> list[frame_tree.Step]:
    """`mapInPandas` and `mapInArrow`. A batch's first row is given all of its output."""
    row = tree.Call(at, ("struct",), (tree.Star(at),))
    return [_inlined(frame_tree.UdfCall(at, _udf(session, given), (row,)))]


def _kind(given: UserFunction) -> tuple[Shape, bool]:
    if given.eval_type not in _KINDS:
        raise DefinitionError(
            f"{given.name} takes each group as an iterator, which is not supported.\n"
            "Let it take the whole group."
        )
    return _KINDS[given.eval_type]


def _udf(
    session: FrameSession, given: UserFunction, keywords: tuple[str, ...] = ()
) -> frame_tree.Udf:
    shape, uses_pandas = _kind(given)
    returns = read_type(given.returns)
    if shape in ("group", "batches"):
        returns = t.ArrayType(returns)
    code = CodeDigest((given.function, shape, uses_pandas, keywords, str(returns)))
    # Incremental refresh calls a function again to learn what it gave for a row that is now gone.
    repeatable = given.deterministic and code.looks_repeatable and shape != "batches"
    run = UdfRun(given.name, given.function, shape, uses_pandas, keywords, returns, session.root)
    return frame_tree.Udf(
        given.name, returns, repeatable, code.text, session.backend.hosted(run, code.text)
    )


def _collected(fields: tuple[tree.Expression, ...], at: SourceLocation) -> tree.Call:
    return tree.Call(at, ("collect_list",), (tree.Call(at, ("struct",), fields),))


def _inlined(rows: tree.Expression) -> frame_tree.Step:
    return frame_tree.SelectStep(rows.at, (tree.Call(rows.at, ("inline",), (rows,)),))
