"""What later files hold is stored as it is written, rescued, or refused."""

import pytest


def table(columns, options=""):
    return f"CREATE STREAMING TABLE t AS SELECT {columns} FROM STREAM read_files($IN{options})"


def test_later_values_are_not_bent_to_the_inferred_type(project, define, land):
    define(table("n, zip, x, _rescued_data"))
    land("a.csv", "n,zip,x\n1,12345,1.5\n")
    project.refresh()
    land("b.csv", 'n,zip,x\n3000000000,01234,"3,4"\n')
    project.refresh()
    *values, rescued = project.rows("t")[1]
    assert values == [3_000_000_000, None, None]
    assert '"zip":"01234","x":"3,4"' in rescued


def test_keys_that_outgrow_their_type_never_merge(project, define, land, refused):
    define("""
        CREATE STREAMING TABLE bronze AS SELECT * FROM STREAM read_files($IN);
        CREATE STREAMING TABLE t;
        CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(bronze) KEYS (id) SEQUENCE BY at""")
    land("a.csv", "id,at\n2147483647,1\n")
    project.refresh()
    land("b.csv", "id,at\n2147483647,2\n2147483648,2\n2147483649,3\n")
    project.refresh()
    assert [row[:2] for row in project.rows("t")] == [(2**31 - 1, 2), (2**31, 2), (2**31 + 1, 3)]
    land("c.csv", "id,at\nA1,4\nA2,5\n")
    assert 'key id is NULL where a file\'s value did not fit its type: {"id":"A' in refused()


@pytest.mark.parametrize(
    "options",
    [
        ", schemaEvolutionMode => 'none'",
        ", schemaEvolutionMode => 'rescue', rescuedDataColumn => 'extra'",
        ", schema => 'id INT, part INT, at INT'",
    ],
)
def test_outgrown_keys_are_refused_without_the_rescued_column(
    project, define, land, refused, options
):
    define(f"""
        CREATE STREAMING TABLE bronze AS SELECT * FROM STREAM read_files($IN{options});
        CREATE STREAMING TABLE silver (k, part, at) AS SELECT id + 1, part, at FROM STREAM(bronze);
        CREATE STREAMING TABLE t;
        CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(silver) KEYS (k, part) SEQUENCE BY at""")
    land("a.csv", "id,part,at\n1,1,1\n1,,1\n")
    project.refresh()
    land("b.csv", "id,part,at\n2147483648,1,2\n2147483649,1,3\n")
    assert "key k is NULL where a file's value did not fit" in refused()
    assert project.rows("t") == [(2, None, 1), (2, 1, 1)]


def test_a_key_that_did_not_fit_before_there_was_a_cdc_flow_is_refused(
    project, define, land, refused
):
    bronze = "CREATE STREAMING TABLE bronze AS SELECT day, at FROM STREAM read_files($IN);"
    define(bronze)
    for name, rows in (("a.csv", "2026-01-01,1\n"), ("b.csv", "soon,2\nlater,3\n")):
        land(name, f"day,at\n{rows}")
        project.refresh()
    define(f"""{bronze} CREATE STREAMING TABLE t;
        CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(bronze) KEYS (day) SEQUENCE BY at""")
    assert "key day is NULL where a file's value did not fit" in refused()


def test_decimals_in_a_variant_are_stored_and_read_exactly(project, define, land):
    numbers = "[12345678901234567.89,-0.00000000000000000123,123456789012345678901234,1.5,7]"
    define(table("v, parse_json(s) AS p", ", schema => 'v VARIANT, s STRING'"))
    land("a.json", f'{{"v": {{"a": {numbers}}}, "s": "{{\\"a\\": {numbers}}}"}}')
    project.refresh()
    whole = f'{{"a":{numbers}}}'
    assert project.sql(
        "SELECT to_json(v), to_json(p), string(v:a[0]::decimal(38,2)), string(p:a[0]::bigint),"
        " string(variant_get(p, '$.a', 'array<string>')[1]),"
        " to_json(from_json(to_json(v), 'a VARIANT').a) FROM t"
    ) == [
        [
            whole,
            whole,
            "12345678901234567.89",
            "12345678901234567",
            "-0.00000000000000000123",
            numbers,
        ]
    ]
