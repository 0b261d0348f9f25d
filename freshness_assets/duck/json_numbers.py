"""Carries numbers through DuckDB's JSON functions, which round every fraction to a DOUBLE.

They leave strings alone, so a number is masked as a marked string, and unmasked afterwards.
"""

from freshness_assets.duck.text import Sql, literal, sql

# Two noncharacters. A string that holds them has `_ESCAPED_MARK` in their place while it is masked.
MARK = "\ufdd0\ufdd1"
STRING = r'"(?:[^"\\]|\\.)*"'
TOKENS = rf'{STRING}(?:\s*:)?|[^"]+'
"""Splits JSON so that only the strings that are values end in a quote."""

_ESCAPED_MARK = MARK + "\ufdd1"
_MAYBE_MARK = r"\x{FDD1}|\\u[fF][dD][dD]1"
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
        " THEN replace(regexp_replace({escaped}, {pattern}, {mask}, 'g'), {empty}, '')::JSON"
        " ELSE {json} END",
        json=json,
        escaped=marks_escaped(json),
        wanted=literal(f"{_VALUE_START}{wanted}|{_MAYBE_MARK}"),
        pattern=literal(f"({STRING})|({number})"),
        mask=literal(rf'\1"{MARK}\2"'),
        empty=literal(f'"{MARK}"'),
    )


def marks_escaped(json: Sql) -> Sql:
    """What `masked` gives for JSON that has no number to mask."""
    return sql(
        "invoke(lambda given: CASE WHEN regexp_matches(given, {}) THEN array_to_string("
        "list_transform(regexp_extract_all(given, {}), lambda token: CASE WHEN"
        " ends_with(token, '\"') THEN replace(json(token), {}, {}) ELSE token END), '')::JSON"
        " ELSE given END, {})",
        *(literal(_MAYBE_MARK), literal(TOKENS), literal(MARK), literal(_ESCAPED_MARK), json),
    )


def unmasked(text: Sql) -> Sql:
    """The text of masked JSON, or a string extracted from it, with the numbers as they were."""
    key, number = f'("{MARK}[^"]*":)', rf'"?{MARK}([-+.\deE]+)"?'
    return sql(
        "CASE WHEN contains({0}, {1}) THEN regexp_replace({0}, {2}, '\\1\\2\\3', 'g')"
        " ELSE {0}::VARCHAR END",
        *(text, literal(MARK), literal(f"{key}|{number}|({MARK}){MARK[1]}")),
    )
