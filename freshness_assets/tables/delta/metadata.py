"""A Delta table's definition, as its metaData action holds it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from freshness_assets.tables.delta.actions import Action


@dataclass(frozen=True)
class TableMetadata:
    id: str
    created_time: int | None
    schema_json: str = '{"type":"struct","fields":[]}'
    partition_columns: tuple[str, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    comment: str | None = None
    name: str | None = None

    @classmethod
    def of(cls, action: Action) -> "TableMetadata":
        """From JSON or from a checkpoint."""
        return cls(
            action["id"],
            action.get("createdTime"),
            action["schemaString"],
            tuple(action.get("partitionColumns") or ()),
            dict(action.get("configuration") or ()),
            action.get("description"),
            action.get("name"),
        )

    def action(self) -> Action:
        action = {
            "id": self.id,
            "name": self.name,
            "description": self.comment,
            "format": {"provider": "parquet", "options": {}},
            "schemaString": self.schema_json,
            "partitionColumns": self.partition_columns,
            "configuration": self.properties,
            "createdTime": self.created_time,
        }
        return {key: value for key, value in action.items() if value is not None}

    def schema_document(self) -> dict[str, Any]:
        """A copy, which the caller may change."""
        return json.loads(self.schema_json)
