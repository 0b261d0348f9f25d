"""Results go to standard output; progress and problems go to standard error."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TextIO

from freshness_assets.problems import Problem

# Names and values come from users' files, and must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_data_stream: ContextVar[TextIO] = ContextVar("data_stream")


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
    print_data([json.dumps(document, default=_json_text, allow_nan=False)])


def print_data(lines: Iterable[str]) -> None:
    """Print what a program will read, past `only_data_on_stdout`."""
    _data_stream.get(sys.stdout).writelines(f"{line}\n" for line in lines)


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
def only_data_on_stdout() -> Iterator[None]:
    """Send to stderr all but `print_data`: users' prints, their subprocesses' and native code's."""
    with ExitStack() as undo:
        original = stream = sys.stdout
        if sys.stdout is sys.__stdout__:
            stream.flush()
            undo.enter_context(suppress(BrokenPipeError))
            # Only a terminal may get escapes in place of the characters that its locale lacks.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream = os.fdopen(os.dup(1), "w", encoding=encoding, errors=stream.errors)
            undo.enter_context(stream)
            os.dup2(2, 1)
            undo.callback(os.dup2, stream.fileno(), 1)
            undo.callback(original.flush)
        undo.callback(_data_stream.reset, _data_stream.set(stream))
        with redirect_stdout(sys.stderr):
            yield


def _harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _one_line(text: str) -> str:
    return _harmless(text.replace("\n", "\\n").replace("\t", "\\t"))


def _json_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return str(value)
