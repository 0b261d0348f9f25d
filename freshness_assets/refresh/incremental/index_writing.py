"""Adds runs to an index, merging the smaller ones as a log-structured merge tree does."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import duckdb
import pyarrow

from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.index import HASH, Index, named_columns
from freshness_assets.refresh.incremental.index_runs import THREADS, IndexRun, RunWriter
from freshness_assets.tables import scan
from freshness_assets.tables.snapshot import DataFile, Snapshot

_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)
_MOST_RUN_ROWS = 32_000_000
# Writing a run then takes at most a quarter as much memory as DuckDB may.
_LIMIT_BYTES_TO_A_ROW = 64
_ROWS_TO_A_TASK = 500_000
_BATCH_ROWS = 16_384
_GROWTH = 4
_FEWEST_KEYS = 1000
_log = logging.getLogger("freshness_assets")


class IndexWriter:
    def __init__(self, connection: DuckConnection, private: Path, written: list[str]) -> None:
        """The paths of the new runs are added to `written`."""
        self._connection, self._folder, self.written = connection, private, written

    def extended(self, index: Index, snapshot: Snapshot, guessed: bool) -> Index:
        """With runs for the files that had none. A refresh does not fail for want of them."""
        held = {path for run in index.runs for path in run.files}
        fresh = [file for file in snapshot.files if file.path not in held]
        if not sizes.row_total(fresh) or sizes.reading_cost(fresh) < 2 * sizes.FEW_ROWS:
            return index
        limit = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        [(memory,)] = self._connection.execute(limit).fetchall()
        most = min(memory // _LIMIT_BYTES_TO_A_ROW, _MOST_RUN_ROWS)
        by_path, kept = {file.path: file for file in snapshot.files}, list(index.runs)
        while kept and kept[-1].rows < min(sizes.row_total(fresh) * _GROWTH, most // 2):
            fresh += [by_path[path] for path in kept.pop().files if path in by_path]
        try:
            if guessed and not self._has_many_keys(index, snapshot):
                return index
            runs = [self._write(index, snapshot, files) for files in _grouped(fresh, most)]
        except duckdb.InterruptException:
            raise
        except (duckdb.Error, OSError, pyarrow.ArrowException, FreshnessError) as error:
            _log.warning("An index of %s is put off: %s", snapshot.name, error)
            return index
        return replace(index, runs=tuple(sorted([*kept, *runs], key=lambda run: -run.rows)))

    def _has_many_keys(self, index: Index, snapshot: Snapshot) -> bool:
        if not sizes.is_worth_indexing(snapshot.files, snapshot):
            return False
        query = sql(
            "SELECT approx_count_distinct({}) FROM (FROM ({}) LIMIT {})",
            bags.row_hash(named_columns(snapshot, index.key)),
            *(scan.rows(self._connection, snapshot, index.key), sizes.SAMPLE_ROWS),
        )
        [(count,)] = self._connection.execute(query).fetchall()
        return bool(count >= min(_FEWEST_KEYS, sizes.FEW_ROWS))

    def _write(self, index: Index, snapshot: Snapshot, files: Sequence[DataFile]) -> IndexRun:
        """Packing rows keeps only one core busy, so several threads share the files."""
        [(zone,)] = self._connection.execute("SELECT current_setting('TimeZone')").fetchall()
        groups = _grouped(files, _ROWS_TO_A_TASK)
        firsts = accumulate(map(len, groups), initial=0)

        def add(group: Sequence[DataFile], first: int) -> None:
            with self._connection.cursor() as connection:
                connection.execute(sql("SET TimeZone = {}", literal(zone)))
                rows = _entries(connection, index, snapshot, group, first)
                for batch in connection.sql(rows).to_arrow_reader(_BATCH_ROWS):
                    writer.add(batch)
            if len(groups) > 1:
                writer.flush()  # The disk then works while the other threads pack.

        with RunWriter.open(self._folder) as writer, ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(add, groups, firsts))
            run = writer.finish([file.path for file in files])
        self.written.append(run.path)
        return run


def _entries(
    connection: DuckConnection,
    index: Index,
    snapshot: Snapshot,
    files: Sequence[DataFile],
    first: int,
) -> Sql:
    """The rows of a run for some of its files, which begin at its `first`."""
    whole = [replace(file, deletion_vector=None) for file in files]
    names = list(dict.fromkeys([*index.key, *index.columns]))
    values = [
        sql("{} AS {}", bags.row_hash(named_columns(snapshot, index.key)), HASH),
        sql("{0} + {1} AS {0}", _FILE, first),
        sql("{0}::UINTEGER AS {0}", _ROW),
        *(sql("{} AS c{}", identifier(name), n) for n, name in enumerate(index.columns)),
    ]
    rows = scan.rows(connection, snapshot, names, whole, positions=True)
    return sql("SELECT {} FROM ({})", joined(values), rows)


def _grouped(files: Sequence[DataFile], most_rows: int) -> list[list[DataFile]]:
    groups: list[list[DataFile]] = []
    rows = 0
    for file in files:
        if (rows := rows + file.estimated_rows) > most_rows or not groups:
            groups.append([])
            rows = file.estimated_rows
        groups[-1].append(file)
    return groups
