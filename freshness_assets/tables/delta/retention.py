"""How long a table asks for its old files and log entries to be kept."""

from collections.abc import Mapping
from datetime import timedelta

from freshness_assets.definitions.durations import parse_duration
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta.protocol import setting

FILE_RETENTION = "delta.deletedFileRetentionDuration"
LOG_RETENTION = "delta.logRetentionDuration"

_DEFAULTS = {FILE_RETENTION: timedelta(days=7), LOG_RETENTION: timedelta(days=30)}


def retention_of(
    properties: Mapping[str, str], name: str, default: timedelta | None = None
) -> timedelta:
    """The property `name`; if it is not set, `default` or else Delta's own."""
    text = setting(properties, name).strip()
    if not text:
        return _DEFAULTS[name] if default is None else default
    try:
        return parse_duration(text, None, longest=timedelta(weeks=10**6))
    except DefinitionError as error:
        raise DefinitionError(f"In the table property {name}, {error.problem.message}") from None
