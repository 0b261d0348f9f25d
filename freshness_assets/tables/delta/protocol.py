"""Which of Delta's table features we read and write, and which a table needs."""

from collections.abc import Mapping
from typing import Any

from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.errors import UnsupportedFeature

Protocol = Mapping[str, Any]

BASELINE: Protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
CHANGE_FEED = "delta.enableChangeDataFeed"
CONSTRAINT_PREFIX = "delta.constraints."
GENERATION = "delta.generationExpression"
DEFAULT = "CURRENT_DEFAULT"

READABLE = frozenset(
    {
        "columnMapping",
        "deletionVectors",
        "timestampNtz",
        "typeWidening",
        "typeWidening-preview",
        "v2Checkpoint",
        "vacuumProtocolCheck",
        "variantShredding",
        "variantShredding-preview",
        "variantType",
        "variantType-preview",
    }
)
_WRITABLE = READABLE | {
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "clustering",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "inCommitTimestamp",
    "invariants",
}
# The writer version that brought each feature, before protocols listed them by name.
_LEGACY_WRITERS = {
    "appendOnly": 2,
    "invariants": 2,
    "checkConstraints": 3,
    "changeDataFeed": 4,
    "generatedColumns": 4,
    "columnMapping": 5,
    "identityColumns": 6,
}
_HONOURED = {
    name.lower(): name
    for name in (
        CHANGE_FEED,
        "delta.appendOnly",
        "delta.checkpointInterval",
        "delta.deletedFileRetentionDuration",
        "delta.logRetentionDuration",
    )
}


def canonical(name: str) -> str:
    """A property's name in the letter case that other engines look for."""
    return _HONOURED.get(name.lower(), name)


def is_honoured(name: str) -> bool:
    """Whether a table property is the user's own, or one of Delta's that we act on."""
    return not name.lower().startswith("delta.") or name.lower() in _HONOURED


def setting(properties: Mapping[str, str], name: str) -> str:
    """A property's value in lower case, or "". Delta ignores the case of its own names."""
    wanted = name.lower()
    return next((str(v).lower() for k, v in properties.items() if k.lower() == wanted), "")


def is_on(properties: Mapping[str, str], name: str) -> bool:
    return setting(properties, name) == "true"


def reader_features(protocol: Protocol) -> set[str]:
    if protocol["minReaderVersion"] == 2:
        return {"columnMapping"}
    return set(protocol.get("readerFeatures") or ())


def writer_features(protocol: Protocol) -> set[str]:
    version = protocol["minWriterVersion"]
    if version >= 7:
        return set(protocol.get("writerFeatures") or ())
    return {feature for feature, since in _LEGACY_WRITERS.items() if since <= version}


def check_readable(protocol: Protocol) -> None:
    if protocol["minReaderVersion"] > 3:
        raise UnsupportedFeature(
            f"needs Delta reader version {protocol['minReaderVersion']}, and we read up to 3."
        )
    if unknown := sorted(reader_features(protocol) - READABLE):
        raise UnsupportedFeature(
            f"uses the Delta reader feature {', '.join(unknown)}, which is not supported.\n"
            "Drop the feature with the engine that writes the table, or read a copy without it."
        )


def check_writable(protocol: Protocol, table: object) -> None:
    version = protocol["minWriterVersion"]
    if version > 7:
        raise UnsupportedFeature(f"{table} needs Delta writer version {version}; we write up to 7.")
    if unknown := sorted(writer_features(protocol) - _WRITABLE):
        raise UnsupportedFeature(
            f"{table} uses the Delta writer feature {', '.join(unknown)}, so it is read-only here."
            "\nChange it with the engine that made it."
        )


def check_properties(properties: Mapping[str, str], before: Mapping[str, str]) -> None:
    """Refuse a newly set property of Delta's that would promise what we do not do."""
    for name, value in properties.items():
        if before.get(name) == value or name.startswith(CONSTRAINT_PREFIX):
            continue
        if not is_honoured(name):
            raise DefinitionError(f"The table property {name} is not supported.\nRemove it.")
        flag = name.lower() in (CHANGE_FEED.lower(), "delta.appendonly")
        if flag and value.lower() not in ("true", "false"):
            raise DefinitionError(f'The table property {name} is true or false, not "{value}".')


def upgraded(
    protocol: Protocol, schema: t.Schema, properties: Mapping[str, str], notes: set[str]
) -> Protocol:
    """The lowest protocol, no lower than `protocol`, for a schema and its columns' notes."""
    columns = t.StructType(schema)
    uses = {
        "timestampNtz": t.TIMESTAMP_NTZ in t.nested_types(columns),
        "variantType": t.VARIANT in t.nested_types(columns),
        "changeDataFeed": is_on(properties, CHANGE_FEED),
        "appendOnly": is_on(properties, "delta.appendOnly"),
        "invariants": any(not column.nullable for column in schema),
        "generatedColumns": GENERATION in notes,
        "allowColumnDefaults": DEFAULT in notes,
        "checkConstraints": any(name.startswith(CONSTRAINT_PREFIX) for name in properties),
    }
    present = writer_features(protocol)
    missing = {
        feature
        for feature, used in uses.items()
        if used and present.isdisjoint((feature, f"{feature}-preview"))
    }
    if not missing:
        return protocol
    if protocol["minWriterVersion"] < 7 and missing <= _LEGACY_WRITERS.keys():
        return {**protocol, "minWriterVersion": max(_LEGACY_WRITERS[name] for name in missing)}
    result = {**protocol, "minWriterVersion": 7, "writerFeatures": sorted(present | missing)}
    if missing & READABLE:
        readers = sorted(reader_features(protocol) | (missing & READABLE))
        result |= {"minReaderVersion": 3, "readerFeatures": readers}
    return result
