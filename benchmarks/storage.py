"""Our reader and writer of the Delta log against deltalake's, on short and long histories."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from deltalake import DeltaTable

from benchmarks.measuring import at_least, at_most, print_table, side_by_side
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import BIGINT, Field
from freshness_assets.tables.changes import changes_in
from freshness_assets.tables.delta.delegated import write_checkpoint
from freshness_assets.tables.snapshot import DataFile
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse

NAME = TableName.parse("t")
REPEATS = 5


class Log:
    """A table whose files exist only in its log, which is all that is measured."""

    def __init__(self, root: Path, commits: int, files: int) -> None:
        self.settings = Settings(root)
        self.writer, self.reader = Warehouse(self.settings), Warehouse(self.settings)
        self.path = self.writer.location(NAME).url
        self.files = 0
        self.append(files)
        for _ in range(commits):
            self.append(1)
        write_checkpoint(self.writer.require(NAME))
        self.handle = DeltaTable(self.path)
        self.follow()

    def append(self, count: int) -> None:
        numbers = range(self.files, self.files + count)
        added = [DataFile(f"{n}.parquet", 1000, {}, '{"numRecords":1}') for n in numbers]
        transaction = Transaction("WRITE", added, schema=(Field("id", BIGINT),))
        self.writer.commit(NAME, self.writer.latest(NAME), transaction)
        self.files += count

    def follow(self) -> None:
        """One commit, which a second process then notices and turns into changes."""
        seen = self.reader.require(NAME).version
        self.append(1)
        head = self.reader.require(NAME)
        assert changes_in(head, head.commits_after(seen)).row_count == 1

    def follow_with_deltalake(self) -> None:
        self.handle.create_write_transaction([], "append", self.handle.schema())
        self.handle.update_incremental()

    def open(self) -> None:
        assert len(Warehouse(self.settings).require(NAME).files) == self.files

    def open_with_deltalake(self) -> None:
        assert len(DeltaTable(self.path).file_uris()) == self.files


def ratio(first: Callable[[], object], second: Callable[[], object]) -> float:
    def repeated(work: Callable[[], object]) -> Callable[[], object]:
        return lambda: [work() for _ in range(REPEATS)]

    one, other = side_by_side(repeated(first), repeated(second))
    return one / other


def measures(root: Path, commits: int, files: int) -> Iterator[list[str]]:
    short, long = Log(root / "short", 10, 1), Log(root / "long", commits, 1)
    wide = Log(root / "wide", 1, files)
    probe = ratio(long.handle.update_incremental, lambda: long.reader.latest(NAME))
    yield ["Idle probe: times faster than deltalake", *at_least(probe, 10)]
    growth = ratio(long.follow, short.follow)
    yield [f"Commit and follow: time after {commits:,} commits over 10", *at_most(growth, 1.5)]
    for label, log in ((f"{commits:,} commits", long), (f"{files:,} files", wide)):
        cold = ratio(log.open_with_deltalake, log.open)
        yield [f"First open, {label}: times faster than deltalake", f"{cold:.2f}", "", ""]
        warm = ratio(log.follow_with_deltalake, log.follow)
        yield [f"Commit and follow, {label}: times faster than deltalake", *at_least(warm, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="fewer commits and files")
    sizes = (200, 2000) if parser.parse_args().small else (1000, 50_000)
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Measure", "Ratio", "Target", "Met"], list(measures(Path(folder), *sizes)))


if __name__ == "__main__":
    main()
