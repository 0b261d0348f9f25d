"""The ways in which reading or writing a table fails."""

import errno
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from freshness_assets.libraries import duckdb
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.local import failure
from freshness_assets.storage.location import StorageError


class NoSuchTable(FreshnessError):
    """Nothing is at the table's location."""


class HistoryLost(FreshnessError):
    """An earlier version, or the way from it to a later one, can no longer be read."""


class MissingFile(HistoryLost):
    """A file that the log names was vacuumed or deleted."""

    @classmethod
    def at(cls, path: object) -> "MissingFile":
        return cls(
            f"The data file {path} is missing: it was vacuumed or deleted.\n"
            "If the table still needs it, put it back or rewrite the table."
        )


class DamagedLog(FreshnessError):
    """The table's current state cannot be worked out from its log."""

    @classmethod
    def at(cls, path: object, cause: str) -> "DamagedLog":
        return cls(
            f"The Delta log is damaged: {path} {cause}.\n"
            "Put the file back from a copy, or delete the table's folder and write it again."
        )


class CommitConflict(FreshnessError):
    """Someone else committed first. Nothing was committed; plan again from the new version."""


class UnsupportedFeature(FreshnessError):
    """The table needs something of its readers or writers that we do not provide."""


_MISSING = re.compile(
    r'No files found that match the pattern "(.*)"'
    r'|Cannot open file "(.*)": No such file'
    r"|FileNotFoundError: (.*)"
)
_STORE_FAILURE = re.compile(r"StorageError: (.*?)(?:\n\nAt:|\Z)", re.DOTALL)
_DISK_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EFBIG)


@contextmanager
def reading_files() -> Iterator[None]:
    """Turn DuckDB's errors about files and disks into `MissingFile` and `StorageError`."""
    try:
        yield
    except duckdb.Error as error:
        text = _message(error)
        if missing := _MISSING.search(text):
            raise MissingFile.at(next(filter(None, missing.groups()))) from error
        if failed := _STORE_FAILURE.search(text):
            raise StorageError(failed[1]) from None
        path = re.search(r'"(.*)"', text)
        for code in _DISK_FAILURES:
            if path and isinstance(error, duckdb.IOException) and os.strerror(code) in text:
                raise failure("write" if "write" in text else "open", path[1], code) from error
        raise


def _message(error: Exception) -> str:
    """DuckDB passes on the error of a background write wrapped in JSON."""
    text = str(error)
    with suppress(ValueError, KeyError):
        return str(json.loads(text[text.index('{"exception_type"') :])["exception_message"])
    return text
