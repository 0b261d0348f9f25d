import json
import os
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import INT, Field
from freshness_assets.storage.location import StorageError
from freshness_assets.storage.paths import locate
from freshness_assets.tables.delta.delegated import write_checkpoint
from freshness_assets.tables.errors import CommitConflict
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse
from tests.s3_server import SECRET

NAME = TableName.parse("t")
CREATE = Transaction("CREATE TABLE", schema=(Field("id", INT),))


def test_listings_follow_every_page(s3, bucket):
    names = [f"{number}/{number}" for number in range(5)]
    for name in names:
        (bucket / name).write(b"")
    s3.page_size = 2
    s3.faults.append(("GET", "SlowDown"))
    assert [entry.path for entry in bucket.entries(recursive=True)] == names
    assert bucket.folders() == list("01234")


@pytest.mark.parametrize("fault", ["SlowDown", "lose request", "lose answer", "cut body"])
def test_reads_outlast_passing_faults(s3, bucket, fault):
    (bucket / "a").write(b"content")
    s3.faults += [("GET", fault)] * 2
    assert (bucket / "a").read() == b"content" and not s3.faults


@pytest.mark.parametrize("fault", ["SlowDown", "lose request", "lose answer"])
def test_a_commit_lands_once_through_a_fault(s3, bucket, tmp_path, fault):
    settings = Settings(tmp_path, bucket.url)
    s3.faults.append(("PUT", fault))
    assert Warehouse(settings).commit(NAME, None, CREATE).version == 0
    assert Warehouse(settings).latest(NAME).version == 0 and not s3.faults


def test_a_retried_write_does_not_claim_anothers_file(s3, bucket):
    (bucket / "a").create(b"theirs")
    s3.faults.append(("PUT", "lose answer"))
    with pytest.raises(FileExistsError):
        (bucket / "a").create(b"ours")


def test_one_of_several_racers_commits(bucket, tmp_path):
    def race(_):
        try:
            return Warehouse(Settings(tmp_path, bucket.url)).commit(NAME, None, CREATE)
        except CommitConflict:
            return None

    with ThreadPoolExecutor(5) as pool:
        assert len(list(filter(None, pool.map(race, range(5))))) == 1


@pytest.mark.parametrize(
    ("faults", "complaint"),
    [(["AccessDenied"], "AWS_ACCESS_KEY_ID"), (["lose request"] * 5, "did not answer")],
)
def test_lasting_faults_are_explained_without_credentials(s3, bucket, faults, complaint):
    s3.faults += [("GET", fault) for fault in faults]
    with pytest.raises(StorageError, match=complaint) as raised:
        (bucket / "a").read()
    assert SECRET not in str(raised.value) and raised.value.__suppress_context__


def test_a_missing_bucket_is_not_taken_for_a_missing_table(s3, tmp_path):
    with pytest.raises(StorageError, match="NoSuchBucket"):
        Warehouse(Settings(tmp_path, "s3://no-such-bucket")).latest(NAME)


def test_a_large_file_is_read_by_ranges(bucket):
    content = os.urandom(3 << 20)
    (bucket / "a").write(content)
    with locate(f"{bucket}/a").open() as file:
        file.seek(-5, os.SEEK_END)
        assert file.read() == content[-5:]


def test_requests_do_not_grow_with_history(s3, bucket, project):
    def requests_of(action):
        s3.requests.clear()
        action()
        return len(s3.requests)

    def measure():
        project.sql("INSERT INTO t VALUES (1)")
        return [
            requests_of(project.refresh),
            requests_of(lambda: warehouse.latest(NAME)),
            requests_of(lambda: Warehouse(settings).latest(NAME)),
        ]

    project.write("freshness.yml", f"warehouse: {bucket}\n")
    project.write("v.sql", "CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL AS FROM t")
    settings = project.graph().settings
    warehouse = Warehouse.of(settings)
    project.sql("CREATE TABLE t AS SELECT 1 AS id")
    counts = []
    for version in (11, 41):
        while warehouse.latest(NAME).version < version:
            warehouse.commit(NAME, warehouse.latest(NAME), Transaction("WRITE"))
        project.sql("INSERT INTO t VALUES (1)")
        project.refresh()
        counts.append(measure())
    assert counts[0] == counts[1] and counts[0][1] == 2


def test_a_project_lives_on_s3_beside_other_delta_tools(s3, bucket, project):
    project.write(
        "freshness.yml", f"warehouse: {bucket}/w\ntables:\n  main.default.t: {bucket}/elsewhere\n"
    )
    project.write(
        "v.sql",
        "CREATE MATERIALIZED VIEW v PARTITIONED BY (k) REFRESH POLICY INCREMENTAL"
        " AS SELECT k, sum(n) AS n FROM t GROUP BY k",
    )
    rows = pyarrow.table({"k": ["a b", "a b", "c%"], "n": [1, 2, 3]})
    write_deltalake(f"{bucket}/elsewhere", rows, partition_by=["k"])
    project.refresh()
    project.sql("DELETE FROM t WHERE n = 1")
    s3.faults += [("GET", "SlowDown"), ("PUT", "lose answer"), ("PUT", "lose answer")]
    assert project.refresh()["v"]["strategy"] == "incremental"
    stored = pyarrow.table(DeltaTable(f"{bucket}/w/main/default/v").scan()).to_pylist()
    assert sorted((row["k"], row["n"]) for row in stored) == [("a b", 2), ("c%", 3)]
    project.verify()
    assert not (project.root / "warehouse").exists()


def test_a_dropped_remote_table_can_be_made_again(bucket, project):
    project.write("freshness.yml", f"warehouse: {bucket}\n")
    for value in (1, 2):
        project.sql(f"CREATE TABLE t AS SELECT {value} AS id")
        assert project.sql("SELECT * FROM t") == [[value]]
        project.sql("DROP TABLE t; UNDROP TABLE t; ALTER TABLE t RENAME TO u")
        project.sql("CREATE TABLE t SHALLOW CLONE u; DROP TABLE u PURGE")
        assert project.sql("SELECT * FROM t") == [[value]]
        project.sql("DROP TABLE t")
    assert list(Warehouse.of(project.graph().settings).location(NAME).entries(True)) == []


@pytest.mark.parametrize("source", ["keys", "process"])
def test_a_profile_gives_credentials_and_endpoint(s3, bucket, tmp_path, monkeypatch, source):
    """A credential process is renewed by the same code as an SSO session or an assumed role."""
    keys = {"Version": 1, "AccessKeyId": "from-profile", "SecretAccessKey": SECRET}
    (tmp_path / "keys.json").write_text(json.dumps(keys | {"Expiration": "2999-01-01T00:00:00Z"}))
    credentials = {
        "keys": f"aws_access_key_id = from-profile\naws_secret_access_key = {SECRET}",
        "process": f"credential_process = cat {tmp_path}/keys.json",
    }
    endpoint = s3.environment["AWS_ENDPOINT_URL"]
    (tmp_path / "config").write_text(
        f"[profile team]\nregion = us-east-1\nendpoint_url = {endpoint}\n{credentials[source]}\n"
    )
    for name in ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "ALLOW_HTTP"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "team")
    s3.signers.clear()
    warehouse = Warehouse(Settings(tmp_path, f"{bucket}/a b"))
    write_checkpoint(warehouse.commit(NAME, None, CREATE))
    assert (warehouse.location(NAME) / "_delta_log/_last_checkpoint").stat()
    assert s3.signers == {"from-profile"}


@pytest.mark.parametrize("status", ["301 Moved Permanently", "400 Bad Request"])
def test_a_bucket_in_another_region_is_found(s3, bucket, tmp_path, status):
    s3.regions[bucket.name] = "eu-north-1", status
    warehouse = Warehouse(Settings(tmp_path, bucket.url))
    write_checkpoint(warehouse.commit(NAME, None, CREATE))
    assert (warehouse.location(NAME) / "_delta_log/_last_checkpoint").stat()


def test_an_empty_object_that_stands_for_a_folder_is_no_file(bucket, s3_client):
    for key in ("in/", "in/day/", "in/day/a", "in/empty/", "in/blank"):
        s3_client.put_object(Bucket=bucket.name, Key=key)
    found = [entry.path for entry in (bucket / "in").entries(recursive=True)]
    assert "day/a" in found and "blank" in found and "day" not in found and "" not in found
    assert [entry.path for entry in (bucket / "in").entries()] == ["blank"]
