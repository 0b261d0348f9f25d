import errno
import os
from pathlib import Path

import duckdb
import pytest

from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import DefinitionError
from freshness_assets.storage.location import StorageError
from freshness_assets.storage.paths import locate, resolve

SETTINGS = Settings(
    Path("/project"),
    locations={"s3://lake/": "./lake/", "s3://lake/far": "s3://other/x", "dbfs:/mnt": "/mnt"},
)


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket") / "it's [a] 100%"
    return locate(f"{tmp_path}/it's [a] 100%")


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("/Volumes/main/raw/in/", "/project/volumes/main/raw/in"),
        ("dbfs:/Volumes/a/b/c/d.csv", "/project/volumes/a/b/c/d.csv"),
        ("data/../x", "/project/x"),
        ("file:///data/x", "/data/x"),
        ("s3://lake/a/b", "/project/lake/a/b"),
        ("s3://lake/far/b", "s3://other/x/b"),
        ("s3://lake/farther", "/project/lake/farther"),
        ("s3a://lakes/a/", "s3://lakes/a"),
        ("dbfs:/mnt/a", "/mnt/a"),
        ("abfss://c@account.example/a", "abfss://c@account.example/a"),
    ],
)
def test_paths_resolve(path, url):
    assert resolve(SETTINGS, path).url == url


@pytest.mark.parametrize(
    "path",
    ["/Volumes/a/../../x", "dbfs:/tmp", "s3://id:hunter2/x@bucket/a", "az://c/a?sig=hunter2"],
)
def test_unusable_paths_are_refused_without_their_secrets(path):
    with pytest.raises(DefinitionError) as raised:
        resolve(SETTINGS, path)
    assert "hunter2" not in str(raised.value)


def test_every_store_behaves_alike(folder):
    file = folder / "a b+%41é*.txt"
    assert (file.stat(), list(folder.entries()), folder.folders()) == (None, [], [])
    with pytest.raises(FileNotFoundError):
        file.read()
    created = file.create(b"first")
    with pytest.raises(FileExistsError):
        file.create(b"other")
    assert created.tag == file.stat().tag == file.read_with_entry()[1].tag
    file.write(b"second")
    assert (file.read(), file.read_range(1, 3), file.open().read()) == (
        b"second",
        b"eco",
        b"second",
    )
    assert file.stat().tag != created.tag
    (folder / "sub/deep/z").write(b"")
    assert list(folder.entries()) == [file.stat()]
    assert [entry.path for entry in folder.entries(recursive=True, after="b")] == ["sub/deep/z"]
    assert (folder.folders(), (folder / "sub").stat()) == (["sub"], None)
    file.delete()
    file.delete()
    folder.delete_tree()
    assert list(folder.entries(recursive=True)) == []


def test_duckdb_reads_exactly_the_named_file(folder):
    for name in ("*.csv", "other.csv"):
        (folder / name).write(f"name\n{name}\n".encode())
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        path = (folder / "*.csv").for_duckdb(connection)
        assert connection.read_csv(path, header=True).fetchall() == [("*.csv",)]


@pytest.mark.parametrize(
    ("code", "advice"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "read-only")]
)
def test_a_failed_write_is_explained_and_leaves_nothing(tmp_path, monkeypatch, code, advice):
    def refuse(*_):
        raise OSError(code, "refused")

    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(StorageError, match=advice):
        locate(f"{tmp_path}/a").create(b"x")
    assert list(tmp_path.iterdir()) == []


def test_a_linked_folder_that_loops_is_listed_once(tmp_path):
    (tmp_path / "a").write_text("")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [entry.path for entry in locate(str(tmp_path)).entries(recursive=True)] == ["a"]


def test_an_unknown_store_is_named():
    with pytest.raises(StorageError, match="no store is called nonsense://"):
        locate("nonsense://a/b").read()
