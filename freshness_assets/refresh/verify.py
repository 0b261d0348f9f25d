"""Recomputes a dataset as the function of what its record names, and compares. Writes nothing."""

from dataclasses import dataclass
from datetime import UTC, datetime

from freshness_assets.compiler.plan import Volatility
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import INT, Field
from freshness_assets.duck.text import joined, sql
from freshness_assets.ingest.listing import fingerprint
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.comparison import count_differences
from freshness_assets.refresh.connection import explaining_errors, open_engine
from freshness_assets.refresh.due import first_change
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.refresh.record import Record, SourceVersion, read_record
from freshness_assets.refresh.views.compute import view_rows
from freshness_assets.tables import scan
from freshness_assets.tables.errors import MissingFile
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse


@dataclass(frozen=True)
class Verdict:
    name: str
    matches: bool | None
    """None where it cannot be judged."""
    missing_rows: int = 0
    extra_rows: int = 0
    reason: str | None = None


_ONE_NUMBER = (Field("row", INT),)


class _CannotJudge(FreshnessError):
    pass


def verify(graph: Graph, name: TableName) -> Verdict:
    try:
        if problem := graph.broken.get(name):
            raise _CannotJudge(f"its definition is broken: {problem}")
        return _verify(graph, graph.datasets[name])
    except FreshnessError as error:
        return Verdict(str(name), None, reason=str(error))


def _verify(graph: Graph, dataset: Dataset) -> Verdict:
    name, warehouse = str(dataset.name), Warehouse.of(graph.settings)
    table = warehouse.own(dataset.name)
    record = read_record(table)
    if table is None or record is None:
        raise _CannotJudge("it has not been built yet")
    _require_recomputable(graph, dataset, record)
    sources = {n: _as_recorded(warehouse, n, seen) for n, seen in record.sources.items()}
    computed_at = datetime.fromtimestamp(record.computed_at, UTC)
    if gone := next((f for f in table.files if not (table.location / f.path).stat()), None):
        return Verdict(name, False, gone.row_count or 0, 0, f"its data file {gone.path} is missing")
    try:
        with explaining_errors(dataset.origin), open_engine(graph.settings, computed_at) as engine:
            catalog = ProjectCatalog(graph, sources, engine)
            plan, rows = view_rows(graph, dataset, catalog)
            if Volatility.RANDOM in plan.volatility:
                raise _CannotJudge("its query is not deterministic")
            if [f.name for f in plan.schema] != [f.name for f in table.schema]:
                return Verdict(name, False, reason="its columns are not those of its query")
            columns = zip(plan.node.columns, plan.schema, strict=True)
            compared = {column.id: field for column, field in columns if column not in plan.stamps}
            expected = sql("SELECT {} FROM ({})", joined(compared) or sql("0"), rows)
            schema = tuple(compared.values())
            actual = scan.rows(engine, table, [field.name for field in schema])
            if not schema:
                schema, actual = _ONE_NUMBER, sql("SELECT 0 FROM ({})", actual)
            missing, extra = count_differences(engine, schema, expected, actual)
    except MissingFile as error:
        raise _CannotJudge(f"the source history that it was built from is gone: {error}") from None
    if not (missing or extra):
        return Verdict(name, True)
    difference = f"{missing:,} rows missing, {extra:,} extra"
    if outside := first_change(table, record.version):
        difference += f"; someone else wrote it in version {outside.version}"
    elif Volatility.ROW_ORDER in plan.volatility:
        reason = f"{difference}, but its query leaves ties or order open, so both may be right"
        return Verdict(name, None, missing, extra, reason)
    return Verdict(name, False, missing, extra, difference)


def _require_recomputable(graph: Graph, dataset: Dataset, record: Record) -> None:
    if dataset.kind is Kind.STREAMING_TABLE:
        raise _CannotJudge("a streaming table is a history, which cannot be recomputed")
    if record.definition != definition_hash(graph, dataset.name):
        raise _CannotJudge("its definition changed after its last refresh")
    reads = graph.inputs(dataset.name).files
    if reads and fingerprint(graph.settings, reads)[0] != record.files:
        raise _CannotJudge("the files that it read have changed since")


def _as_recorded(warehouse: Warehouse, name: TableName, seen: SourceVersion) -> Snapshot:
    """The latest version with the recorded rows, since compaction may have replaced its files."""
    latest = warehouse.latest(name)
    if latest is None or latest.id != seen.id or latest.version < seen.version:
        raise _CannotJudge(f"{name} was dropped or replaced after its last refresh")
    change = first_change(latest, seen.version)
    same_rows = latest.at(change.parent) if change else latest
    return same_rows if same_rows.schema_fingerprint == seen.schema else latest.at(seen.version)
