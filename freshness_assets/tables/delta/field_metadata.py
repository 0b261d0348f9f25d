"""Carries what a Delta schema says about each field, at any depth, through a change of schema."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any

COLUMN_ID = "delta.columnMapping.id"
PHYSICAL_NAME = "delta.columnMapping.physicalName"
HIGH_WATER_MARK = "delta.identity.highWaterMark"
DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"
IDENTITY_STEP = "delta.identity.step"

FieldPath = tuple[str, ...]
"""A column's name, then those of the fields in it. Collections have an element, key or value."""

_PARTS = {"element": "elementType", "key": "keyType", "value": "valueType"}
_NULL_FLAGS = {"element": "containsNull", "value": "valueContainsNull"}
_ABOUT_THE_TYPE = (DECLARED_TYPE, "__COLLATIONS")


def parts(document: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    """Every field of a type's JSON, outermost first. A collection's parts get stand-ins."""
    if not isinstance(document, dict):
        return
    members = document.get("fields") or [
        {"part": name, "type": document[key], "nullable": document.get(_NULL_FLAGS.get(name), True)}
        for name, key in _PARTS.items()
        if key in document
    ]
    for member in members:
        inner = (*path, member.get("part") or member["name"])
        yield inner, member
        yield from parts(member["type"], inner)


def fields(document: Any) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    """The metadata of every column and struct field, to read or to change in place."""
    for path, member in parts(document):
        if "name" in member:
            member["metadata"] = member.get("metadata") or {}
            yield path, member["metadata"]


def inherit(new: Any, old: Any, renamed: Mapping[FieldPath, str], path: FieldPath = ()) -> None:
    """Give the fields of `new` the metadata, and nested ones the nullability, that they had."""
    if not (isinstance(new, dict) and isinstance(old, dict) and new["type"] == old["type"]):
        return
    new.update({flag: old[flag] for flag in _NULL_FLAGS.values() if flag in old})
    for name, key in _PARTS.items():
        if key in new:
            inherit(new[key], old[key], renamed, (*path, name))
    earlier = {member["name"]: member for member in old.get("fields", ())}
    for member in new.get("fields", ()):
        inner = (*path, member["name"])
        if before := earlier.get(renamed.get(inner, member["name"])):
            retyped = isinstance(member["type"], str) and member["type"] != before["type"]
            lost = ("comment", *(_ABOUT_THE_TYPE if retyped else ()))
            kept = {k: v for k, v in (before.get("metadata") or {}).items() if k not in lost}
            if not path and str(kept.get(DECLARED_TYPE)).startswith("char"):
                del kept[DECLARED_TYPE]  # Whether a column is a CHAR(n) is the new schema's to say.
            member["metadata"] = kept | member["metadata"]
            if path:
                member["nullable"] = before.get("nullable", True)
            inherit(member["type"], before["type"], renamed, inner)


def map_columns(document: Any, last_id: int, table_id: str | None) -> int:
    """Give an id and a physical name to each field that has none, and return the last id.

    Without `table_id`, fields keep the names that they have in the files so far. With it they get
    new ones, which do not vary between calls, so that files can be written ahead of the commit.
    """
    last_id = max([last_id, *(noted.get(COLUMN_ID, 0) for _, noted in fields(document))])
    for path, noted in fields(document):
        if COLUMN_ID not in noted:
            last_id += 1
            unique = uuid.uuid5(uuid.NAMESPACE_OID, f"{table_id}/{last_id}")
            noted |= {COLUMN_ID: last_id, PHYSICAL_NAME: f"col-{unique}" if table_id else path[-1]}
    return last_id


def keep_high_water_marks(restored: Any, latest: Any) -> None:
    """An identity column that goes back in time must not give out its numbers again."""
    now = [(path, noted) for path, noted in fields(latest) if HIGH_WATER_MARK in noted]
    names = dict(fields(restored))
    for path, noted in fields(restored):
        # A column that has another name now may be this one, renamed.
        marks = [
            later[HIGH_WATER_MARK]
            for name, later in now
            if name == path
            or (name not in names and later[IDENTITY_STEP] == noted.get(IDENTITY_STEP))
            or later.get(COLUMN_ID, name) == noted.get(COLUMN_ID, path)
        ]
        if IDENTITY_STEP in noted and marks:
            furthest = max if noted[IDENTITY_STEP] > 0 else min
            noted[HIGH_WATER_MARK] = furthest(*marks, noted.get(HIGH_WATER_MARK, marks[0]))
