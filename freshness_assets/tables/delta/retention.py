"""How long a table asks for its old files and log entries to be kept."""

import re
from collections.abc import Mapping
from datetime import timedelta

from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta.protocol import setting

FILE_RETENTION = "delta.deletedFileRetentionDuration"
LOG_RETENTION = "delta.logRetentionDuration"

_DEFAULTS = {FILE_RETENTION: timedelta(days=7), LOG_RETENTION: timedelta(days=30)}
_PART = r"(\d{1,6})\s*(week|day|hour|minute|second|millisecond)s?\s*"


def retention_of(
    properties: Mapping[str, str], name: str, default: timedelta | None = None
) -> timedelta:
    """The property `name`; if it is not set, `default` or else Delta's own."""
    text = setting(properties, name).strip()
    if not text:
        return _DEFAULTS[name] if default is None else default
    if not re.fullmatch(rf"(interval\s+)?({_PART})+", text):
        raise DefinitionError(
            f'The table property {name} is "{text}", which is not a duration.\n'
            "Write it as in 'interval 7 days'."
        )
    parts = re.findall(_PART, text)
    return sum((timedelta(**{f"{unit}s": int(count)}) for count, unit in parts), timedelta())
