"""Parses the text of an option's value. A ValueError says what the option takes instead."""

import codecs
import re
from collections.abc import Callable
from datetime import UTC, datetime

from freshness_assets.definitions.types import STRING, Schema
from freshness_assets.duck.text import sql
from freshness_assets.ingest.globs import compile_glob
from freshness_assets.ingest.hints import SchemaHint, with_paths_quoted
from freshness_assets.problems import DefinitionError


def parse_flag(text: str) -> bool:
    return one_of("true", "false")(text) == "true"


def one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise ValueError("one of " + ", ".join(choices))

    return choose


def parse_count(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError("a whole number")
    return int(text)


def parse_text(text: str) -> str:
    if not text:
        raise ValueError("some text")
    return text


def parse_separator(text: str) -> str:
    if not text or "\n" in text or "\r" in text:
        raise ValueError("one or more characters other than line ends")
    return text.replace("\\t", "\t")


def parse_character(text: str) -> str:
    if len(text) > 1:
        raise ValueError("a single character")
    return text.strip("\0")


def parse_encoding(text: str) -> str:
    try:
        b"  ".decode(text, "ignore")
    except LookupError:
        raise ValueError("the name of an encoding, such as UTF-8 or windows-1252") from None
    return codecs.lookup(text).name


def parse_instant(text: str) -> float:
    try:
        moment = datetime.fromisoformat(re.sub(r"\s*UTC(\+0+)?$", "", text.strip()))
    except ValueError:
        raise ValueError("a time such as 2026-01-31T08:00:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_glob(text: str) -> re.Pattern[str]:
    try:
        return compile_glob(text)
    except re.error:
        raise ValueError("a glob pattern whose brackets and braces are closed") from None


def parse_columns(text: str) -> Schema:
    from freshness_assets.compiler.parser import parse_schema

    try:
        return parse_schema(text)
    except DefinitionError as error:
        cause = error.problem.message.splitlines()[0]
        raise ValueError(f"columns with types, such as 'id INT, day DATE' ({cause})") from None


def parse_hints(text: str) -> tuple[SchemaHint, ...]:
    return tuple(map(SchemaHint.of, parse_columns(with_paths_quoted(text))))


def parse_time_pattern(text: str) -> str:
    from freshness_assets.compiler.library import call
    from freshness_assets.compiler.plan import Scalar
    from freshness_assets.compiler.scalars.literals import constant
    from freshness_assets.compiler.scalars.registry import FunctionContext

    try:
        call(
            "try_to_timestamp",
            [Scalar(sql("cell"), STRING), constant(parse_text(text))],
            FunctionContext(),
        )
    except DefinitionError as error:
        cause = error.problem.message.splitlines()[0]
        raise ValueError(f"a pattern such as dd/MM/yyyy ({cause})") from None
    return text


def parse_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
