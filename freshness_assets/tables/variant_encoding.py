"""JSON as a VARIANT in which a long number is a decimal. DuckDB's cast would make it a DOUBLE.

Parquet's encoding of a decimal is as long as that of a string of 17 bytes. So each such number is
cast as a stand-in string, whose bytes are then replaced.
"""

from freshness_assets.duck.json_numbers import STRING, has_long_number
from freshness_assets.duck.text import Sql, literal, sql

_TOKEN = rf'{STRING}|[-+.\deE]+|[^"\d-]+'
_SHORT_STRING, _DECIMAL16 = literal("45"), literal("28")

# As in Spark, a number with an exponent or of more than 38 digits is a DOUBLE.
_IS_DECIMAL = sql(
    "strlen(token) > 15 AND regexp_full_match(token, '-?\\d+(\\.\\d{{1,38}})?')"
    " AND strlen(ltrim(replace(token, '.', ''), '-0')) <= 38"
    " AND (contains(token, '.') OR TRY_CAST(token AS BIGINT) IS NULL)"
)
_STAND_IN = sql("left(md5(token), 17)")
_SCALE = sql("lpad(hex(strlen(split_part(token, '.', 2))), 2, '0')")
_LITTLE_ENDIAN = sql(
    "array_to_string(list_reverse(regexp_extract_all("
    "lpad(hex(replace(token, '.', '')::HUGEINT), 32, '0'), '..')), '')"
)


def exact_variant(json: Sql) -> Sql:
    stand_ins = sql(
        "array_to_string(list_transform(tokens, lambda token:"
        " CASE WHEN {} THEN '\"' || {} || '\"' ELSE token END), '')",
        *(_IS_DECIMAL, _STAND_IN),
    )
    encoded = sql(
        "invoke(lambda parts: hex(parts.metadata || parts.value),"
        " variant_to_parquet_variant({}::JSON::VARIANT)::STRUCT(metadata BLOB, value BLOB))",
        stand_ins,
    )
    replaced = sql(
        "list_reduce(list_filter(tokens, lambda token: {}),"
        " lambda bytes, token: replace(bytes, {} || hex({}), {} || {} || {}), {})",
        *(_IS_DECIMAL, _SHORT_STRING, _STAND_IN, _DECIMAL16, _SCALE, _LITTLE_ENDIAN, encoded),
    )
    return sql(
        "CASE WHEN {} THEN variant_bytes_to_variant(unhex(invoke(lambda tokens: {},"
        " regexp_extract_all({}, {})))) ELSE CAST({} AS VARIANT) END",
        *(has_long_number(json), replaced, json, literal(_TOKEN), json),
    )
