"""CHAR(n), collated strings and TIME, where they meet tables."""

import pytest


@pytest.fixture
def codes(project):
    project.sql("CREATE TABLE codes (c CHAR(3), v VARCHAR(2), s STRING)")
    project.sql("INSERT INTO codes VALUES ('a', 'x    ', 'a'), ('abc  ', 'y', 'abc')")


def refusal(project, *arguments):
    output = project.run(*arguments)
    assert output.status != 0
    return output.err + output.out


def test_char_is_padded_when_stored_and_compared(project, codes):
    assert project.rows("codes") == [("a  ", "x ", "a"), ("abc", "y", "abc")]
    tests = "c = 'a', c = 'a     ', c IN ('z', 'a'), c = s, string(c) = 'a', c > 'a', length(c)"
    found = project.sql(f"SELECT {tests} FROM (SELECT * FROM codes) WHERE s = 'a'")
    assert found == [[True, True, True, False, False, False, 3]]


def test_char_that_a_writer_left_short_is_padded_when_read(project, codes):
    project.append("codes", [{"c": "a", "v": "z", "s": "late"}])
    found = project.sql("SELECT c, count(*) FROM codes GROUP BY c HAVING c = 'a'")
    assert found == [["a  ", 2]]


def test_tables_made_from_char_compare_as_it_does(project, codes):
    project.write(
        "copies.sql",
        """CREATE MATERIALIZED VIEW viewed AS SELECT c FROM codes;
           CREATE MATERIALIZED VIEW declared (c CHAR(4)) AS SELECT s AS c FROM codes;
           CREATE STREAMING TABLE streamed AS SELECT c FROM STREAM(codes);
           CREATE STREAMING TABLE applied;
           CREATE FLOW f AS AUTO CDC INTO applied FROM STREAM(codes) KEYS (c) SEQUENCE BY s;""",
    )
    project.refresh()
    project.sql("CREATE TABLE copied AS SELECT c FROM codes")
    project.sql("ALTER TABLE copied ADD COLUMN other INT")
    names = ("viewed", "declared", "streamed", "applied", "copied")
    found = {name: project.sql(f"SELECT length(c) FROM {name} WHERE c = 'a'") for name in names}
    assert found == {name: [[4 if name == "declared" else 3]] for name in names}


def test_a_view_that_stops_reading_char_stops_padding(project, codes):
    for column in ("c", "s"):
        project.write("v.sql", f"CREATE MATERIALIZED VIEW v AS SELECT {column} AS c FROM codes")
        project.refresh()
    assert project.sql("SELECT min(c) FROM v") == [["a"]]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("s STRING COLLATE UTF8_LCASE", "UTF8_LCASE"),
        ("s ARRAY<STRING COLLATE de>", "collate de"),
        ("t TIME(3)", "time(3)"),
        ("s ARRAY<CHAR(2)>", "CHAR(n) inside"),
    ],
)
def test_a_table_refuses_by_name_what_it_cannot_store(project, column, words):
    assert words in refusal(project, "sql", f"CREATE TABLE t ({column})")


@pytest.mark.parametrize("kind", ["MATERIALIZED VIEW", "STREAMING TABLE"])
@pytest.mark.parametrize(
    ("value", "words"),
    [("s COLLATE UNICODE_CI", "collate UNICODE_CI"), ("to_time('1:00')", "time(6)")],
)
def test_a_dataset_refuses_by_name_what_it_cannot_store(project, codes, kind, value, words):
    source = "STREAM(codes)" if kind == "STREAMING TABLE" else "codes"
    project.write("v.sql", f"\nCREATE {kind} v AS SELECT {value} AS x FROM {source}")
    for command in ("check", "refresh"):
        said = refusal(project, command)
        assert words in said and "v.sql:2" in said, command


def test_a_stream_groups_by_a_collated_key_across_batches(project):
    project.write(
        "s.sql",
        """CREATE STREAMING TABLE counts AS SELECT string(s COLLATE UTF8_LCASE) AS s, count(*) AS n
           FROM STREAM(src) GROUP BY s COLLATE UTF8_LCASE""",
    )
    for spelling in ("AB", "ab", "Ab"):
        project.append("src", [{"s": spelling}])
        project.refresh()
    assert project.rows("counts") == [("ab", 3)]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("replace('a' COLLATE UTF8_LCASE, 'A', 'b')", "replace is not supported for strings"),
        ("hash('a' COLLATE UNICODE)", "hash is not supported for strings"),
        ("mode(upper('a') COLLATE UNICODE)", "mode is not supported for strings"),
        ("map('a' COLLATE UNICODE, 1)", "keys of a map cannot be collated"),
        ("CAST(X'41FF' AS STRING)", "must be valid UTF-8"),
        ("make_interval(0, 0, 0, 0, 3000000)", "cannot be returned"),
    ],
)
def test_what_would_differ_from_spark_is_refused(project, value, words):
    assert words in refusal(project, "sql", f"SELECT {value}")
