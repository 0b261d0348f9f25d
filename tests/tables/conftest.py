import json
import uuid
from collections import Counter
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest

from freshness_assets.compiler.parser import parse_schema
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.text import sql
from freshness_assets.refresh.connection import open_engine
from freshness_assets.tables import scan
from freshness_assets.tables.changes import changes_in
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.tables.writing import write_files


class Subject:
    """The table main.default.t, through our own reader and writer."""

    name = TableName.parse("t")

    def __init__(self, settings):
        self.settings = settings
        self.warehouse = Warehouse(settings)
        self.connection = open_engine(settings)

    def reopened(self, **settings):
        """As another process would see it."""
        return Subject(replace(self.settings, **settings))

    @property
    def location(self):
        return self.warehouse.location(self.name)

    @property
    def path(self):
        return self.location.local

    def entry(self, version):
        return self.path / "_delta_log" / f"{version:020d}.json"

    def latest(self):
        return self.warehouse.latest(self.name)

    def commit(self, transaction):
        return self.warehouse.commit(self.name, self.latest(), transaction)

    def write(self, query, schema="id BIGINT", partition_by=(), overwrite=False, **options):
        """Commit the rows of a DuckDB query."""
        base, columns = self.latest(), parse_schema(schema)
        added = write_files(self.connection, self.location, as_sql(query), columns, partition_by)
        removed = base.files if base and overwrite else ()
        transaction = Transaction("WRITE", added, removed, columns, partition_by, **options)
        return self.warehouse.commit(self.name, base, transaction)

    def rows(self, snapshot=None, **options):
        query = scan.rows(self.connection, snapshot or self.latest(), **options)
        return self.connection.execute(f"FROM ({query}) ORDER BY ALL").fetchall()

    def changes_since(self, version):
        latest = self.latest()
        return changes_in(latest, latest.commits_after(version))

    def net_changes(self, version):
        """Each changed row with its summed weight."""
        query = self.changes_since(version).rows(self.connection)
        net = Counter()
        for *row, weight in self.connection.execute(query).fetchall():
            net[tuple(row)] += weight
        return {row: weight for row, weight in net.items() if weight}


def as_sql(text):
    return sql(text.replace("{", "{{").replace("}", "}}"))


class ForeignLog:
    """Writes a log by hand, as Spark would with features that deltalake cannot write."""

    def __init__(self, path):
        self.path = path
        self.version = -1
        (path / "_delta_log").mkdir(parents=True)

    def commit(self, *actions):
        self.version += 1
        entry = self.path / "_delta_log" / f"{self.version:020d}.json"
        entry.write_text("".join(json.dumps(action) + "\n" for action in actions))

    def protocol(self, *features):
        lists = {"readerFeatures": features, "writerFeatures": features}
        return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **lists}}

    def field(self, name, kind, physical=None, number=None):
        mapping = {"delta.columnMapping.physicalName": physical, "delta.columnMapping.id": number}
        return {
            "name": name,
            "type": kind,
            "nullable": True,
            "metadata": mapping if physical else {},
        }

    def metadata(self, *fields, partition_by=(), properties=None):
        return {
            "metaData": {
                "id": "one-table",
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps({"type": "struct", "fields": fields}),
                "partitionColumns": partition_by,
                "configuration": properties or {},
            }
        }

    def file(self, columns, partition_values=None, stats=None, **options):
        """The body of an add action for a new Parquet file."""
        path = self.path / f"{uuid.uuid4()}.parquet"
        pyarrow.parquet.write_table(pyarrow.table(columns), path, **options)
        return {
            "path": path.name,
            "size": path.stat().st_size,
            "partitionValues": partition_values or {},
            "modificationTime": 1,
            "dataChange": True,
            **({"stats": stats} if stats else {}),
        }


@pytest.fixture
def table(project):
    return Subject(Settings(project.root))


@pytest.fixture
def foreign(table):
    return ForeignLog(table.path)
