import uuid
from datetime import UTC, datetime

import pyarrow
import pyarrow.parquet
import pytest
from pyiceberg import manifest
from pyiceberg.catalog import load_catalog
from pyiceberg.typedef import Record

from freshness_assets.problems import FreshnessError
from freshness_assets.tables.errors import HistoryLost, UnsupportedFeature
from freshness_assets.tables.pruning import OneOf, prune
from freshness_assets.tables.transaction import Transaction
from tests.status.sensor import Sensor

ADDRESS = "iceberg://lake/raw.t"
IDS = pyarrow.schema({"id": "int64"})


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/lake"}
    for key, value in settings.items():
        monkeypatch.setenv(f"PYICEBERG_CATALOG__LAKE__{key.upper()}", value)
    catalog = load_catalog("lake", **settings)
    catalog.create_namespace("raw")
    return catalog


@pytest.fixture
def source(table, catalog):
    return table.reopened(tables={"main.default.t": ADDRESS})


def ids(*values):
    return pyarrow.table({"id": values}, schema=IDS)


@pytest.mark.parametrize("format_version", ["1", "2"])
def test_appends_deletes_and_overwrites_are_changes(catalog, source, format_version):
    assert source.latest() is None
    iceberg = catalog.create_table("raw.t", IDS, properties={"format-version": format_version})
    versions = [source.latest().version]
    for change in (
        lambda: iceberg.append(ids(1, 2)),
        lambda: iceberg.delete("id = 1"),
        lambda: iceberg.overwrite(ids(5)),
    ):
        change()
        versions.append(source.latest().version)
    assert source.latest() is source.latest()
    assert [source.net_changes(version) for version in versions] == [
        {(5,): 1},
        {(1,): -1, (2,): -1, (5,): 1},
        {(2,): -1, (5,): 1},
        {},
    ]
    assert source.rows(source.latest().at(versions[2])) == [(2,)]


def test_renamed_columns_are_found_by_id_or_by_their_old_name(catalog, source, tmp_path):
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    rows = pyarrow.Table.from_pylist([{"id": 1, "at": moment, "items": [{"n": 7}]}])
    iceberg = catalog.create_table("raw.t", rows.schema)
    iceberg.append(rows)
    pyarrow.parquet.write_table(rows, tmp_path / "without-ids.parquet")
    iceberg.add_files([str(tmp_path / "without-ids.parquet")])
    with iceberg.update_schema() as update:
        update.rename_column("id", "key").rename_column("items.element.n", "count")
    assert source.rows() == [(1, moment, [{"count": 7}])] * 2
    assert len(prune(source.latest(), {"key": OneOf([1]), "at": OneOf([moment])})) == 2
    assert prune(source.latest(), {"key": OneOf([2])}) == ()


def test_a_rolled_back_version_is_lost_history(catalog, source):
    iceberg = catalog.create_table("raw.t", IDS)
    iceberg.append(ids(1))
    first = iceberg.current_snapshot().snapshot_id
    iceberg.append(ids(2))
    undone = source.latest().version
    iceberg.manage_snapshots().rollback_to_snapshot(first).commit()
    iceberg.append(ids(3))
    with pytest.raises(HistoryLost, match="rolled back"):
        source.net_changes(undone)
    assert source.net_changes(1) == {(3,): 1}
    assert [(c.version, c.parent) for c in source.latest().history()] == [(3, 1), (1, 0)]


class DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES


def commit_deletes(iceberg, folder, content, columns):
    """PyIceberg writes no delete files, so add one to a new, empty snapshot's manifest list."""
    iceberg.append(ids())
    snapshot, path = iceberg.current_snapshot(), folder / f"{uuid.uuid4()}.parquet"
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    file = manifest.DataFile.from_args(
        content=content,
        file_path=str(path),
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    number, output = snapshot.snapshot_id, iceberg.io.new_output(f"{path}.avro")
    with DeleteManifestWriter(iceberg.spec(), iceberg.schema(), output, number, "null") as writer:
        writer.add(manifest.ManifestEntry.from_args(status=1, snapshot_id=number, data_file=file))
    listed = [*snapshot.manifests(iceberg.io), writer.to_manifest_file()]
    output = iceberg.io.new_output(snapshot.manifest_list)
    with manifest.write_manifest_list(2, output, number, None, 2, "null") as lister:
        lister.add_manifests(listed)


def test_position_deletes_are_applied(catalog, source, tmp_path):
    iceberg = catalog.create_table("raw.t", IDS)
    iceberg.append(ids(1, 2, 3))
    columns = {"file_path": [source.latest().files[0].path], "pos": [1]}
    commit_deletes(iceberg, tmp_path, manifest.DataFileContent.POSITION_DELETES, columns)
    assert source.rows() == [(1,), (3,)]
    assert source.net_changes(1) == {(2,): -1}


def test_equality_deletes_and_writes_are_refused(catalog, source, tmp_path):
    iceberg = catalog.create_table("raw.t", IDS)
    iceberg.append(ids(1))
    commit_deletes(iceberg, tmp_path, manifest.DataFileContent.EQUALITY_DELETES, {"id": [1]})
    with pytest.raises(UnsupportedFeature, match="equality deletes"):
        source.rows()
    with pytest.raises(UnsupportedFeature, match="read-only"):
        source.commit(Transaction("WRITE"))


def test_a_catalogs_password_stays_out_of_errors(source, monkeypatch):
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", "nonsense://user:hunter2@nowhere")
    with pytest.raises(FreshnessError) as raised:
        source.latest()
    assert "hunter2" not in str(raised.value)


def test_a_view_follows_an_iceberg_source(project, catalog):
    iceberg = catalog.create_table("raw.t", IDS)
    iceberg.append(ids(1, 2))
    project.write("freshness.yml", f"tables:\n  main.default.t: {ADDRESS}\n")
    project.write(
        "v.sql", "CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL AS SELECT sum(id) s FROM t"
    )
    project.refresh()
    iceberg.append(ids(4))
    appended = iceberg.current_snapshot().snapshot_id
    iceberg.delete("id = 1")
    assert project.refresh()["v"]["strategy"] == "incremental"
    assert project.rows("v") == [(6,)]
    iceberg.manage_snapshots().rollback_to_snapshot(appended).commit()
    assert project.refresh()["v"]["strategy"] == "full"
    assert project.rows("v") == [(7,)]
    project.verify()


def test_a_stream_and_a_table_trigger_follow_an_iceberg_source(project, catalog):
    iceberg = catalog.create_table("raw.t", IDS)
    iceberg.append(ids(1, 2))
    project.write("freshness.yml", f"tables:\n  main.default.t: {ADDRESS}\n")
    project.write("s.sql", "CREATE STREAMING TABLE s AS SELECT * FROM STREAM(t)")
    sensor = Sensor(project)
    sensor.define(trigger={"table_update": {"table_names": ["t"]}})
    project.refresh()
    assert not sensor.fires()
    with iceberg.transaction() as both:
        both.append(ids(3))
        both.append(ids(4))
    assert sensor.fires() and not sensor.fires()
    project.refresh()
    assert project.rows("s") == [(1,), (2,), (3,), (4,)]
    iceberg.delete("id = 1")
    assert sensor.fires()
    assert "skipchangecommits" in project.refresh(status=1)["s"]["reason"].lower()
