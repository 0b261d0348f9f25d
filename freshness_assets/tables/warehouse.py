"""A project's tables by name, cached for the life of the process."""

import os
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import table_location, warehouse_location
from freshness_assets.tables.delta.log import LOG_FOLDER
from freshness_assets.tables.delta.table import DeltaTable
from freshness_assets.tables.errors import NoSuchTable, UnsupportedFeature
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction

if TYPE_CHECKING:
    from freshness_assets.tables.iceberg.table import IcebergTable

PRIVATE_FOLDER = "_freshness"
ICEBERG_SCHEME = "iceberg://"

_KEPT_WAREHOUSES = 16
_warehouses: dict[tuple[object, ...], "Warehouse"] = {}
_opening = Lock()


class Warehouse:
    """Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._tables: dict[TableName, DeltaTable | IcebergTable] = {}

    @classmethod
    def of(cls, settings: Settings) -> "Warehouse":
        """The process's one warehouse for these settings."""
        key = (
            settings.root,
            settings.warehouse,
            settings.volumes,
            tuple(settings.tables.items()),
            tuple(settings.locations.items()),
        )
        with _opening:
            warehouse = _warehouses.pop(key) if key in _warehouses else cls(settings)
            _warehouses[key] = warehouse
            if len(_warehouses) > _KEPT_WAREHOUSES:
                del _warehouses[next(iter(_warehouses))]
            return warehouse

    def latest(self, name: TableName) -> Snapshot | None:
        """None if there is no such table. While it is unchanged, this costs two `stat` calls."""
        return self._table(name).latest()

    def exists(self, name: TableName) -> bool:
        """Whether a Delta log is in the table's folder, readable or not."""
        return any((self.location(name) / LOG_FOLDER).entries())

    def require(self, name: TableName) -> Snapshot:
        snapshot = self.latest(name)
        if snapshot is None:
            hint = did_you_mean(str(name), map(str, self.names()))
            raise NoSuchTable(
                f"The table {name} does not exist."
                + (hint or "\nCreate it, or say where it is under `tables` in freshness.yml.")
            )
        return snapshot

    def location(self, name: TableName) -> Location:
        table = self._table(name)
        return table.location if isinstance(table, DeltaTable) else self.require(name).location

    def private(self, name: TableName) -> Location:
        """Our own folder in the table's, which Delta readers and VACUUM pass over."""
        return self._writable(name).location / PRIVATE_FOLDER

    def commit(self, name: TableName, base: Snapshot | None, transaction: Transaction) -> Snapshot:
        """Commit directly after `base` (None: create the table), or raise `CommitConflict`."""
        return self._writable(name).commit(base, transaction)

    def drop(self, name: TableName) -> None:
        self._writable(name).drop()

    def names(self) -> list[TableName]:
        """The tables in the warehouse's folder, and those that the settings place elsewhere."""
        root = warehouse_location(self.settings)
        found = {
            TableName(catalog, schema, table)
            for catalog in root.folders()
            for schema in (root / catalog).folders()
            for table in (root / catalog / schema).folders()
            if not table.startswith(".")
            and any((root / catalog / schema / table / LOG_FOLDER).entries())
        }
        return sorted(found.union(map(TableName.parse, self.settings.tables)))

    def _table(self, name: TableName) -> "DeltaTable | IcebergTable":
        return self._tables.get(name) or self._tables.setdefault(name, self._open(name))

    def _open(self, name: TableName) -> "DeltaTable | IcebergTable":
        address = self.settings.tables.get(str(name), "")
        if address.startswith(ICEBERG_SCHEME):
            if find_spec("pyiceberg") is None:
                raise DefinitionError(
                    f"{name} is an Iceberg table, and PyIceberg is not installed.\n"
                    'Run: pip install "freshness-assets[iceberg]"'
                )
            from freshness_assets.tables.iceberg.table import IcebergTable

            return IcebergTable(name, address.removeprefix(ICEBERG_SCHEME))
        return DeltaTable(name, table_location(self.settings, name))

    def _writable(self, name: TableName) -> DeltaTable:
        table = self._table(name)
        if not isinstance(table, DeltaTable):
            raise UnsupportedFeature(f"{name} is an Iceberg table, which is read-only here.")
        return table


def _start_afresh() -> None:
    """A forked child may have inherited a lock that another thread held."""
    global _opening
    _opening = Lock()
    for warehouse in _warehouses.values():
        warehouse._tables.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
