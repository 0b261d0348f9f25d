"""Tests for JSON objects that have a key twice, of which DuckDB's functions see only one value."""

from freshness_assets.duck.text import Sql, sql

_REPEATS = sql("lambda keys: list_unique(keys) < len(keys)")


def repeats_keys(json: Sql) -> Sql:
    return sql("invoke({}, json_keys({}))", _REPEATS, json)


def repeats_keys_within(json: Sql) -> Sql:
    """The same of any object in it, at any depth."""
    nested = sql("list_bool_or(list_transform(json_keys({}, '$..*'), {}))", json, _REPEATS)
    return sql("({} OR {})", repeats_keys(json), nested)
