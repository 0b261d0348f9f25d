"""Every case gives the answer that Spark gave. `record.py` records new ones."""

import json
import math
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.references import describe_query
from freshness_assets.compiler.render import render
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.connection import connect
from freshness_assets.duck.python_functions import prepare
from freshness_assets.duck.types import type_sql
from freshness_assets.problems import DefinitionError, SourceLocation
from tests.compiler.casefiles import RAISES, families, plain, read_answers, read_cases

# These mean that the translation is broken, not that the user's query raised.
FAULTS = (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException)


def name_of(parts, *_):
    return TableName("main", "default", parts[-1])


def ask(query, zone):
    """Columns, types, and rows, which are None if computing them raises."""
    described = describe_query(query, SourceLocation("case.sql"), name_of, lambda *_: None)
    plan = analyze(described, SimpleNamespace(time_zone=zone))
    types = [column.type for column in plan.columns]
    with connect(Settings(Path(), time_zone=zone), prepare=prepare) as connection:
        try:
            result = connection.execute(render(plan, None))
            held = [column[1] for column in result.description]
            rows = [list(map(from_duckdb, row, types)) for row in result.fetchall()]
        except FAULTS:
            raise
        except duckdb.Error:
            rows = None
        else:
            assert held == [connection.sqltype(type_sql(each)) for each in types]
    return [column.name for column in plan.columns], list(map(str, types)), rows


def from_duckdb(value, data_type):
    match data_type:
        case _ if value is None:
            return None
        case t.StructType(fields):
            return list(map(from_duckdb, value.values(), (field.type for field in fields)))
        case t.ArrayType(element):
            return [from_duckdb(member, element) for member in value]
        case t.MapType(key, item):
            nested = isinstance(key, t.ArrayType | t.StructType | t.MapType)
            pairs = zip(value["key"], value["value"], strict=True) if nested else value.items()
            return [[from_duckdb(k, key), from_duckdb(v, item)] for k, v in pairs]
    return plain(value)


def same(ours, sparks):
    if isinstance(ours, list) and isinstance(sparks, list):
        return len(ours) == len(sparks) and all(map(same, ours, sparks))
    if isinstance(ours, float) and isinstance(sparks, float):
        return math.isclose(ours, sparks, rel_tol=1e-12)
    return ours == sparks


def in_order(value, key):
    """PySpark hands a map over in no particular order, so the entries of both are sorted."""
    if not isinstance(value, list):
        return value
    members = [in_order(member, key) for member in value]
    return sorted(members, key=json.dumps) if key(members) else members


def comparable(value, type_name):
    def is_map(members):
        return "map<" in type_name and all(isinstance(m, list) and len(m) == 2 for m in members)

    return in_order(value, is_map)


def query_mismatch(case, expected):
    columns, types, rows = ask(case.text, case.zone)
    if rows is None or expected == RAISES:
        return None if rows is None and expected == RAISES else f"gave {rows}, not {expected}"
    if (columns, types) != (expected["columns"], expected["types"]):
        return f"gave {columns} {types}, not {expected['columns']} {expected['types']}"
    ours, sparks = (
        [list(map(comparable, r, types)) for r in rs] for rs in (rows, expected["rows"])
    )
    if "ORDER BY" not in case.text.rpartition(")")[2]:
        ours, sparks = sorted(ours, key=json.dumps), sorted(sparks, key=json.dumps)
    return None if same(ours, sparks) else f"gave {ours}, not {sparks}"


def expression_mismatch(case, expected):
    _, (_, type_name), rows = ask(case.given.select([case.text]), case.zone)
    if expected == RAISES:
        return None if rows is None else f"gave {rows} where Spark refuses"
    if type_name != expected["type"]:
        return f"is {type_name}, not {expected['type']}"
    if rows is None:
        alone = (case.given.select([case.text], n) for n in range(len(case.given.rows)))
        values = [found[0][1] if (found := ask(q, case.zone)[2]) else RAISES for q in alone]
    else:
        values = [value for _, value in sorted(rows, key=lambda row: row[0])]
    wrong = [
        f"({row}) gave {ours!r}, not {sparks!r}"
        for row, ours, sparks in zip(case.given.rows, values, expected["values"], strict=True)
        if not same(comparable(ours, type_name), comparable(sparks, type_name))
    ]
    return "; ".join(wrong) or None


def mismatch(case, expected):
    try:
        return (expression_mismatch if case.given else query_mismatch)(case, expected)
    except DefinitionError as error:
        refused_too = expected == RAISES or all(v == RAISES for v in expected.get("values", [0]))
        return None if refused_too else f"was refused: {error}"
    except (*FAULTS, AssertionError) as error:
        return f"was translated wrongly: {str(error)[:300]}"


def blocks():
    for family in families():
        for _, members in groupby(read_cases(family), lambda case: case.given or case.line // 20):
            cases = list(members)
            yield pytest.param(family, cases, id=f"{family}:{cases[0].line}")


@pytest.mark.parametrize(("family", "cases"), list(blocks()))
def test_answers_are_sparks(family, cases):
    answers = read_answers(family)
    assert [case.text for case in cases if case.key not in answers] == [], "run record.py"
    found = ((case, mismatch(case, answers[case.key])) for case in cases)
    failures = [f"{family}.sql:{case.line}: {case.text} {why}" for case, why in found if why]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
