import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["FRESHNESS_DEBUG"] = "1"
# PySpark takes a main module with no file, as in an xdist worker, for its own doctests, and exits.
vars(sys.modules["__main__"]).setdefault("__file__", __file__)


@dataclass(frozen=True)
class Output:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass(frozen=True)
class Sandbox:
    """A project folder, used as a user would: through files, commands and other Delta tools."""

    root: Path
    capsys: pytest.CaptureFixture

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def path(self, table):
        """The folder of a table, in `main.default` unless its name says otherwise."""
        parts = table.split(".")
        return self.root.joinpath("warehouse", *["main", "default"][: 3 - len(parts)], *parts)

    def append(self, table, rows, mode="append", **options):
        """Write a list of dicts, or an Arrow table, with deltalake."""
        import pyarrow
        from deltalake import write_deltalake

        data = pyarrow.Table.from_pylist(rows) if isinstance(rows, list) else rows
        write_deltalake(self.path(table), data, mode=mode, **options)

    def delta(self, table):
        from deltalake import DeltaTable

        return DeltaTable(self.path(table))

    def rows(self, table):
        """A table's rows as sorted tuples, read by deltalake rather than by our own reader."""
        import pyarrow

        found = pyarrow.table(self.delta(table).scan()).to_pylist()
        return sorted((tuple(row.values()) for row in found), key=_sortable)

    def graph(self, target=None):
        from freshness_assets.loading import load_graph

        return load_graph(self.root, target)

    def run(self, command, *arguments):
        """Run a command in this process."""
        from freshness_assets.cli import main

        self.capsys.readouterr()
        status = main([command, "--project", str(self.root), *arguments])
        return Output(status, *self.capsys.readouterr())

    def refresh(self, *arguments, status=0):
        """The entries of `refresh --json`, by the last part of each dataset's name."""
        output = self.run("refresh", "--json", *arguments)
        assert output.status == status, output.err
        return {entry["dataset"].split(".")[-1]: entry for entry in output.json["refreshes"]}

    def sql(self, text):
        output = self.run("sql", "--format", "json", text)
        assert output.status == 0, output.err
        return output.json["rows"]

    def verify(self):
        """Assert that every materialized view equals its recompute."""
        output = self.run("verify", "--json")
        for verdict in output.json["datasets"]:
            assert verdict["matches"] or "streaming table" in verdict["reason"], verdict


def _sortable(row):
    return [(v is not None, v if isinstance(v, int | float) else str(v)) for v in row]


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    # The cost model's clock stands still, so that no strategy depends on how busy the machine is.
    monkeypatch.setattr(
        "freshness_assets.refresh.views.compute.time", SimpleNamespace(perf_counter=float)
    )
    root = tmp_path / "project"
    root.mkdir()
    return Sandbox(root, capsys)


@pytest.fixture
def as_if_large(monkeypatch):
    """Make tiny tables take the paths of large ones: indexes, pruning, a short prefix."""
    from freshness_assets.refresh.incremental import sizes
    from freshness_assets.refresh.incremental.rules import limit

    monkeypatch.setattr(sizes, "FEW_ROWS", 0)
    monkeypatch.setattr(sizes, "scanned_to_a_looked_up_row", lambda is_text: 1)
    monkeypatch.setattr(limit, "SPARE_ROWS", 0)
