"""Carries the values that JSON has no type for, such as dates, through a VARIANT's JSON.

Each travels as a tagged string: TAG, and then its bytes in Parquet's variant encoding, in hex.
DuckDB's JSON functions leave strings alone, so it survives any path, and is stored as it was read.
What is shown to a user or turned into text must first be made `plain`.
"""

from freshness_assets.definitions import types as t
from freshness_assets.duck.json_numbers import TOKENS
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.duck.types import cast

# Two noncharacters. A string that holds them is itself tagged: see `escaped`.
TAG = "\ufdd0\ufdd2"
HEADERS: dict[t.DataType, str] = {
    t.DATE: "2C",
    t.TIMESTAMP: "30",
    t.TIMESTAMP_NTZ: "34",
    t.FLOAT: "38",
    t.BINARY: "3C",
}
"""The first byte of each type's encoding."""
ALWAYS_TAGGED = (t.DATE, t.TIMESTAMP, t.TIMESTAMP_NTZ, t.BINARY)
ENCODED = sql("STRUCT(metadata BLOB, value BLOB)")

_NO_KEYS = literal("010000")


def encoded(variant: Sql) -> Sql:
    """DuckDB's own VARIANT, as Parquet holds it."""
    return sql("CAST(variant_to_parquet_variant({}) AS {})", variant, ENCODED)


def tagged(value: Sql) -> Sql:
    """The JSON text of a value whose type is `ALWAYS_TAGGED`, or of a string."""
    return sql(
        "CASE WHEN {} IS NOT NULL THEN {} || hex(({}).value) || '\"' END",
        *(value, literal(f'"{TAG}'), encoded(sql("CAST({} AS VARIANT)", value))),
    )


def escaped(json: Sql) -> Sql:
    """JSON from outside, with each string that could be taken for a tag carried as one."""
    suspect = literal(r"(?i)\x{FDD0}|\\ufdd0")
    return sql(
        "invoke(lambda outside: CASE WHEN regexp_matches(outside, {suspect}) THEN array_to_string("
        "list_transform(regexp_extract_all(outside, {tokens}), lambda token:"
        " CASE WHEN ends_with(token, '\"') AND regexp_matches(token, {suspect}) THEN {tagged}"
        " ELSE token END), '')::JSON ELSE outside END, CAST({json} AS JSON))",
        json=json,
        suspect=suspect,
        tokens=literal(TOKENS),
        tagged=tagged(sql("json_extract_string(token, '$')")),
    )


def tag_start(data_type: t.DataType) -> str:
    """How the JSON of a tagged value of that type begins."""
    return f'"{TAG}{HEADERS[data_type]}'


def untagged(json: Sql, data_type: t.DataType) -> Sql:
    """The value of JSON that begins with `tag_start(data_type)`."""
    return cast(_decoded(sql("trim({}, {})", json, literal(f'"{TAG}'))), data_type)


def plain(text: Sql) -> Sql:
    """Text that holds JSON, with each tagged value as Spark's `to_json` writes it."""
    value = _decoded(sql("part"))
    written = sql(
        "CASE left(part, 2) WHEN {binary} THEN '\"' || to_base64({value}::BLOB) || '\"'"
        " WHEN {instant} THEN '\"'"
        " || regexp_replace({value}::TIMESTAMPTZ::VARCHAR, '([-+]\\d\\d)$', '\\1:00') || '\"'"
        " WHEN {float} THEN {value}::FLOAT::VARCHAR ELSE {value}::JSON::VARCHAR END",
        value=value,
        binary=literal(HEADERS[t.BINARY]),
        instant=literal(HEADERS[t.TIMESTAMP]),
        float=literal(HEADERS[t.FLOAT]),
    )
    return sql(
        "CASE WHEN contains({text}, {tag}) THEN array_to_string(list_transform("
        "string_split(regexp_replace({text}, {pattern}, {apart}, 'g'), {tag} || {tag}),"
        " lambda part, place: CASE place % 2 WHEN 1 THEN part ELSE {written} END), '')"
        " ELSE {text} END",
        text=sql("CAST({} AS VARCHAR)", text),
        tag=literal(TAG),
        pattern=literal(f'"{TAG}([0-9A-F]+)"([^:]|$)'),
        apart=literal(rf"{TAG * 2}\1{TAG * 2}\2"),
        written=written,
    )


def shown(value: Sql, data_type: t.DataType) -> Sql:
    """A value of any type as text, for a message or a preview."""
    has_variant = t.VARIANT in t.nested_types(data_type)
    return plain(value) if has_variant else sql("{}::VARCHAR", value)


def _decoded(digits: Sql) -> Sql:
    return sql("variant_bytes_to_variant(unhex({} || {}))", _NO_KEYS, digits)
