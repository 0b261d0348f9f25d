"""Finds and reads the golden files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_SUFFIX = ".sql.out"
_OTHER_MODES = ("nonansi", "udf", "udaf", "udtf", "timestampNTZ", "scripting")
"""Folders that repeat the others under another setting, or need a JVM or a script."""
_OTHER_SUBJECTS = (
    *("legacy", "old-behavior", "keywords", "identifiers-enabled", "^binary_"),
    *("explain", "describe", "^show", "^view-", "create_view", "change-column"),
    *("columnresolution", "current_database", "cte-command", "sql-on-files", "^transform"),
    *("session-variable", "execute-immediate"),
)
"""Files about old settings, plans and the catalog, and not about what queries give."""


@dataclass(frozen=True)
class RecordedStatement:
    """A statement, with the schema and the text that Spark gave for it."""

    sql: str
    schema: str
    spark: str
    is_postgres: bool

    @property
    def is_query(self) -> bool:
        return bool(re.match(r"(?i)select|with|values|from|table|\(|/\*", self.sql))

    @property
    def raises(self) -> bool:
        is_error = re.match(r"[\w.$]+(?:Exception|Error|Throwable)\b", self.spark)
        return self.schema == "struct<>" and bool(is_error)


def golden_files(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.rglob(f"*{_SUFFIX}")):
        name = path.relative_to(folder).as_posix().removesuffix(_SUFFIX)
        in_other_mode = name.startswith(tuple(f"{mode}/" for mode in _OTHER_MODES))
        if not in_other_mode and not any(re.search(word, name) for word in _OTHER_SUBJECTS):
            yield name, path


def read_statements(path: Path) -> Iterator[RecordedStatement]:
    _, *entries = path.read_bytes().decode(errors="replace").split("-- !query\n")
    for entry in entries:
        text, _, rest = entry.partition("\n-- !query schema\n")
        schema, _, output = rest.partition("\n-- !query output\n")
        without_comments = re.sub(r"\A(?:\s*--.*\n)*\s*", "", text)
        is_postgres = path.parent.name == "postgreSQL"
        yield RecordedStatement(without_comments, schema, output.rstrip(), is_postgres)
