"""The metadata that a table has after a transaction."""

import json
import time
import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import field_metadata, protocol
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.metadata import TableMetadata
from freshness_assets.tables.delta.schema import plain_layout, read_layout, schema_document
from freshness_assets.tables.snapshot import PhysicalLayout, parts_of
from freshness_assets.tables.transaction import Transaction


def layout_after(base: DeltaSnapshot | None, transaction: Transaction) -> PhysicalLayout:
    """The layout in which to write the files of a transaction that changes the schema."""
    metadata = metadata_after(base, transaction)
    mode = protocol.mapping_mode(metadata.properties)
    return read_layout(metadata.schema_document(), metadata.partition_columns, mode)


def metadata_after(base: DeltaSnapshot | None, transaction: Transaction) -> TableMetadata:
    old = base.metadata if base else TableMetadata(str(uuid.uuid4()), time.time_ns() // 1_000_000)
    new = old
    if isinstance(transaction.restores, DeltaSnapshot):
        new = replace(
            transaction.restores.metadata, id=old.id, created_time=old.created_time, name=old.name
        )
    if transaction.properties is not None:
        named = {protocol.canonical(name): v for name, v in transaction.properties.items()}
        new = replace(new, properties=named)
    if transaction.marked:
        new = replace(new, properties={**new.properties, protocol.DELETION_VECTORS: "true"})
    if transaction.comment is not None:
        new = replace(new, comment=transaction.comment or None)
    if transaction.partition_columns is not None:
        new = replace(new, partition_columns=tuple(transaction.partition_columns))
    if new == old and transaction.schema is None and not transaction.field_metadata:
        return old
    document = new.schema_document()
    if transaction.restores:
        field_metadata.keep_high_water_marks(document, old.schema_document())
    if transaction.schema is not None:
        _refuse_void_items(c for c in transaction.schema if not base or c not in base.schema)
        layout = plain_layout(transaction.schema, new.partition_columns)
        new = replace(new, partition_columns=layout.partition_columns)
        document = schema_document(transaction.schema)
        if not transaction.replaces_table:
            field_metadata.inherit(document, old.schema_document(), transaction.renamed)
    for member in document["fields"]:
        for key, value in transaction.field_metadata.get(member["name"], {}).items():
            if key != "comment":
                member["metadata"][key] = value
            if value is None:
                member["metadata"].pop(key, None)
    new = _with_mapping(old, new, document, transaction)
    if document != new.schema_document():
        new = replace(new, schema_json=json.dumps(document, separators=(",", ":")))
    return new


def _refuse_void_items(columns: Iterable[t.Field]) -> None:
    """Unlike a VOID field, these cannot be left out of the files, where they stop other readers."""
    for column in columns:
        for kind in t.nested_types(column.type):
            items = () if isinstance(kind, t.StructType) else parts_of(kind)
            if any(item.type == t.VOID for item in items):
                raise DefinitionError(
                    f'A Delta table cannot store "{column.name}", of type {column.type}.\n'
                    "Give it a type, as in CAST(array() AS ARRAY<STRING>)."
                )


def _with_mapping(
    old: TableMetadata, new: TableMetadata, document: Any, transaction: Transaction
) -> TableMetadata:
    """Number the new fields of a table that maps its columns. No id is ever used twice."""
    before, mode = protocol.mapping_mode(old.properties), protocol.mapping_mode(new.properties)
    afresh = transaction.replaces_table or transaction.restores
    if not afresh and before != mode and (before, mode) != ("none", "name"):
        raise DefinitionError(
            f"{protocol.MAPPING_MODE} cannot change from {before} to {mode}.\n"
            "Write the table again, with CREATE OR REPLACE TABLE … AS SELECT."
        )
    last_id = int(protocol.setting(old.properties, protocol.LAST_COLUMN_ID) or 0)
    if mode != "none":
        last_id = max(last_id, int(protocol.setting(new.properties, protocol.LAST_COLUMN_ID) or 0))
        last_id = field_metadata.map_columns(
            document, last_id, old.id if before != "none" else None
        )
    if not last_id:
        return new
    return replace(new, properties={**new.properties, protocol.LAST_COLUMN_ID: str(last_id)})
