"""Which of Delta's table features we read and write, and which a table needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta.actions import Action
from freshness_assets.tables.delta.field_metadata import IDENTITY_STEP
from freshness_assets.tables.errors import UnsupportedFeature

APPEND_ONLY = "delta.appendOnly"
CHANGE_FEED = "delta.enableChangeDataFeed"
DELETION_VECTORS = "delta.enableDeletionVectors"
CONSTRAINT_PREFIX = "delta.constraints."
GENERATION = "delta.generationExpression"
DEFAULT = "CURRENT_DEFAULT"
INVARIANT = "delta.invariants"
MAPPING_MODE = "delta.columnMapping.mode"
LAST_COLUMN_ID = "delta.columnMapping.maxColumnId"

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
        APPEND_ONLY,
        DELETION_VECTORS,
        "delta.checkpointInterval",
        "delta.deletedFileRetentionDuration",
        "delta.logRetentionDuration",
    )
}


def canonical(name: str) -> str:
    """A property's name in the letter case that other engines look for."""
    return (
        MAPPING_MODE if name.lower() == MAPPING_MODE.lower() else _HONOURED.get(name.lower(), name)
    )


def is_honoured(name: str) -> bool:
    """Whether a table property is the user's own, or one of Delta's that we act on."""
    return not name.lower().startswith("delta.") or name.lower() in _HONOURED


def setting(properties: Mapping[str, str], name: str) -> str:
    """A property's value in lower case, or "". Delta ignores the case of its own names."""
    wanted = name.lower()
    return next((str(v).lower() for k, v in properties.items() if k.lower() == wanted), "")


def is_on(properties: Mapping[str, str], name: str) -> bool:
    return setting(properties, name) == "true"


def mapping_mode(properties: Mapping[str, str]) -> str:
    return setting(properties, MAPPING_MODE) or "none"


def marks_deletes(properties: Mapping[str, str], default: bool) -> bool:
    """Whether a table gets deletion vectors. `default` is for one whose properties do not say."""
    return {"true": True, "false": False}.get(setting(properties, DELETION_VECTORS), default)


def check_properties(properties: Mapping[str, str], before: Mapping[str, str]) -> None:
    """Refuse a newly set property of Delta's that would promise what we do not do."""
    for name, value in properties.items():
        if before.get(name) == value or name.startswith(CONSTRAINT_PREFIX):
            continue
        if name == MAPPING_MODE and value.lower() not in ("none", "name", "id"):
            raise DefinitionError(f'The table property {name} is none, name or id, not "{value}".')
        if not is_honoured(name) and name not in (MAPPING_MODE, LAST_COLUMN_ID):
            raise DefinitionError(f"The table property {name} is not supported.\nRemove it.")
        flag = canonical(name) in (CHANGE_FEED, APPEND_ONLY, DELETION_VECTORS)
        if flag and value.lower() not in ("true", "false"):
            raise DefinitionError(f'The table property {name} is true or false, not "{value}".')


def features_used(schema: t.Schema, properties: Mapping[str, str], keys: set[str]) -> set[str]:
    """The table features that a definition needs. `keys` are those of its field metadata."""
    types = set(t.nested_types(t.StructType(schema)))
    uses = {
        "timestampNtz": t.TIMESTAMP_NTZ in types,
        "variantType": t.VARIANT in types,
        "changeDataFeed": is_on(properties, CHANGE_FEED),
        "deletionVectors": is_on(properties, DELETION_VECTORS),
        "appendOnly": is_on(properties, APPEND_ONLY),
        "invariants": INVARIANT in keys or any(not column.nullable for column in schema),
        "columnMapping": mapping_mode(properties) != "none",
        "identityColumns": IDENTITY_STEP in keys,
        "generatedColumns": GENERATION in keys,
        "allowColumnDefaults": DEFAULT in keys,
        "checkConstraints": any(name.startswith(CONSTRAINT_PREFIX) for name in properties),
    }
    return {feature for feature, used in uses.items() if used}


@dataclass(frozen=True)
class DeltaProtocol:
    """`features` are all that writers must support, whether listed or implied by the versions."""

    reader_version: int = 1
    writer_version: int = 2
    reader_features: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset({"appendOnly", "invariants"})

    @classmethod
    def of(cls, action: Action) -> "DeltaProtocol":
        reader, writer = action["minReaderVersion"], action["minWriterVersion"]
        readers = ["columnMapping"] if reader == 2 else action.get("readerFeatures")
        implied = [name for name, since in _LEGACY_WRITERS.items() if since <= writer]
        writers = action.get("writerFeatures") if writer >= 7 else implied
        return cls(reader, writer, frozenset(readers or ()), frozenset(writers or ()))

    def action(self) -> Action:
        readers, writers = sorted(self.reader_features), sorted(self.features)
        return {
            "minReaderVersion": self.reader_version,
            "minWriterVersion": self.writer_version,
            **({"readerFeatures": readers} if self.reader_version >= 3 else {}),
            **({"writerFeatures": writers} if self.writer_version >= 7 else {}),
        }

    def check_readable(self) -> None:
        if self.reader_version > 3:
            raise UnsupportedFeature(
                f"needs Delta reader version {self.reader_version}, and we read up to 3."
            )
        if unknown := ", ".join(sorted(self.reader_features - READABLE)):
            raise UnsupportedFeature(
                f"uses the Delta reader feature {unknown}, which is not supported.\n"
                "Drop the feature with the engine that writes the table, or read a copy without it."
            )

    def check_writable(self, table: object) -> None:
        if self.writer_version > 7:
            raise UnsupportedFeature(
                f"{table} needs Delta writer version {self.writer_version}; we write up to 7."
            )
        if unknown := ", ".join(sorted(self.features - _WRITABLE)):
            raise UnsupportedFeature(
                f"{table} uses the Delta writer feature {unknown}, so it is read-only here.\n"
                "Change it with the engine that made it."
            )

    def supporting(self, used: set[str]) -> "DeltaProtocol":
        """The lowest protocol, no lower than this one, that has the features."""
        # A writer version of 5 or 6 implies column mapping only where readers must support it too.
        present = (self.features - READABLE) | self.reader_features
        missing = {name for name in used if present.isdisjoint((name, f"{name}-preview"))}
        if not missing:
            return self
        readers = self.reader_features | (missing & READABLE)
        reader = max(self.reader_version, 3 if readers - {"columnMapping"} else 2 if readers else 1)
        if self.writer_version < 7 and missing <= _LEGACY_WRITERS.keys():
            writer = max(self.writer_version, *(_LEGACY_WRITERS[name] for name in missing))
            return self.of(replace(self, reader_version=reader, writer_version=writer).action())
        return DeltaProtocol(reader, 7, readers, present | missing)
