"""The runner in benchmarks/golden tells each kind of outcome from the others."""

from benchmarks.golden.__main__ import run_file

ERROR = "org.apache.spark.SparkException"
ENTRIES = [
    ("CREATE TEMPORARY VIEW v AS SELECT TIME '1:02' AS t", "struct<>", "", None),
    ("SELECT t, array('a') FROM v", "struct<t:time(6),a:array<string>>", '01:02:00\t["a"]', "same"),
    ("SELECT 1", "struct<1:int>", "2", "different"),
    ("SELECT 1", "struct<1:bigint>", "1", "different"),
    ("SELECT 1", "struct<>", ERROR, "accepted"),
    ("SELECT 1 / 0", "struct<>", ERROR, "both raise"),
    ("SELECT st_area(1)", "struct<a:double>", "1.0", "refused"),
    ("SET spark.sql.ansi.enabled = false", "struct<>", "", None),
    ("SELECT 1 / 0", "struct<a:double>", "NULL", "skipped"),
]


def test_verdicts(tmp_path):
    layout = "-- !query\n{}\n-- !query schema\n{}\n-- !query output\n{}\n\n"
    path = tmp_path / "sample.sql.out"
    path.write_text("".join(layout.format(*entry) for entry in ENTRIES))
    assert [found["verdict"] for found in run_file(path)] == [e[3] for e in ENTRIES if e[3]]
