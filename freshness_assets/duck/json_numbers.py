"""Carries numbers through DuckDB's JSON functions, which round every fraction to a DOUBLE.

They leave strings alone, so a number is masked as a marked string, and unmasked afterwards.
"""

from freshness_assets.duck.text import Sql, literal, sql

# Two noncharacters, which no text holds.
MARK = "\ufdd0\ufdd1"
STRING = r'"(?:[^"\\]|\\.)*"'

_LONG_NUMBER = r"-?\d[\d.]{15,}(?:[eE][-+]?\d+)?"
_FRACTION = r"-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_VALUE_START = r"(?:^|[:,\[])\s*"
_RESPELT = r"-?(?:\d+\.\d*0\b|[\d.]+[eE]|0\.0000|\d[\d.]{15,})"


def has_long_number(json: Sql) -> Sql:
    """False only if no number in it has more digits than a DOUBLE keeps."""
    return sql("regexp_matches({}, {})", json, literal(_VALUE_START + _LONG_NUMBER))


def masked(json: Sql, spelling: bool = False) -> Sql:
    """Valid JSON with its long numbers masked. With `spelling`, such as 1.10 and 1e2 are too."""
    wanted, number = (_RESPELT, _FRACTION) if spelling else (_LONG_NUMBER, _LONG_NUMBER)
    # One replacement serves all matches, so a string gets an empty mask, which is then removed.
    return sql(
        "CASE WHEN regexp_matches({json}, {wanted})"
        " THEN replace(regexp_replace({json}, {pattern}, {mask}, 'g'), {empty}, '')::JSON"
        " ELSE {json} END",
        json=json,
        wanted=literal(_VALUE_START + wanted),
        pattern=literal(f"({STRING})|({number})"),
        mask=literal(rf'\1"{MARK}\2"'),
        empty=literal(f'"{MARK}"'),
    )


def unmasked(text: Sql) -> Sql:
    """The text of masked JSON, or a string extracted from it, with the numbers as they were."""
    return sql(
        "CASE WHEN contains({0}, {1}) THEN regexp_replace({0}, {2}, '\\1', 'g')"
        " ELSE {0}::VARCHAR END",
        *(text, literal(MARK), literal(rf'"?{MARK}([-+.\deE]+)"?')),
    )
