"""The few things about a data file that only its own footer can tell."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from freshness_assets.duck.text import literal, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.tables.errors import reading_files
from freshness_assets.tables.snapshot import DataFile, Snapshot, StoredField


@dataclass(frozen=True)
class Footer:
    names: Mapping[int, str] = field(default_factory=dict)
    """By field id."""
    unnumbered: frozenset[str] = frozenset()
    zoneless: bool = False
    """Its timestamps are in UTC without saying so, as Spark's INT96 ones are."""
    marks_variants: bool = False
    """Its variants carry Parquet's annotation, and are not bare structs of two binaries."""
    shredded: bool = False

    def resolve(self, stored: StoredField) -> StoredField:
        """The field under the names that its ids have in this file."""
        if self.names and stored.id is not None:
            name = self.names.get(stored.id, f"#{stored.id}")
        else:
            name = next(
                (alias for alias in stored.aliases if alias in self.unnumbered), stored.name
            )
        return StoredField(name, stored.id, tuple(map(self.resolve, stored.children)))


def footers_of(
    connection: DuckConnection, snapshot: Snapshot, files: Sequence[DataFile]
) -> list[Footer]:
    """Each file's footer is read once in the life of the process."""
    if unread := [file for file in files if Footer not in file.derived]:
        paths = [snapshot.locate(file.path).for_duckdb(connection, file.size) for file in unread]
        query = sql(
            "SELECT column_id, name, field_id, duckdb_type FROM parquet_schema({})", literal(paths)
        )
        with reading_files():
            rows = connection.execute(query).fetchall()
        parts: dict[int, list[Any]] = defaultdict(list)
        index = -1
        for position, *part in rows:
            index += position == 0
            parts[index].append(part)
        for index, file in enumerate(unread):
            file.derived[Footer] = _footer(parts[index][1:])
    return [file.derived[Footer] for file in files]


def _footer(parts: Sequence[Any]) -> Footer:
    types = {kind for _, _, kind in parts}
    return Footer(
        {number: name for name, number, _ in parts if number is not None},
        frozenset(name for name, number, _ in parts if number is None),
        zoneless="TIMESTAMP WITH TIME ZONE" not in types,
        marks_variants="VARIANT" in types,
        shredded=any(name == "typed_value" for name, _, _ in parts),
    )
