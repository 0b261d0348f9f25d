"""Errors and warnings for users: where, what, and what to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from freshness_assets.secrets import redacted


@dataclass(frozen=True, order=True)
class SourceLocation:
    """A line of a file, whose path is relative to the project's folder."""

    file: str
    line: int = 1

    def down(self, lines: int) -> "SourceLocation":
        return SourceLocation(self.file, self.line + lines)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Problem:
    """Something wrong or doubtful in a project. Lines after the message's first say what to do."""

    message: str
    origin: SourceLocation | None = None
    severity: Literal["error", "warning"] = "error"

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", redacted(self.message))

    @property
    def phrase(self) -> str:
        """The message's first line without its full stop, to go inside another sentence."""
        return self.message.splitlines()[0].removesuffix(".")

    def __str__(self) -> str:
        where = f"{self.origin}: " if self.origin else ""
        return where + self.message.replace("\n", "\n  ")


class FreshnessError(Exception):
    """A failure with a message for the user. Commands print it without a traceback."""

    exit_status = 1

    def __init__(self, message: str, origin: SourceLocation | None = None) -> None:
        super().__init__(message, origin)
        self.problem = Problem(message, origin)

    def __str__(self) -> str:
        return str(self.problem)


class DefinitionError(FreshnessError):
    """The project or the command line is wrong, and trying again will not help."""

    exit_status = 2


class MissingTable(FreshnessError):
    """A query reads a table that nobody has written yet."""

    def __init__(self, name: str, ours: bool, origin: SourceLocation | None = None) -> None:
        remedy = "Create it, or name its place under `tables` in freshness.yml."
        if ours:
            remedy = f"Run `freshness refresh +{name}`."
        super().__init__(f"The table {name} does not exist yet.\n{remedy}", origin)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A line to append to a message about a misspelt word; empty if nothing is close."""
    spellings = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f'\nDid you mean "{spellings[nearest[0]]}"?' if nearest else ""


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,024 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
