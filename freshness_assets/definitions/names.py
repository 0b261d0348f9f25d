"""The names of tables."""

import re
from dataclasses import dataclass

from freshness_assets.problems import DefinitionError, SourceLocation

# Each part becomes a folder, so it may hold nothing that a file system or a URL treats specially.
_SAFE_PART = re.compile(r"[\w-]{1,255}")


@dataclass(frozen=True, order=True)
class TableName:
    """`catalog.schema.table` in lower case, or a Delta table named by its path."""

    catalog: str
    schema: str
    table: str

    @classmethod
    def resolve(
        cls,
        parts: tuple[str, ...],
        catalog: str,
        schema: str,
        origin: SourceLocation | None = None,
    ) -> "TableName":
        """Complete a name of one to three parts, refusing any that could leave the warehouse."""
        written = ".".join(parts)
        if not 1 <= len(parts) <= 3:
            raise DefinitionError(
                f'"{written}" is not a table name.\nWrite catalog.schema.table.', origin
            )
        full = (*(catalog, schema)[: 3 - len(parts)], *parts)
        for part in full:
            if not _SAFE_PART.fullmatch(part) or len(part.encode()) > 255:
                raise DefinitionError(
                    f'"{part}" in "{written}" cannot name a folder of the warehouse.\n'
                    "Use up to 255 letters, digits, underscores and hyphens.",
                    origin,
                )
        return cls(*(part.lower() for part in full))

    @classmethod
    def parse(
        cls,
        text: str,
        catalog: str = "main",
        schema: str = "default",
        origin: SourceLocation | None = None,
    ) -> "TableName":
        """Read a dotted name as it is typed on the command line or in YAML."""
        if text.startswith("delta.`") and text.endswith("`"):
            return cls.of_path(text[len("delta.`") : -1])
        parts = tuple(part.strip().strip("`") for part in text.split("."))
        return cls.resolve(parts, catalog, schema, origin)

    @classmethod
    def of_path(cls, path: str) -> "TableName":
        """The table that SQL calls delta.`path`."""
        return cls("delta", "", path)

    @property
    def path(self) -> str | None:
        return None if self.schema else self.table

    @property
    def parts(self) -> tuple[str, str, str]:
        return self.catalog, self.schema, self.table

    def __str__(self) -> str:
        return ".".join(self.parts) if self.schema else f"delta.`{self.table}`"
