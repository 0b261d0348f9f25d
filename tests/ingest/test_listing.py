import os
import time

import pytest

from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.ledger import Ledger, LedgerEntry
from freshness_assets.ingest.listing import LandedFile, ListedFolder, fingerprint, list_files
from freshness_assets.ingest.options import check_read
from freshness_assets.storage.local import LocalLocation

DATA = ["_k=1/e.csv", "a.csv", "b1.json", "sub/c.csv", "sub/deep/d.csv"]
NOT_DATA = ["_SUCCESS", ".a.csv.crc", "f.csv.tmp", "~$g.xlsx", "_temporary/h.csv", "i.crdownload"]


@pytest.fixture
def settings(tmp_path):
    for name in DATA + NOT_DATA:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text("x")
    return Settings(tmp_path, locations={"s3://lake/": "./"})


@pytest.mark.parametrize(
    ("path", "options", "found"),
    [
        ("in", {}, DATA),
        ("s3://lake/in/", {}, DATA),
        ("in/a.csv", {}, ["a.csv"]),
        ("in/*.csv", {}, ["a.csv"]),
        ("in/s?b", {}, ["sub/c.csv", "sub/deep/d.csv"]),
        ("in/{a.csv,b[0-9].*}", {}, ["a.csv", "b1.json"]),
        ("in/[^a_s]*", {}, ["b1.json"]),
        ("in/**/d.csv", {}, ["sub/deep/d.csv"]),
        ("in", {"filenamepattern": "[cd].csv"}, ["sub/c.csv", "sub/deep/d.csv"]),
        ("in", {"recursivefilelookup": "false"}, DATA[:3]),
        ("in", {"modifiedbefore": "2001-01-01"}, []),
        ("nowhere", {}, []),
    ],
)
def test_what_a_path_stands_for(settings, path, options, found):
    files = list_files(settings, FileRead(path, tuple(options.items())))
    assert [file.path.partition("in/")[2] for file in files] == found


def test_a_loop_of_links_ends(settings):
    (settings.root / "in/sub/up").symlink_to(settings.root / "in")
    assert len(list_files(settings, FileRead("in"))) == len(DATA)


def test_the_fingerprint_follows_data_files_only(settings):
    def current():
        return fingerprint(settings, [FileRead("in")])[0]

    seen = [current()]
    (settings.root / "in/_committed").write_text("x")
    assert current() == seen[0]
    (settings.root / "in/sub/new.csv").write_text("x")
    seen.append(current())
    os.utime(settings.root / "in/a.csv", (1, 1))
    assert len({*seen, current()}) == 3


def test_a_file_dated_in_the_future_has_arrived(settings):
    os.utime(settings.root / "in/a.csv", (time.time() + 9999,) * 2)
    assert list_files(settings, FileRead("in/a*"))[0].arrived <= time.time()


def test_the_ledger_stays_a_few_segments(tmp_path):
    folder, paths = LocalLocation(str(tmp_path)), [f"{tmp_path}/in/{n % 90}" for n in range(100)]
    files = [LandedFile(path, "", folder, n, 0, 0, path) for n, path in enumerate(paths)]
    ledger = Ledger(Settings(tmp_path), folder)
    for file in files:
        ledger = ledger.adding({file: LedgerEntry(file.size, 0)})
    assert len(ledger.segments) <= 4
    names = frozenset(map(str, range(91)))
    assert ledger.unseen(ListedFolder("in", f"{tmp_path}/in"), names) == {"90"}
    assert all(ledger.find(file).entry.describes(file) for file in files[10:])


@pytest.mark.parametrize(
    ("options", "severity", "message"),
    [
        ({"heder": "true"}, "error", 'Did you mean "header"?'),
        ({"header": "maybe"}, "error", "true, false"),
        ({"format": "yaml"}, "error", "csv, json, parquet"),
        ({"format": "xml"}, "error", "rowTag"),
        ({"format": "json", "sep": ";"}, "error", "is for csv files"),
        ({"sep": ";", "delimiter": ","}, "error", "disagree"),
        ({"schema": "id NUMBERS"}, "error", "columns with types"),
        ({"encoding": "hex"}, "error", "name of an encoding"),
        ({"dateformat": "yyyy-jj"}, "error", "dateFormat"),
        ({"cleansource": "DELETE"}, "error", "not supported"),
        ({"maxfilespertrigger": "5"}, "warning", "has no effect"),
    ],
)
def test_no_option_is_ignored(options, severity, message):
    [problem] = check_read(FileRead("in", tuple(options.items())))
    assert problem.severity == severity and message in problem.message
