"""The user's functions that a refresh calls: for snapshots, and for a sink's batches."""

from datetime import datetime
from typing import Any

from freshness_assets.compiler import tree
from freshness_assets.definitions.datasets import SinkBatch
from freshness_assets.definitions.queries import Query
from freshness_assets.pipelines import frames
from freshness_assets.pipelines.declarations import FlowDeclaration
from freshness_assets.pipelines.definitions import declaration_of
from freshness_assets.pipelines.program import Program
from freshness_assets.problems import DefinitionError


def next_snapshot(program: Program, key: str, latest: Any) -> tuple[Query, Any] | None:
    declaration = declaration_of(program, key)
    assert isinstance(declaration, FlowDeclaration) and declaration.cdc
    program.spark.names = declaration.names
    with program.running(declaration.file, limited=False):
        match declaration.cdc["source"](latest):
            case None:
                return None
            case (frame, int() | str() | datetime() as version):
                return program.spark.describe(frames.lowered(program, frame, declaration)), version
    raise DefinitionError(
        "The snapshot function must return None, or a DataFrame and its version.\n"
        "A version is an int, a datetime or a string.",
        declaration.origin,
    )


def deliver(program: Program, key: str, batch: SinkBatch) -> None:
    declaration, spark = declaration_of(program, key), program.spark
    assert declaration.function is not None
    spark.names, program.backend.may_write = declaration.names, True
    with program.running(declaration.file, limited=False):
        rows = spark.frame(tree.TableReference(declaration.origin, batch.table.parts))
        declaration.function(rows, batch.number)
