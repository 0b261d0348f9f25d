"""Dropped tables, which wait in the warehouse's `.dropped` folder for a week."""

import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from freshness_assets.definitions.names import TableName
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta.log import LOG_FOLDER

KEPT_FOR = timedelta(days=7)

_FOLDER = ".dropped"
_DROP = re.compile(r"(\d{8}T\d{12}Z)-[0-9a-f]{8}")
_MOMENT = "%Y%m%dT%H%M%S%f%z"


@dataclass(frozen=True)
class DroppedTable:
    name: TableName
    dropped_at: datetime
    location: Location


def place_for(warehouse: Location, name: TableName) -> Location:
    """Where to move a table that is dropped now."""
    drop = f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{uuid.uuid4().hex[:8]}"
    return warehouse / _FOLDER / drop / "/".join(name.parts)


def dropped_tables(warehouse: Location) -> list[DroppedTable]:
    """Those that can still be brought back, the latest first."""
    return [
        DroppedTable(TableName(catalog, schema, table), moment, drop / catalog / schema / table)
        for drop, moment in _drops(warehouse)
        if datetime.now(UTC) - moment <= KEPT_FOR
        for catalog in drop.folders()
        for schema in (drop / catalog).folders()
        for table in (drop / catalog / schema).folders()
        if any((drop / catalog / schema / table / LOG_FOLDER).entries())
    ]


def delete_expired(warehouse: Location) -> None:
    for drop, moment in _drops(warehouse):
        if datetime.now(UTC) - moment > KEPT_FOR:
            drop.delete_tree()


def _drops(warehouse: Location) -> list[tuple[Location, datetime]]:
    found = map(_DROP.fullmatch, sorted((warehouse / _FOLDER).folders(), reverse=True))
    return [(warehouse / _FOLDER / m[0], datetime.strptime(m[1], _MOMENT)) for m in found if m]
