"""Calling the function of a dataset or a flow, for the query that it stands for."""

import ast
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import unwrap
from itertools import filterfalse
from typing import Any

from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.dataframes.code_digests import CodeDigest, definitions_of
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.dataframes.session import reads_stream
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.python.callbacks import FrameFunction
from freshness_assets.pipelines.declarations import Declaration
from freshness_assets.pipelines.program import Program
from freshness_assets.problems import DefinitionError
from freshness_assets.secrets import redacted

_READS = {"read": False, "table": False, "read_stream": True, "readStream": True}


@dataclass(frozen=True)
class DeclaredFrame:
    query: Query
    is_stream: bool
    is_guessed: bool = False
    """Whether the function could not be run to its end, for lack of data."""


def declared_frame(program: Program, declaration: Declaration, key: str) -> DeclaredFrame:
    """A function that asks for columns or rows is run again when its dataset is planned."""
    spark, backend = program.spark, program.backend
    asked, unanswered, reads = len(backend.asked), backend.unanswered, len(spark.reads)
    backend.improvises = True
    try:
        frame = call(program, declaration)
    except DefinitionError:
        if backend.unanswered == unanswered:
            raise
        frame = None
    finally:
        backend.improvises = False
    if frame and len(backend.asked) == asked:
        return DeclaredFrame(_described(program, frame, declaration), reads_stream(frame))
    read = (*spark.reads[reads:], *named_in(program, declaration), *filter(None, [frame]))
    # Frames made at the top of a file show only in the questions about them.
    about = (question.about for question in backend.asked[asked:])
    read += tuple(query.syntax for query in about if isinstance(query, Query))  # type: ignore[misc]
    settings = repr(sorted(spark.names.parameters.items()))
    with program.running(declaration.file):
        code = CodeDigest(declaration.function).text
    # No source's log shows that a table has appeared, so what exists is part of the definition.
    looked_for = [q.about for q in backend.asked[asked:] if isinstance(q.about, TableName)]
    exists = {name: backend.exists(name) for name in looked_for}
    found = "".join(f" {name}" for name in exists if exists[name])
    read = _among_existing(read, exists, declaration)
    digest = hashlib.sha256(f"{code} {settings}{found}".encode()).hexdigest()
    build = FrameFunction(replace(program.code, skipped=program.failures), key)
    deferred = frame_tree.Deferred(declaration.origin, digest, read, build)
    query = _described(program, deferred, declaration)
    return DeclaredFrame(query, reads_stream(frame or deferred), is_guessed=frame is None)


def _among_existing(
    read: tuple[Any, ...], exists: Mapping[TableName, bool], declaration: Declaration
) -> tuple[Any, ...]:
    """A table that the function looks for is one of its sources for as long as it is there."""
    at, names = declaration.origin, declaration.names

    def is_absent(source: Any) -> bool:
        if not isinstance(source, tree.TableReference):
            return False
        return not exists.get(names.name(tuple(map(str.lower, source.parts)), at), True)

    own = name_parts(declaration.name, at)[-1].lower()
    there = (name for name in exists if exists[name] and not name.path and name.table != own)
    return *filterfalse(is_absent, read), *(tree.TableReference(at, n.parts) for n in there)


def call(program: Program, declaration: Declaration) -> frame_tree.Chain:
    spark, function = program.spark, declaration.function
    assert function is not None
    settings = {key: str(value) for key, value in (declaration.spark_conf or {}).items()}
    spark.names = replace(declaration.names, parameters=declaration.names.parameters | settings)
    with program.running(declaration.file):
        return lowered(program, function(), declaration)


def lowered(program: Program, frame: Any, declaration: Declaration) -> frame_tree.Chain:
    if type(frame).__module__.startswith("pandas"):
        frame = program.spark.createDataFrame(frame)
    if not isinstance(frame, DataFrame):
        raise DefinitionError(
            f"This function must return a DataFrame, and it returned {type(frame).__name__}.",
            declaration.origin,
        )
    return program.spark.lower(frame._plan)


def source_text(declaration: Declaration) -> str:
    return redacted("\n".join(map(ast.unparse, _definitions(declaration))))


def _described(program: Program, syntax: tree.Relation, declaration: Declaration) -> Query:
    return replace(program.spark.describe(syntax), origin=declaration.origin)


def _definitions(declaration: Declaration) -> list[ast.FunctionDef | ast.Lambda]:
    code = getattr(declaration.function and unwrap(declaration.function), "__code__", None)
    return definitions_of(code) if code else []


def named_in(program: Program, declaration: Declaration) -> Iterator[tree.TableReference]:
    """The tables that the function's text reads by name, on whichever of its branches."""
    at = declaration.origin
    bodies = [f.body for f in _definitions(declaration) if isinstance(f, ast.FunctionDef)]
    for node in (node for body in bodies for statement in body for node in ast.walk(statement)):
        match node:
            case ast.Call(ast.Attribute(owner, method), [ast.Constant(str(name))]) if (
                method in _READS and _reads_tables(ast.unparse(owner))
            ):
                is_stream = _READS[method] or "readStream" in ast.unparse(owner)
                parts = name_parts(name, at)
                is_live = method != "table" and len(parts) == 1
                if not program.spark.view(parts):
                    yield tree.TableReference(at, ("live", *parts) if is_live else parts, is_stream)


def _reads_tables(owner: str) -> bool:
    return owner.partition(".")[0] in ("spark", "dlt", "dp", "pipelines")
