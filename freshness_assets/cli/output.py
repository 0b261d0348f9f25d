"""Results go to standard output; progress and problems go to standard error."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime

from freshness_assets.problems import Problem

# Names and values come from users' files, and must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str = "") -> None:
    """Print a result."""
    print(_harmless(text))


def tell(text: str) -> None:
    """Print progress, a warning or an error."""
    print(_harmless(text), file=sys.stderr, flush=True)


def tell_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        tell(f"{problem.severity}: {problem}")


def print_json(document: Mapping[str, object]) -> None:
    """Times become ISO 8601 in UTC, and other objects, such as table names, their `str`."""
    print(json.dumps(document, default=_json_text, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, never cut to the terminal's width."""
    from rich.cells import cell_len

    lines = [[_one_line(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = zip(line, widths, strict=True)
        print("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip())


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal, and nothing elsewhere. Yields a function that changes its text."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(_harmless(text))) as spinner:
        yield lambda update: spinner.update(Text(_harmless(update)))


@contextmanager
def reserved_stdout() -> Iterator[None]:
    """Leave standard output to `sys.stdout` alone: subprocesses and native code get stderr."""
    if (original := sys.stdout) is None or original is not sys.__stdout__:
        yield
        return
    original.flush()
    buffering = 1 if original.isatty() or os.environ.get("PYTHONUNBUFFERED") else -1
    private = os.fdopen(os.dup(1), "w", buffering, original.encoding, original.errors)
    os.dup2(2, 1)
    try:
        with redirect_stdout(private):
            yield
    finally:
        original.flush()
        os.dup2(private.fileno(), 1)
        with suppress(BrokenPipeError):
            private.close()


def _harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _one_line(text: str) -> str:
    return _harmless(text.replace("\n", "\\n").replace("\t", "\\t"))


def _json_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return str(value)
