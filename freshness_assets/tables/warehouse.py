"""A project's tables by name, cached for the life of the process."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import ICEBERG_SCHEME, table_location, warehouse_location
from freshness_assets.tables import dropped
from freshness_assets.tables.deferred_folders import DeferredFolders
from freshness_assets.tables.delta.log import LOG_FOLDER
from freshness_assets.tables.delta.table import DeltaFolder
from freshness_assets.tables.dropped import DroppedTable
from freshness_assets.tables.errors import DamagedLog, NoSuchTable, UnsupportedFeature
from freshness_assets.tables.ownership import (
    OtherTarget,
    owned_by,
    owner_of,
    require_owner,
)
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction

if TYPE_CHECKING:
    from freshness_assets.tables.iceberg.table import IcebergTable

PRIVATE_FOLDER = "_freshness"

_KEPT_WAREHOUSES = 16
_warehouses: dict[tuple[object, ...], "Warehouse"] = {}
_opening = Lock()


class Warehouse:
    """Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._tables: dict[TableName, DeltaFolder | IcebergTable] = {}
        self._deferred: dict[TableName, list[DeltaFolder | IcebergTable]] = {}

    @classmethod
    def of(cls, settings: Settings) -> "Warehouse":
        """The process's one warehouse for these settings."""
        key = tuple(map(_places, (settings, *settings.deferred_chain)))
        with _opening:
            warehouse = _warehouses.pop(key) if key in _warehouses else cls(settings)
            _warehouses[key] = warehouse
            if len(_warehouses) > _KEPT_WAREHOUSES:
                del _warehouses[next(iter(_warehouses))]
            return warehouse

    @cached_property
    def deferred_folders(self) -> DeferredFolders:
        return DeferredFolders(self.settings)

    def latest(self, name: TableName) -> Snapshot | None:
        """The table that a query reads: this target's, or else that of the one it defers to."""
        if (table := self.own(name)) or not self.settings.deferred:
            return table
        return next(filter(None, (other.latest() for other in self._deferred_tables(name))), None)

    def own(self, name: TableName) -> Snapshot | None:
        """The table that a write would change. While it is unchanged, this costs two `stat`s."""
        return self._table(name).latest()

    def require_own(self, name: TableName, may_be_deferred: bool = False) -> None:
        """Raise `OtherTarget` unless this target may change the table. Call it before writing."""
        self._require_apart(name)
        require_owner(table := self.own(name), self.settings.target)
        if table is None and not may_be_deferred and (deferred := self.latest(name)):
            raise OtherTarget(
                f'{name} is read from {deferred.location}, which "{self.settings.target}" cannot '
                f"change.\nBuild it here first: refresh a dataset, or copy a source with "
                f"CREATE TABLE {name} AS SELECT * FROM {name}."
            )

    def take_over(self, table: Snapshot) -> Snapshot:
        """Make this target the owner of one of the `own` tables. No row changes."""
        self._require_apart(table.name)
        owner = owned_by(self.settings.target, table)
        transaction = Transaction("SET OWNER", transactions=owner)
        return self._writable(table.name).commit(table, transaction)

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
        return table.location if isinstance(table, DeltaFolder) else self.require(name).location

    def private(self, name: TableName) -> Location:
        """Our own folder in the table's, which Delta readers and VACUUM pass over."""
        return self._writable(name).location / PRIVATE_FOLDER

    def commit(self, name: TableName, base: Snapshot | None, transaction: Transaction) -> Snapshot:
        """Commit directly after `base` (None: create the table), or raise `CommitConflict`."""
        self._require_apart(name)
        require_owner(base, target := self.settings.target)
        builds = base is None or transaction.replaces_table or transaction.transactions
        if target and builds and not (base and owner_of(base)):
            apps = {**transaction.transactions, **owned_by(target, base)}
            transaction = replace(transaction, transactions=apps)
        return self._writable(name).commit(base, transaction)

    def drop(self, name: TableName, purge: bool = False) -> None:
        """Set the table aside for a week, or with `purge` delete it now."""
        with suppress(DamagedLog, UnsupportedFeature):
            self.require_own(name)
        if purge:
            self._writable(name).delete()
        else:
            self._set_aside(name)
        self.delete_expired()

    def dropped(self) -> list[DroppedTable]:
        return dropped.dropped_tables(warehouse_location(self.settings))

    def delete_expired(self) -> None:
        """Delete the tables that were dropped over a week ago."""
        dropped.delete_expired(warehouse_location(self.settings))

    def undrop(self, table: DroppedTable) -> None:
        table.location.move_tree(self._vacant(table.name))

    def rename(self, name: TableName, new_name: TableName) -> None:
        self.require_own(name)
        self._writable(name).move(self._vacant(new_name))

    def names(self) -> list[TableName]:
        """The tables in the warehouse's folder, and those that the settings place elsewhere."""
        root = warehouse_location(self.settings)
        found = {
            TableName(catalog, schema, table)
            for catalog in root.folders()
            for schema in (root / catalog).folders()
            for table in (root / catalog / schema).folders()
            if not (catalog.startswith(".") or table.startswith("."))
            and any((root / catalog / schema / table / LOG_FOLDER).entries())
        }
        if self.settings.deferred:
            here = {there: name for name, there in self.settings.deferred_names.items()}
            found.update(here.get(n, n) for n in Warehouse.of(self.settings.deferred).names())
        return sorted(found.union(map(TableName.parse, self.settings.tables)))

    def _set_aside(self, name: TableName) -> None:
        self._writable(name).move(dropped.place_for(warehouse_location(self.settings), name))

    def _vacant(self, name: TableName) -> Location:
        """The folder for a table that is to be moved in. What a failed write left is set aside."""
        self._require_apart(name)
        if self.exists(name):
            raise DefinitionError(f"The table {name} exists already.\nRename it or drop it first.")
        folder = self._writable(name).location
        if any(folder.entries()) or folder.folders():
            self._set_aside(name)
        return folder

    def _table(self, name: TableName) -> "DeltaFolder | IcebergTable":
        return self._tables.get(name) or self._tables.setdefault(
            name, self._open(name, self.settings, name)
        )

    def _deferred_tables(self, name: TableName) -> "list[DeltaFolder | IcebergTable]":
        if name not in self._deferred:
            settings, there, tables = self.settings, name, []
            while settings.deferred:
                there, settings = settings.deferred_names.get(there, there), settings.deferred
                tables.append(self._open(name, settings, there))
            self._deferred[name] = tables
        return self._deferred[name]

    def _require_apart(self, name: TableName) -> None:
        """A path, or an entry of `tables`, may lead to the tables of a target deferred to."""
        if self.settings.deferred:
            self.deferred_folders.require_outside(self._writable(name).location, str(name))

    @staticmethod
    def _open(
        name: TableName, settings: Settings, there: TableName
    ) -> "DeltaFolder | IcebergTable":
        """The table that `settings` call `there`, under the name `name`."""
        address = settings.tables.get(str(there), "")
        if address.startswith(ICEBERG_SCHEME):
            if find_spec("pyiceberg") is None:
                raise DefinitionError(
                    f"{name} is an Iceberg table, and PyIceberg is not installed.\n"
                    'Run: pip install "freshness-assets[iceberg]"'
                )
            from freshness_assets.tables.iceberg.table import IcebergTable

            return IcebergTable(name, address.removeprefix(ICEBERG_SCHEME))
        return DeltaFolder(name, table_location(settings, there))

    def _writable(self, name: TableName) -> DeltaFolder:
        table = self._table(name)
        if not isinstance(table, DeltaFolder):
            raise UnsupportedFeature(f"{name} is an Iceberg table, which is read-only here.")
        return table


def _places(settings: Settings) -> tuple[object, ...]:
    mappings = (settings.tables, settings.locations, settings.deferred_names)
    folders = (settings.root, settings.warehouse, settings.volumes, settings.scratch)
    return settings.target, *folders, *(tuple(mapping.items()) for mapping in mappings)


def _start_afresh() -> None:
    """A forked child may have inherited a lock that another thread held."""
    global _opening
    _opening = Lock()
    for warehouse in _warehouses.values():
        warehouse._tables.clear()
        warehouse._deferred.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
