"""Markdown for Dagster's UI, in which users' names, comments and values stay text."""

import re
from collections.abc import Iterable, Sequence

# Dagster's lists show descriptions unrendered, so only what would be markup is escaped.
_MARKUP = re.compile(
    r"""
    [\\`\[\]|~$]
    | <(?![\s=>]) | &(?=\#?\w+;)
    | (?<![^\W_])_ | _(?![^\W_])
    | ^[#+=*>-]
    | (?<=\d)[.)](?=\s)
    """,
    re.VERBOSE | re.MULTILINE,
)
_EMPHASIS = re.compile(r"\*\*|\*\S(.*\S)?\*", re.DOTALL)
_STAR = re.compile(r"(?<!^\\)\*", re.MULTILINE)


def text(value: object) -> str:
    lines = "\n".join(line.strip() for line in str(value).splitlines())
    escaped = _MARKUP.sub(r"\\\g<0>", lines)
    return _STAR.sub(r"\\*", escaped) if _EMPHASIS.search(lines) else escaped


def code_block(code: str) -> str:
    """Indented, since fences would show where it is not rendered. Put a blank line before it."""
    return "\n".join(f"    {line}" for line in code.strip().splitlines())


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [_row(header), "|" + " --- |" * len(header), *map(_row, rows)]
    return "\n".join(lines)


def _row(cells: Iterable[object]) -> str:
    shown = ("*NULL*" if cell is None else text(cell).replace("\n", " ") for cell in cells)
    return "| " + " | ".join(shown) + " |"
