"""The arguments of the pipeline API, read as their SQL clauses are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import Column

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.resolution.naming import column_name
from freshness_assets.dataframes.data_types import read_schema
from freshness_assets.dataframes.expressions import ColumnLowering, name_parts
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import (
    SNAPSHOT_DELETED,
    SNAPSHOT_VERSION,
    AutoCdc,
    ColumnChoice,
    Dataset,
    DeclaredColumn,
    Expectation,
    Kind,
    RefreshPolicy,
)
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.triggers import DatasetTrigger
from freshness_assets.loading.ddl import columns, properties
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.ddl.triggers import read_trigger
from freshness_assets.pipelines.declarations import (
    DatasetDeclaration,
    FlowDeclaration,
    SinkDeclaration,
)
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.secrets import redacted


def with_options(dataset: Dataset, declared: DatasetDeclaration, spark: FrameSession) -> Dataset:
    given, at = declared.options, declared.origin
    if given.get("row_filter"):
        raise columns.refuse_access_rule("A row_filter", at)
    if str(given.get("format", "delta")).lower() != "delta":
        raise DefinitionError("A dataset is stored as Delta.\nRemove format.", at)
    if given.get("partition_cols") and given.get("cluster_by"):
        raise DefinitionError("A dataset takes partition_cols or cluster_by, not both.", at)
    if given.get("path"):
        spark.names.warn("path has no effect: a dataset lives in the warehouse, by its name.", at)
    if given.get("schema"):
        dataset = _with_schema(dataset, given["schema"], spark.names)
    rules = [
        Expectation(redacted(r.name), _expression(r.condition, spark, r.origin), r.action, r.origin)
        for r in declared.expectations
    ]
    columns.require_distinct([*dataset.expectations, *rules], "expectation")
    dataset = replace(
        dataset,
        expectations=(*dataset.expectations, *rules),
        comment=redacted(str(given.get("comment", ""))) or None,
        partitioned_by=_column_names(given.get("partition_cols", ()), spark, at),
        cluster_by=_column_names(given.get("cluster_by", ()), spark, at),
        policy=_policy(given.get("refresh_policy", "auto"), dataset),
    )
    return _with_properties(dataset, given.get("table_properties", {}), spark.names)


def change_feed(declared: FlowDeclaration, spark: FrameSession) -> tuple[Query, AutoCdc]:
    """The source and the rules of `create_auto_cdc_flow`."""
    given, at = declared.cdc or {}, declared.origin
    deletes, truncates = (
        _expression(given[key], spark, at) if key in given else None
        for key in ("apply_as_deletes", "apply_as_truncates")
    )
    sequence = given["sequence_by"]
    if isinstance(sequence, list | tuple):
        sequence = tree.Call(at, ("struct",), tuple(_syntax(s, spark, at) for s in sequence))
    cdc = replace(
        _change_rules(declared, spark, _expression(sequence, spark, at)),
        delete_when=deletes,
        truncate_when=truncates,
        ignore_null_updates=bool(given.get("ignore_null_updates")),
        columns=_choice(given, "column_list", "except_column_list", spark, at),
    )
    return _source_query(given["source"], spark, at, streaming=True), cdc


def snapshot_rules(declared: FlowDeclaration, spark: FrameSession) -> AutoCdc:
    """Over the events that `refresh.streams.cdc.snapshots` makes."""
    marks = SNAPSHOT_VERSION, SNAPSHOT_DELETED
    version, deleted = (_expression(name, spark, declared.origin) for name in marks)
    cdc = _change_rules(declared, spark, version)
    return replace(cdc, delete_when=deleted, columns=ColumnChoice(marks))


def snapshot_query(name: Any, spark: FrameSession, at: SourceLocation) -> Query:
    """A table's rows, with the columns that its events have."""
    version = tree.Aliased(at, tree.Literal(at, None, t.TIMESTAMP), (SNAPSHOT_VERSION,))
    deleted = tree.Aliased(at, tree.Literal(at, False, t.BOOLEAN), (SNAPSHOT_DELETED,))
    return _source_query(name, spark, at, version, deleted, streaming=False)


def sink_target(declared: SinkDeclaration) -> TableName:
    given, at = (
        {key.lower(): str(value) for key, value in declared.options.items()},
        declared.origin,
    )
    if (kind := given.pop("format")).lower() != "delta":
        raise DefinitionError(
            f'A sink of the format "{kind}" is not supported.\nUse "delta", or foreach_batch_sink.',
            at,
        )
    name, path = given.pop("tablename", None), given.pop("path", None)
    if bool(name) == bool(path) or redacted(name or path or "") != (name or path):
        raise DefinitionError("A Delta sink takes tableName or path, which holds no secret.", at)
    # The sink's position is kept with its batches, and its table always takes new columns.
    if others := given.keys() - {"checkpointlocation", "mergeschema"}:
        raise DefinitionError(f"The sink option {min(others)} is not supported.", at)
    return declared.names.name(name_parts(name, at), at) if name else TableName.of_path(path or "")


def _change_rules(declared: FlowDeclaration, spark: FrameSession, sequence: Query) -> AutoCdc:
    """What a feed of changes and a series of snapshots have in common."""
    given, at = declared.cdc or {}, declared.origin
    if str(given["type"] or 1) not in ("1", "2"):
        raise DefinitionError(f"stored_as_scd_type is 1 or 2, not {given['type']!r}.", at)
    keys = _column_names(given["keys"] or (), spark, at)
    if not keys:
        raise DefinitionError("keys is empty.\nList the columns that identify a row.", at)
    history = _choice(
        given, "track_history_column_list", "track_history_except_column_list", spark, at
    )
    if str(given["type"]) == "2":
        return AutoCdc(keys, sequence, scd_type=2, track_history=history)
    if history != ColumnChoice():
        raise DefinitionError("Tracking history needs stored_as_scd_type=2.", at)
    return AutoCdc(keys, sequence)


def _source_query(
    name: Any, spark: FrameSession, at: SourceLocation, *added: tree.Expression, streaming: bool
) -> Query:
    if not isinstance(name, str):
        raise DefinitionError("source is the name of a table or a view.", at)
    parts = name_parts(name.strip(), at)
    table = spark.view(parts) or tree.TableReference(at, parts, streaming)
    return spark.describe(tree.Select(at, (tree.Star(at), *added), table))


def _syntax(value: Any, spark: FrameSession, at: SourceLocation) -> tree.Expression:
    if isinstance(value, tree.Expression):
        return value
    if isinstance(value, Column):
        return ColumnLowering(spark).value(value)
    if not isinstance(value, str):
        raise DefinitionError(f"This takes SQL text or a Column, not {value!r}.", at)
    return spark.sql_item(value, at)


def _expression(value: Any, spark: FrameSession, at: SourceLocation) -> Query:
    syntax = _syntax(value, spark, at)
    return spark.describe(
        syntax, redacted(value if isinstance(value, str) else column_name(syntax))
    )


def _column_names(given: Any, spark: FrameSession, at: SourceLocation) -> tuple[str, ...]:
    names = []
    for each in [given] if isinstance(given, str | Column) else given:
        column = _syntax(each, spark, at) if not isinstance(each, str) else None
        if column and not (isinstance(column, tree.Name) and len(column.parts) == 1):
            raise DefinitionError(f"This takes plain columns, not {column_name(column)}.", at)
        names.append(column_name(column) if column else str(each).strip("`"))
    return tuple(names)


def _choice(
    given: Mapping[str, Any], only: str, but: str, spark: FrameSession, at: SourceLocation
) -> ColumnChoice:
    if given.get(only) and given.get(but):
        raise DefinitionError(f"Give {only} or {but}, not both.", at)
    names = _column_names(given.get(only) or given.get(but) or (), spark, at)
    return ColumnChoice(names, excluded=not given.get(only))


def _with_schema(dataset: Dataset, schema: Any, names: SqlSession) -> Dataset:
    at = dataset.origin
    if isinstance(schema, str):
        cursor = Cursor(f"({schema}\n)", at)
        dataset = columns.with_column_list(dataset, cursor, names)
        cursor.finish()
        return dataset
    fields = read_schema(schema)
    listed = (DeclaredColumn(f.name, at, f.type, f.comment, not f.nullable) for f in fields)
    return replace(dataset, columns=tuple(listed))


def _policy(given: Any, dataset: Dataset) -> RefreshPolicy:
    text = str(given).upper().replace("_", " ")
    if text not in RefreshPolicy._value2member_map_:
        choices = "auto, incremental, incremental_strict or full"
        raise DefinitionError(f"refresh_policy is {choices}, not {given!r}.", dataset.origin)
    if text != "AUTO" and dataset.kind is Kind.STREAMING_TABLE:
        raise DefinitionError("refresh_policy is for materialized views only.", dataset.origin)
    return RefreshPolicy(text)


def _with_properties(dataset: Dataset, given: Mapping[str, Any], names: SqlSession) -> Dataset:
    at = dataset.origin
    texts = {
        str(key): redacted(str(value).lower() if isinstance(value, bool) else str(value))
        for key, value in given.items()
    }
    if properties.ENGINE in texts:
        raise DefinitionError(f"{properties.ENGINE} is for views written in SQL.\nRemove it.", at)
    if properties.TRIGGER in texts:
        dataset = replace(dataset, trigger=_trigger(texts.pop(properties.TRIGGER), names, at))
    for key, value in texts.items():
        properties.validate(key, value, at)
    return properties.with_properties(dataset, texts)


def _trigger(text: str, names: SqlSession, at: SourceLocation) -> DatasetTrigger:
    """The SQL clause, with or without its first word."""
    cursor = Cursor(text, at)
    if not cursor.at("TRIGGER", "SCHEDULE"):
        cursor = Cursor(f"{'TRIGGER' if cursor.at('ON') else 'SCHEDULE'} {text}", at)
    trigger = read_trigger(cursor, names)
    cursor.finish()
    return trigger
