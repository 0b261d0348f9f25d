"""Which columns of a stream may be NULL in some row because a file's value did not fit its type.

The rescued column says so too, but a query may leave it out. AUTO CDC must know all the same, or
it would take every such key for one NULL key.
"""

from collections.abc import Mapping
from contextlib import suppress

from freshness_assets.compiler.analysis import Catalog
from freshness_assets.compiler.lineage import SourceColumn, column_lineage
from freshness_assets.compiler.plan import Node, Scan
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import INTEGRAL
from freshness_assets.ingest.reader import OpenedFiles
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.output import shape
from freshness_assets.refresh.record import RecordLost, read_record
from freshness_assets.refresh.streams.state import StreamState


def misfit_columns(
    attempt: RefreshAttempt,
    flow: Flow,
    node: Node,
    catalog: Catalog,
    opened: Mapping[FileRead, OpenedFiles],
) -> set[str]:
    """In lower case: of the table for a flow that inserts, and of the events for AUTO CDC."""
    # A look reads untidy files again. Until a project has keys, only the likeliest are worth it,
    # and the others are taken to have misfits if they can.
    has_keys = any(f.cdc for dataset in attempt.graph.datasets.values() for f in dataset.flows)
    sources: set[SourceColumn] = set()
    for scan in (scan for scan in walk(node) if isinstance(scan, Scan)):
        if isinstance(scan.source, FileRead) and scan.source in opened:
            files = opened[scan.source]
            likely = [c.name for c in scan.columns if has_keys or c.type in INTEGRAL]
            doubtful = (c.name for c in scan.columns if c.name not in likely)
            found = (*files.misfits(likely), *filter(files.may_misfit, doubtful))
            sources.update((scan.source, name) for name in found)
        elif isinstance(scan.source, TableName):
            stored = _stored_misfits(attempt, scan.source)
            sources.update((scan.source, c.name) for c in scan.columns if c.name.lower() in stored)
    if not sources:
        return set()
    node = node if flow.cdc else shape(node, attempt.dataset, catalog)
    lineage = zip(node.columns, column_lineage(node), strict=True)
    return {column.name.lower() for column, origins in lineage if origins & sources}


def _stored_misfits(attempt: RefreshAttempt, table: TableName) -> set[str]:
    with suppress(RecordLost):
        flows = StreamState.of(read_record(attempt.sources.get(table))).flows
        return {name for flow in flows.values() for name in flow.misfits}
    return set()
