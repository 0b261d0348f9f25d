"""Queries aimed at the differences between Spark and DuckDB, with the answers that Spark gave."""

import json
import math

from tests.compiler.casefiles import HERE

LINES = (HERE / "dialect-cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def same(ours, sparks):
    if isinstance(ours, dict) and isinstance(sparks, dict):
        return ours.keys() == sparks.keys() and all(same(ours[key], sparks[key]) for key in ours)
    if isinstance(ours, list) and isinstance(sparks, list):
        return len(ours) == len(sparks) and all(map(same, ours, sparks))
    if isinstance(ours, str) and isinstance(sparks, str):
        # The command line marks a TIMESTAMP as UTC, and the recording does not.
        return sparks in (ours, ours.removesuffix("Z"))
    if isinstance(ours, float) and isinstance(sparks, float):
        return math.isclose(ours, sparks, rel_tol=1e-12)
    return ours == sparks and type(ours) is type(sparks)


def mismatch(project, case, query):
    output = project.run("sql", "--format", "json", query)
    if output.status:
        return output.err
    columns = [(column["name"], column["type"]) for column in output.json["columns"]]
    if columns != list(zip(case["columns"], case["types"], strict=True)):
        return columns
    rows = sorted(output.json["rows"], key=lambda row: json.dumps(row).replace('Z"', '"'))
    return None if same(rows, sorted(case["rows"], key=json.dumps)) else rows


def test_through_the_sql_command(project):
    found = {case["id"]: mismatch(project, case, case["sql"]) for case in CASES}
    assert {name: why for name, why in found.items() if why} == {}


def test_as_stored_views(project):
    views = (f"CREATE MATERIALIZED VIEW v{n} AS {case['sql']};\n" for n, case in enumerate(CASES))
    project.write("views.sql", "".join(views))
    project.refresh()
    found = {c["id"]: mismatch(project, c, f"SELECT * FROM v{n}") for n, c in enumerate(CASES)}
    assert {name: why for name, why in found.items() if why} == {}
