"""An Iceberg table behind the interface of snapshots and commits.

A version is a snapshot's sequence number, or in format 1, which has none, its time. Versions of a
table rise but may skip numbers, and a rollback takes the table to a lower one.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from threading import Lock

from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.table import Table
from pyiceberg.table import snapshots as iceberg
from pyiceberg.utils.config import Config

from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.storage.location import StorageError
from freshness_assets.storage.paths import locate
from freshness_assets.tables.errors import HistoryLost, MissingFile, UnsupportedFeature
from freshness_assets.tables.iceberg.manifests import Manifests
from freshness_assets.tables.iceberg.schema import layout_of
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot

_EMPTY = 0


@dataclass(frozen=True, eq=False, repr=False)
class IcebergSnapshot(Snapshot):
    """Every version is read in the table's present schema, which field ids make safe."""

    lineage: Mapping[int, iceberg.Snapshot]
    """This version and those of its ancestors that have not expired, newest first."""
    manifests: Manifests
    _commits: dict[int, Commit] = field(default_factory=dict)

    @cached_property
    def live_files(self) -> Mapping[DataFile, DataFile]:
        return self._files_at(self.version)

    def at(self, version: int) -> Snapshot:
        self._check_ancestor(version)
        lineage = {v: snapshot for v, snapshot in self.lineage.items() if v <= version}
        timestamp = _time(lineage[version].timestamp_ms) if lineage else self.timestamp
        return replace(self, version=version, timestamp=timestamp, lineage=lineage)

    def commits_after(self, version: int) -> tuple[Commit, ...]:
        self._check_ancestor(max(version, _EMPTY))
        versions = [max(version, _EMPTY), *sorted(v for v in self.lineage if v > version)]
        return tuple(self._commit(*pair) for pair in pairwise(versions))

    def history(self) -> Iterator[Commit]:
        for version, parent in pairwise([*self.lineage, _EMPTY]):
            yield self._commit(parent, version)

    def _check_ancestor(self, version: int) -> None:
        if version != _EMPTY and version not in self.lineage:
            raise HistoryLost(
                f"The history of {self.name} from version {version} is lost: that snapshot has "
                "expired or was rolled back."
            )

    def _commit(self, parent: int, version: int) -> Commit:
        if version not in self._commits:
            snapshot = self.lineage[version]
            before, after = self._files_at(parent), self._files_at(version)
            come = tuple(file for file in after if file not in before)
            gone = tuple(file for file in before if file not in after)
            operation = snapshot.summary.operation.value if snapshot.summary else "unknown"
            commit = Commit(version, parent, _time(snapshot.timestamp_ms), operation.upper())
            follows = parent in self.lineage and (
                self.lineage[parent].snapshot_id == snapshot.parent_snapshot_id
            )
            if operation == "replace" and follows:
                self._commits[version] = replace(commit, moved_in=come, moved_out=gone)
            else:
                self._commits[version] = replace(commit, added=come, removed=gone)
        return self._commits[version]

    def _files_at(self, version: int) -> Mapping[DataFile, DataFile]:
        if version == _EMPTY:
            return {}
        with _explained(self.name):
            return self.manifests.live_files(self.lineage[version].manifest_list)


class IcebergTable:
    """`address` is `catalog/namespace.table`."""

    def __init__(self, name: TableName, address: str) -> None:
        self.name = name
        self._catalog_name, _, self._identifier = address.partition("/")
        if not self._catalog_name or "." not in self._identifier or "@" in address:
            raise DefinitionError(
                f"The Iceberg address of {name} is not in the right form.\n"
                "Write iceberg://catalog/namespace.table in freshness.yml."
            )
        self._lock = Lock()
        self._head: tuple[str, IcebergSnapshot] | None = None

    def latest(self) -> Snapshot | None:
        with self._lock, _explained(self.name):
            try:
                table = self._catalog.load_table(self._identifier)
            except (NoSuchTableError, NoSuchNamespaceError):
                return None
            if self._head is None or self._head[0] != table.metadata_location:
                self._head = table.metadata_location, self._describe(table)
            return self._head[1]

    @cached_property
    def _catalog(self) -> Catalog:
        properties = Config().get_catalog_config(self._catalog_name)
        if not properties:
            raise DefinitionError(
                f'{self.name} is in the Iceberg catalog "{self._catalog_name}", which is not '
                "configured.\nDescribe it in ~/.pyiceberg.yaml, or set "
                f"PYICEBERG_CATALOG__{self._catalog_name.upper()}__URI."
            )
        return load_catalog(self._catalog_name, **{k: str(v) for k, v in properties.items()})

    def _describe(self, table: Table) -> IcebergSnapshot:
        metadata = table.metadata
        by_id = {snapshot.snapshot_id: snapshot for snapshot in metadata.snapshots}
        lineage: dict[int, iceberg.Snapshot] = {}
        snapshot = current = table.current_snapshot()
        while snapshot:
            version = snapshot.sequence_number or snapshot.timestamp_ms
            # An ancestor whose version is no lower is left out, and so joins the next commit.
            if not lineage or version < next(reversed(lineage)):
                lineage[version] = snapshot
            snapshot = by_id.get(snapshot.parent_snapshot_id or -1)
        layout, table_id = layout_of(metadata), str(metadata.table_uuid)
        known = self._head[1] if self._head else None
        same = known and (known.id, known.layout) == (table_id, layout)
        return IcebergSnapshot(
            self.name,
            locate(table.location()),
            table_id,
            next(iter(lineage), _EMPTY),
            _time(current.timestamp_ms if current else metadata.last_updated_ms),
            layout,
            {},
            metadata.properties.get("comment"),
            {},
            lineage,
            known.manifests.following(table) if known and same else Manifests(table),
        )


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


@contextmanager
def _explained(name: TableName) -> Iterator[None]:
    """A catalog's own words are left out, as they can quote its password."""
    try:
        yield
    except UnsupportedFeature as error:
        raise UnsupportedFeature(f"{name} {error.problem.message}") from None
    except FreshnessError:
        raise
    except FileNotFoundError:
        raise MissingFile(f"A metadata file of the Iceberg table {name} is missing.") from None
    except Exception as error:
        raise StorageError(
            f"Cannot read the Iceberg table {name}: {type(error).__name__}.\n"
            "Check its catalog's settings and credentials."
        ) from None
