"""DESCRIBE of a table or a query, and a table's HISTORY and DETAIL."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.loading.ddl.triggers import describe_trigger
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.scheduling.datasets import moment
from freshness_assets.scheduling.decision import iso
from freshness_assets.secrets import without_credentials
from freshness_assets.tables.ownership import owner_of
from freshness_assets.tables.snapshot import Commit, Snapshot

_COLUMNS = "col_name STRING, data_type STRING, comment STRING"
_BLANK = ("", "", "")
_REFRESH_TYPES = {"none": "NO_OPERATION", "full": "RECOMPUTED"}
_OTHER_OBJECTS = ("FUNCTION", "SCHEMA", "DATABASE", "CATALOG", "VOLUME")


@dataclass(frozen=True)
class Subject:
    """A table, a view or a dataset that is not built yet."""

    name: TableName
    schema: t.Schema
    dataset: Dataset | None
    table: Snapshot | None

    @property
    def properties(self) -> Mapping[str, str]:
        declared = self.dataset.properties if self.dataset else {}
        return {**(self.table.properties if self.table else {}), **declared}


def find_subject(context: ScriptContext, name: TableName, origin: SourceLocation) -> Subject:
    graph = context.graph
    dataset = graph.datasets.get(name)
    table = None if dataset and not dataset.stored else context.warehouse.latest(name)
    if table:
        return Subject(name, table.schema, dataset, table)
    if dataset is None:
        return Subject(name, QueryCatalog(graph).schema(name, origin), None, None)
    try:
        schema = InferredCatalog(graph, reads_data=True).schema(name, origin)
    except Unknown:
        schema = ()
    return Subject(name, schema, dataset, None)


def run_describe(cursor: Cursor, context: ScriptContext) -> Result:
    origin = cursor.origin
    cursor.expect("DESCRIBE", "DESC")
    named = cursor.peek(1).kind in (Lexeme.WORD, Lexeme.QUOTED)
    if (named and cursor.accept("QUERY")) or cursor.at("SELECT", "WITH", "VALUES", "("):
        query = context.session.query(*cursor.rest("a query"))
        columns = analyze(query, QueryCatalog(context.graph)).columns
        return tabulate(_COLUMNS, [(column.name, str(column.type), None) for column in columns])
    if named and (other := cursor.at(*_OTHER_OBJECTS)):
        raise cursor.error(f"DESCRIBE {other} is not supported.\nSHOW {other}S lists them.")
    if named and (form := cursor.accept("HISTORY", "DETAIL")):
        name = context.session.read_name(cursor, "a table's name")
        limit = cursor.integer() if form == "HISTORY" and cursor.accept("LIMIT") else None
        cursor.finish()
        table = QueryCatalog(context.graph).snapshot(name, origin)
        return _history(table, limit) if form == "HISTORY" else _detail(table)
    return _describe_table(cursor, context)


def _describe_table(cursor: Cursor, context: ScriptContext) -> Result:
    origin = cursor.origin
    cursor.accept("TABLE")
    extended = cursor.accept("EXTENDED", "FORMATTED")
    name = context.session.read_name(cursor, "a table's name")
    as_json = cursor.accept("AS JSON")
    cursor.finish(("AS JSON",))
    subject = find_subject(context, name, origin)
    if as_json:
        return tabulate("json_metadata STRING", [(json.dumps(_as_json(context, subject)),)])
    rows = [(column.name, str(column.type), column.comment) for column in subject.schema]
    if partitions := subject.table.partition_columns if subject.table else ():
        headings = [("# Partition Information", "", ""), ("# col_name", "data_type", "comment")]
        rows += [*headings, *(row for row in rows if row[0] in partitions)]
    if extended:
        sections = {
            "# Detailed Table Information": _facts(subject),
            "# Refresh Information": _refresh_facts(context, subject),
        }
        for heading, facts in sections.items():
            lines = [(label, _fact_text(value), "") for label, value in facts.items() if value]
            rows += [_BLANK, (heading, "", ""), *lines] if lines else []
    return tabulate(_COLUMNS, rows)


def _fact_text(value: object) -> str:
    if isinstance(value, Mapping):
        return "[" + ",".join(f"{key}={item}" for key, item in sorted(value.items())) + "]"
    return str(value)


def _facts(subject: Subject) -> dict[str, object]:
    name, dataset, table = subject.name, subject.dataset, subject.table
    return {
        "Catalog": name.catalog,
        "Database": name.schema,
        "Table": name.table,
        "Type": dataset.kind.upper() if dataset else "EXTERNAL" if name.path else "MANAGED",
        "Comment": dataset.comment if dataset else table and table.comment,
        "View Text": dataset
        and dataset.query
        and (without_credentials(dataset.query.text) or dataset.statement),
        "Location": table and str(table.location),
        "Target": table and owner_of(table),
        "Provider": table and "delta",
        "Table Properties": subject.properties,
        "Defined At": dataset and str(dataset.origin),
    }


def _refresh_facts(context: ScriptContext, subject: Subject) -> dict[str, object]:
    dataset = subject.dataset
    if dataset is None or not dataset.stored:
        return {}
    recent = History.of(context.project.settings).entries(
        RefreshResult, str(dataset.name), limit=50
    )
    last = next((refresh for refresh in recent if refresh.succeeded), None)
    written = subject.table.timestamp if subject.table else None
    refreshed = moment(last.ended_at) if last and last.ended_at else written
    return {
        "Last Refreshed": refreshed and iso(refreshed),
        "Last Refresh Type": last and _REFRESH_TYPES.get(last.strategy, "INCREMENTAL"),
        "Latest Refresh Status": recent and ("Succeeded" if recent[0].succeeded else "Failed"),
        "Latest Refresh Reason": recent and recent[0].reason,
        "Refresh Schedule": describe_trigger(dataset.trigger),
        "Refresh Policy": dataset.kind is Kind.MATERIALIZED_VIEW and str(dataset.policy),
    }


def _as_json(context: ScriptContext, subject: Subject) -> dict[str, Any]:
    def keyed(facts: Mapping[str, object]) -> dict[str, object]:
        return {label.lower().replace(" ", "_"): value for label, value in facts.items() if value}

    facts = keyed(_facts(subject))
    for old, new in (("table", "table"), ("catalog", "catalog"), ("database", "schema")):
        facts[f"{new}_name"] = facts.pop(old, None)
    facts["namespace"] = [subject.name.schema]
    facts["columns"] = [_field_json(column) for column in subject.schema]
    if subject.table and subject.table.partition_columns:
        facts["partition_columns"] = subject.table.partition_columns
    if refresh := keyed(_refresh_facts(context, subject)):
        facts["refresh_information"] = refresh
    return facts


def _field_json(field: t.Field) -> dict[str, object]:
    comment = {"comment": field.comment} if field.comment else {}
    return {
        "name": field.name,
        "type": _type_json(field.type),
        "nullable": field.nullable,
    } | comment


def _type_json(data_type: t.DataType) -> dict[str, object]:
    match data_type:
        case t.DecimalType(precision, scale):
            return {"name": "decimal", "precision": precision, "scale": scale}
        case t.ArrayType(element):
            return {"name": "array", "element_type": _type_json(element)}
        case t.MapType(key, value):
            return {"name": "map", "key_type": _type_json(key), "value_type": _type_json(value)}
        case t.StructType(fields):
            return {"name": "struct", "fields": [_field_json(field) for field in fields]}
    return {"name": str(data_type)}


def _history(table: Snapshot, limit: int | None) -> Result:
    if limit is not None and limit < 0:
        raise DefinitionError("LIMIT cannot be negative.")
    columns = """version BIGINT, timestamp TIMESTAMP, userId STRING, userName STRING,
        operation STRING, operationParameters MAP<STRING, STRING>, readVersion BIGINT,
        isolationLevel STRING, isBlindAppend BOOLEAN, operationMetrics MAP<STRING, STRING>,
        userMetadata STRING, engineInfo STRING"""
    return tabulate(columns, map(_commit_row, islice(table.history(), limit)))


def _commit_row(commit: Commit) -> dict[str, object]:
    def typed(key: str, kind: type) -> Any:
        """Writers put what they like in a commit's information."""
        return commit.info[key] if isinstance(commit.info.get(key), kind) else None

    def texts(key: str) -> dict[str, str]:
        pairs = (typed(key, dict) or {}).items()
        return {k: value if isinstance(value, str) else json.dumps(value) for k, value in pairs}

    words = ("userId", "userName", "isolationLevel", "userMetadata", "engineInfo")
    return {
        **{key: typed(key, str) for key in words},
        "version": commit.version,
        "timestamp": commit.timestamp,
        "operation": commit.operation,
        "operationParameters": texts("operationParameters"),
        "readVersion": typed("readVersion", int),
        "isBlindAppend": typed("isBlindAppend", bool),
        "operationMetrics": texts("operationMetrics"),
    }


def _detail(table: Snapshot) -> Result:
    columns = """format STRING, id STRING, name STRING, description STRING, location STRING,
        lastModified TIMESTAMP, partitionColumns ARRAY<STRING>, numFiles BIGINT,
        sizeInBytes BIGINT, properties MAP<STRING, STRING>"""
    identity = ("delta", table.id, str(table.name), table.comment, str(table.location))
    layout = (table.partition_columns, len(table.files), table.size, dict(table.properties))
    return tabulate(columns, [(*identity, table.timestamp, *layout)])
