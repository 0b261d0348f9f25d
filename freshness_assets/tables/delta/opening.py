"""Hands one version of a table to the deltalake package, which cannot open every table."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from freshness_assets.libraries import deltalake
from freshness_assets.tables.delta.state import State

if TYPE_CHECKING:
    from freshness_assets.tables.delta.log import DeltaLog

_Answer = TypeVar("_Answer")
_logger = logging.getLogger(__name__)


def with_deltalake(
    log: "DeltaLog", state: State, action: str, work: Callable[["deltalake.DeltaTable"], _Answer]
) -> _Answer | None:
    """None if deltalake fails, or finds another table in the folder."""
    location = log.location
    url = location.local.as_uri() if location.local else quote(location.url, safe="/:@")
    try:
        table = deltalake.DeltaTable(url, state.version, location.storage_options())
        if state.metadata and table.metadata().id == state.metadata["id"] and log.is_anchored():
            return work(table)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        # A panic in its Rust code is no Exception. Its words can quote credentials.
        cause = error if location.local else type(error).__name__
        _logger.info("deltalake could not %s %s: %s", action, log.name, cause)
    return None
