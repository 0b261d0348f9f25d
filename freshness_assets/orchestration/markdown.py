"""Markdown for Dagster's UI, in which users' names, comments and values stay text."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word and a hyphen inside a line mean nothing, and stay readable.
_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>&|~$]
    | (?<![^\W_])_ | _(?![^\W_])
    | ^[#+=-]
    | (?<=\d)[.)](?=\s)
    """,
    re.VERBOSE | re.MULTILINE,
)


def text(value: object) -> str:
    lines = "\n".join(line.strip() for line in str(value).splitlines())
    return _MARKUP.sub(r"\\\g<0>", lines)


def code_block(code: str, language: str = "") -> str:
    longest = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{code.strip()}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [_row(header), "|" + " --- |" * len(header), *map(_row, rows)]
    return "\n".join(lines)


def _row(cells: Iterable[object]) -> str:
    shown = ("*NULL*" if cell is None else text(cell).replace("\n", " ") for cell in cells)
    return "| " + " | ".join(shown) + " |"
