"""TBLPROPERTIES, and our own options among them."""

import re
from collections.abc import Mapping
from dataclasses import replace

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.definitions.datasets import COLUMN_COMMENT, Dataset
from freshness_assets.definitions.durations import parse_positive_duration
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

TARGET_LAG = "freshness.target_lag"
MAX_AGE = "freshness.max_age"
KEEP_DROPPED_ROWS = "freshness.keep_dropped_rows"
ENGINE = "freshness.engine"
TRIGGER = "freshness.trigger"
"""For datasets in Python, which has no clause for one."""
ALLOW_DATA_LOSS = "freshness.allow_data_loss"
OWN_PROPERTIES = (
    TARGET_LAG,
    MAX_AGE,
    KEEP_DROPPED_ROWS,
    ENGINE,
    "freshness.settle_seconds",
    ALLOW_DATA_LOSS,
)


def read_properties(cursor: Cursor) -> dict[str, str]:
    properties: dict[str, str] = {}

    def read_one() -> None:
        origin = cursor.origin
        key = read_property_key(cursor)
        cursor.accept("=")
        value = _read_value(cursor)
        if properties.setdefault(key, value) != value:
            raise DefinitionError(f'The property "{key}" is set twice.\nKeep one.', origin)
        validate(key, value, origin)

    cursor.bracketed(read_one)
    return properties


def read_property_key(cursor: Cursor) -> str:
    if cursor.peek().kind is Lexeme.STRING:
        key = cursor.string()
    else:
        key = ".".join(cursor.dotted_name("a property's key"))
    return key.strip().lower() if key.strip().lower().startswith("freshness.") else key


def with_properties(dataset: Dataset, properties: Mapping[str, str]) -> Dataset:
    """The dataset with exactly these properties, and the options that they set."""
    own = [key for key in properties if key in OWN_PROPERTIES]
    if own and not dataset.stored:
        raise DefinitionError(
            f"{own[0]} has no meaning on a plain view, which is never refreshed.\n"
            "Make it a MATERIALIZED VIEW, or move the property to a dataset that reads it.",
            dataset.origin,
        )
    lag, age = (
        parse_positive_duration(properties[key], dataset.origin) if key in properties else None
        for key in (TARGET_LAG, MAX_AGE)
    )
    keep = properties.get(KEEP_DROPPED_ROWS, "").lower() == "true"
    return replace(
        dataset,
        properties=dict(properties),
        target_lag=lag,
        max_age=age,
        keep_dropped_rows=keep,
        engine=properties.get(ENGINE, "").strip() or None,
    )


def _read_value(cursor: Cursor) -> str:
    if cursor.peek().kind is Lexeme.STRING:
        return cursor.string()
    if cursor.at("TRUE", "FALSE"):
        return cursor.take().text.lower()
    sign = cursor.accept("-") or ""
    if cursor.peek().kind is not Lexeme.NUMBER:
        raise cursor.unexpected("the property's value in quotes")
    return sign + cursor.take().text


def validate(key: str, value: str, origin: SourceLocation) -> None:
    if key in (TARGET_LAG, MAX_AGE):
        parse_positive_duration(value, origin)
    elif key in (KEEP_DROPPED_ROWS, ALLOW_DATA_LOSS, "pipelines.reset.allowed"):
        if value.lower() not in ("true", "false"):
            raise DefinitionError(f"{key} should be 'true' or 'false', not '{value}'.", origin)
    elif key == ENGINE:
        if not value.strip():
            raise DefinitionError(f"{key} is empty.\nGive an engine's name or URL.", origin)
        if re.search(r"token=|://[^/]*@", value, re.IGNORECASE):
            raise DefinitionError(
                f"{key} holds credentials, which would be stored with the table and shown.\n"
                "Take them out of the definition.",
                origin,
            )
    elif key not in OWN_PROPERTIES and not key.startswith(COLUMN_COMMENT) and _meant_as_ours(key):
        option = key.partition(".")[2] or key
        hint = did_you_mean(option, [own.partition(".")[2] for own in OWN_PROPERTIES])
        advice = hint.replace('"', '"freshness.', 1) or f"\nUse {', '.join(OWN_PROPERTIES)}."
        raise DefinitionError(f'There is no property "{key}".{advice}', origin)


def _meant_as_ours(key: str) -> bool:
    prefix, dot, _ = key.partition(".")
    misspelt = dot and f"freshness.{key[len(prefix) + 1 :]}" in OWN_PROPERTIES
    return key.startswith("freshness.") or bool(misspelt and did_you_mean(prefix, ["freshness"]))
