"""CREATE MATERIALIZED VIEW, STREAMING TABLE and VIEW, in all their spellings."""

from dataclasses import dataclass, replace

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.datasets import Dataset, Flow, Kind, RefreshPolicy
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.columns import (
    read_collation,
    refuse_access_rule,
    with_column_list,
)
from freshness_assets.loading.ddl.flows import read_inline_flow
from freshness_assets.loading.ddl.properties import read_properties, with_properties
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.ddl.triggers import read_trigger
from freshness_assets.problems import DefinitionError, SourceLocation

KINDS = {
    "MATERIALIZED VIEW": Kind.MATERIALIZED_VIEW,
    "LIVE TABLE": Kind.MATERIALIZED_VIEW,
    "STREAMING TABLE": Kind.STREAMING_TABLE,
    "STREAMING LIVE TABLE": Kind.STREAMING_TABLE,
    "INCREMENTAL LIVE TABLE": Kind.STREAMING_TABLE,
    "VIEW": Kind.VIEW,
    "LIVE VIEW": Kind.VIEW,
    "STREAMING VIEW": Kind.VIEW,
    "STREAMING LIVE VIEW": Kind.VIEW,
    "INCREMENTAL LIVE VIEW": Kind.VIEW,
}
MODIFIERS = ("PRIVATE", "TEMPORARY", "TEMP")
_STORAGE_CLAUSES = (
    *("USING", "PARTITIONED BY", "CLUSTER BY", "LOCATION", "REFRESH POLICY"),
    *("SCHEDULE", "TRIGGER"),
)
CLAUSES = (
    *_STORAGE_CLAUSES,
    *("COMMENT", "TBLPROPERTIES", "DEFAULT COLLATION"),
    *("WITH ROW FILTER", "ROW FILTER", "WITH SCHEMA", "WITH METRICS"),
)
_EXCLUSIVE = (("SCHEDULE", "TRIGGER"), ("PARTITIONED BY", "CLUSTER BY"))


@dataclass(frozen=True)
class DatasetHead:
    """A CREATE statement up to the dataset's name."""

    name: TableName
    kind: Kind
    origin: SourceLocation
    private: bool
    replaces: bool
    if_not_exists: bool


def read_dataset_head(cursor: Cursor, session: SqlSession) -> DatasetHead:
    origin = cursor.origin
    cursor.expect("CREATE")
    replaces = bool(cursor.accept("OR") and cursor.expect("REPLACE", "REFRESH"))
    private = bool(cursor.accept(*MODIFIERS))
    spelling = cursor.accept(*KINDS)
    if spelling is None:
        raise cursor.unexpected("MATERIALIZED VIEW, STREAMING TABLE, VIEW, FLOW or FUNCTION", KINDS)
    kind = KINDS[spelling]
    if_not_exists = bool(cursor.accept("IF NOT EXISTS"))
    if cursor.at("AS SELECT", "AS WITH", "TRIGGER ON"):
        raise cursor.unexpected("the dataset's name")
    name = session.complete(cursor.dotted_name("the dataset's name"), origin)
    if name.catalog == "system":
        raise DefinitionError("The catalog `system` is read-only.\nChoose another.", origin)
    private = private or (kind is Kind.VIEW and spelling != "VIEW")
    return DatasetHead(name, kind, origin, private, replaces, if_not_exists)


def read_dataset(cursor: Cursor, session: SqlSession, head: DatasetHead, written: str) -> Dataset:
    """The rest of the statement, which was `written` before its parameters were filled in."""
    dataset = Dataset(head.name, head.kind, head.origin, written, private=head.private)
    if cursor.at("("):
        dataset = with_column_list(dataset, cursor, session)
    seen: list[str] = []
    while clause := cursor.at(*CLAUSES):
        _require_allowed(clause, seen, dataset, cursor)
        seen.append(clause)
        dataset = _read_clause(clause, cursor, session, dataset)
    return _read_body(cursor, session, dataset)


def _require_allowed(clause: str, seen: list[str], dataset: Dataset, cursor: Cursor) -> None:
    if clause in seen:
        raise cursor.error(f"{clause} is given twice.\nKeep one.")
    for pair in _EXCLUSIVE:
        if clause in pair and any(other in seen for other in pair):
            raise cursor.error(f"A dataset takes {pair[0]} or {pair[1]}, not both.\nRemove one.")
    if clause in _STORAGE_CLAUSES and not dataset.stored:
        raise cursor.error(
            f"A plain view is not stored, so it takes no {clause}.\n"
            "Write CREATE MATERIALIZED VIEW, or remove the clause."
        )
    if clause == "REFRESH POLICY" and dataset.kind is Kind.STREAMING_TABLE:
        raise cursor.error("REFRESH POLICY is for materialized views only.\nRemove it.")


def _read_clause(clause: str, cursor: Cursor, session: SqlSession, dataset: Dataset) -> Dataset:
    if clause in ("SCHEDULE", "TRIGGER"):
        return replace(dataset, trigger=read_trigger(cursor, session))
    origin = cursor.origin
    cursor.expect(clause)
    match clause:
        case "COMMENT":
            return replace(dataset, comment=cursor.string("the comment in quotes"))
        case "TBLPROPERTIES":
            return with_properties(dataset, read_properties(cursor))
        case "PARTITIONED BY":
            return replace(dataset, partitioned_by=cursor.column_names())
        case "CLUSTER BY":
            automatic = cursor.accept("AUTO", "NONE")
            return replace(dataset, cluster_by=() if automatic else cursor.column_names())
        case "REFRESH POLICY":
            policy = cursor.expect("AUTO", "INCREMENTAL STRICT", "INCREMENTAL", "FULL")
            return replace(dataset, policy=RefreshPolicy(policy))
        case "USING":
            cursor.expect("DELTA")
        case "DEFAULT COLLATION":
            read_collation(cursor)
        case "WITH SCHEMA":
            mode = cursor.expect("EVOLUTION", "TYPE EVOLUTION", "BINDING", "COMPENSATION")
            if mode != "EVOLUTION":
                session.warn(f"WITH SCHEMA {mode} acts as WITH SCHEMA EVOLUTION here.", origin)
        case _:
            raise _refusal(clause, origin)
    return dataset


def _refusal(clause: str, origin: SourceLocation) -> DefinitionError:
    if clause == "LOCATION":
        return DefinitionError(
            "LOCATION is not supported: a dataset lives at <warehouse>/<catalog>/<schema>/<name>.\n"
            "Remove it. `warehouse` in freshness.yml moves them all.",
            origin,
        )
    if clause == "WITH METRICS":
        return DefinitionError("Metric views (WITH METRICS) are not supported.", origin)
    return refuse_access_rule("A ROW FILTER", origin)


def _read_body(cursor: Cursor, session: SqlSession, dataset: Dataset) -> Dataset:
    streaming = dataset.kind is Kind.STREAMING_TABLE
    if streaming and cursor.done:
        return dataset
    if streaming and cursor.accept("FLOW"):
        return replace(dataset, flows=(read_inline_flow(cursor, session, dataset.name),))
    if cursor.at("CONSTRAINT", "( CONSTRAINT"):
        raise cursor.error("Constraints go in parentheses straight after the dataset's name.")
    if cursor.at("SELECT"):
        raise cursor.error("AS is missing before the query.")
    if not cursor.accept("AS"):
        raise cursor.unexpected("a clause, or AS and a query", CLAUSES)
    start = cursor.position
    cursor.until(
        "a query", "TRIGGER ON UPDATE", "SCHEDULE EVERY", "SCHEDULE CRON", "TBLPROPERTIES ("
    )
    if not cursor.done:
        raise cursor.error(f"{cursor.peek().key} comes after the query.\nMove it before AS.")
    cursor.position = start
    query = session.query(*cursor.rest("a query"))
    if streaming:
        return replace(dataset, flows=(Flow("", query, dataset.origin),))
    return replace(dataset, query=query)
