"""Decides whether a commit's change files can be believed."""

import json
from dataclasses import replace

from freshness_assets.libraries import pq, pyarrow
from freshness_assets.tables.errors import HistoryLost, MissingFile
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot

# How many change rows each of delta-rs's metrics stands for.
_DELTA_RS_ROWS = {
    "DELETE": {"num_deleted_rows": 1},
    "UPDATE": {"num_updated_rows": 2},
    "MERGE": {
        "num_target_rows_inserted": 1,
        "num_target_rows_deleted": 1,
        "num_target_rows_updated": 2,
    },
}


def trusted_feed(snapshot: Snapshot, commit: Commit) -> tuple[DataFile, ...]:
    """The commit's change files with their row counts; none if its data files must be compared.

    delta-rs leaves out of an update's feed every row whose value occurs both before and after,
    however often, which is wrong for duplicates. Its own metrics show when rows are missing.
    """
    files = tuple(_counted(snapshot, file) for file in commit.change_files)
    engine = str(commit.info.get("engineInfo") or commit.info.get("clientVersion"))
    if not files or not engine.startswith("delta-rs"):
        return files
    metrics = commit.info.get("operationMetrics") or {}
    factors = _DELTA_RS_ROWS.get(commit.operation, {})
    expected = sum(int(metrics.get(name) or 0) * factor for name, factor in factors.items())
    return files if expected == sum(file.row_count or 0 for file in files) else ()


def _counted(snapshot: Snapshot, file: DataFile) -> DataFile:
    source = snapshot.locate(file.path)
    try:
        with source.open() as content:
            count = pq.read_metadata(content).num_rows
    except FileNotFoundError:
        raise MissingFile.at(source) from None
    except pyarrow.ArrowInvalid:
        raise HistoryLost(f"The change file {source} is damaged.") from None
    return replace(file, stats_json=json.dumps({"numRecords": count}))
