"""Between a file's VARIANT and the JSON that queries see.

DuckDB's casts would make a string of a date or a binary, and a DOUBLE of a long decimal.
"""

from importlib import import_module

from freshness_assets.definitions import types as t
from freshness_assets.duck.json_numbers import STRING, has_long_number
from freshness_assets.duck.python_functions import PythonFunction
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.duck.variant_tags import TAG, encoded

# DuckDB's sort key, in hex, of a variant that has only JSON's types. It is a run of these parts.
# A key of another form is sent to Python, which is slower and as right.
_UNTIL_00, _UNTIL_FF = "(?:[^0].|0[^0])*00", "(?:[^F].|F[^F])*FF"
_ONLY_JSON_TYPES = "(?:{})*".format(
    "|".join(
        (
            "10|010[01]",  # null, booleans
            f"0201|0202.{{16}}{_UNTIL_00}|0200.{{16}}{_UNTIL_FF}",  # exact numbers, by sign
            "03.{16}",  # floating-point numbers
            f"(?:04|[2-9A-F].){_UNTIL_00}",  # strings, and the keys of objects
            "0E|0F|00",  # the start of an array or object, and its end
        )
    )
)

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


def variant_json(value: Sql, annotated: bool) -> Sql:
    """A file's variant as JSON with tags. Unless it is `annotated`, it is a struct of two blobs."""
    if not annotated:
        value = sql("variant_bytes_to_variant(({0}).metadata || ({0}).value)", value)
    # The key does not tell a FLOAT from a DOUBLE, but one that needs a tag has many digits.
    return sql(
        "invoke(lambda held: invoke(lambda json: CASE WHEN {} OR contains(json, {}) OR NOT"
        " regexp_full_match(hex(variant_comparator(held)), {}) THEN CAST({} AS JSON)"
        " ELSE json END, CAST(held AS JSON)), {})",
        has_long_number(sql("json")),
        literal(TAG[0]),
        literal(_ONLY_JSON_TYPES),
        _rebuilt(sql("held"), "with_tags"),
        value,
    )


def exact_variant(json: Sql) -> Sql:
    """JSON as DuckDB's VARIANT, in which each tagged value has its own type again."""
    return sql(
        "invoke(lambda held: CASE WHEN contains({}, {}) THEN {} ELSE held END, {})",
        *(json, literal(TAG), _rebuilt(sql("held"), "without_tags"), _with_decimals(json)),
    )


def _rebuilt(variant: Sql, kernel: str) -> Sql:
    function = PythonFunction(
        f"variant_{kernel}",
        lambda: getattr(import_module("freshness_assets.tables.variant_bytes"), kernel),
        (t.BINARY,),
        t.BINARY,
    )
    return sql(
        "variant_bytes_to_variant("
        "invoke(lambda parts: parts['metadata'] || {}(parts['value']), {}))",
        *(function.installed(), encoded(variant)),
    )


def _with_decimals(json: Sql) -> Sql:
    """Parquet's encoding of a decimal is as long as that of a string of 17 bytes.

    So each long number is cast as a stand-in string, whose bytes are then replaced.
    """
    stand_ins = sql(
        "array_to_string(list_transform(tokens, lambda token:"
        " CASE WHEN {} THEN '\"' || {} || '\"' ELSE token END), '')",
        *(_IS_DECIMAL, _STAND_IN),
    )
    in_hex = sql(
        "invoke(lambda parts: hex(parts['metadata'] || parts['value']), {})",
        encoded(sql("{}::JSON::VARIANT", stand_ins)),
    )
    replaced = sql(
        "list_reduce(list_filter(tokens, lambda token: {}),"
        " lambda bytes, token: replace(bytes, {} || hex({}), {} || {} || {}), {})",
        *(_IS_DECIMAL, _SHORT_STRING, _STAND_IN, _DECIMAL16, _SCALE, _LITTLE_ENDIAN, in_hex),
    )
    return sql(
        "CASE WHEN {} THEN variant_bytes_to_variant(unhex(invoke(lambda tokens: {},"
        " regexp_extract_all({}, {})))) ELSE CAST({} AS VARIANT) END",
        *(has_long_number(json), replaced, json, literal(_TOKEN), json),
    )
