"""The builders of `DeltaTable`, which write CREATE TABLE and OPTIMIZE."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

from freshness_assets.compiler.parsing.literals import (
    quote_name,
    quote_string,
    quote_table,
    type_text,
)
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError


@dataclass(frozen=True)
class DeltaOptimizeBuilder:
    _table: Any
    _where: str = ""

    def where(self, partitionFilter: str) -> DeltaOptimizeBuilder:
        return replace(self, _where=f"WHERE {partitionFilter}\n")

    def executeCompaction(self) -> Any:
        return self._table._run(f"OPTIMIZE {self._table._table} {self._where}")

    def executeZOrderBy(self, *cols: Any) -> Any:
        order = f"ZORDER BY ({_listed(cols)})"
        return self._table._run(f"OPTIMIZE {self._table._table} {self._where} {order}")


@dataclass
class DeltaTableBuilder:
    _tables: Any
    _spark: Any
    _verb: str
    _name: str = ""
    _path: str = ""
    _columns: list[str] = field(default_factory=list)
    _clauses: dict[str, str] = field(default_factory=dict)
    _properties: list[str] = field(default_factory=list)

    def tableName(self, identifier: str) -> Self:
        self._name = identifier
        return self

    def location(self, location: str) -> Self:
        self._path = location
        return self

    def comment(self, comment: str) -> Self:
        return self._with("COMMENT", quote_string(comment))

    def partitionedBy(self, *cols: Any) -> Self:
        return self._with("PARTITIONED BY", f"({_listed(cols)})")

    def clusterBy(self, *cols: Any) -> Self:
        return self._with("CLUSTER BY", f"({_listed(cols)})")

    def property(self, key: str, value: str) -> Self:
        self._properties.append(f"{quote_string(key)} = {quote_string(value)}")
        return self._with("TBLPROPERTIES", f"({', '.join(self._properties)})")

    def addColumn(
        self,
        colName: str,
        dataType: Any,
        nullable: bool = True,
        generatedAlwaysAs: str | None = None,
        comment: str | None = None,
    ) -> Self:

        from freshness_assets.dataframes.data_types import from_spark

        words = [
            quote_name(colName),
            dataType if isinstance(dataType, str) else type_text(from_spark(dataType)),
            "" if nullable else "NOT NULL",
            f"GENERATED ALWAYS AS ({generatedAlwaysAs})" if generatedAlwaysAs else "",
            f"COMMENT {quote_string(comment)}" if comment else "",
        ]
        self._columns.append(" ".join(words))
        return self

    def addColumns(self, cols: Any) -> Self:
        for each in cols:
            self.addColumn(
                each.name, each.dataType, each.nullable, None, each.metadata.get("comment")
            )
        return self

    def execute(self) -> Any:
        from pyspark.sql.connect.session import SparkSession

        if bool(self._name) == bool(self._path):
            raise DefinitionError(
                "A table takes either tableName or location.\n"
                "To keep a named table at a path, say so under `tables` in freshness.yml."
            )
        spark = self._spark or SparkSession.active()
        names = spark.frame_session.names
        name = TableName.of_path(self._path)
        if self._name:
            name = TableName.parse(self._name, names.catalog, names.schema)
        columns = f"({', '.join(self._columns)})" if self._columns else ""
        clauses = " ".join(map(" ".join, self._clauses.items()))
        spark.frame_session.sql(f"{self._verb} {quote_table(name)} {columns} {clauses}")
        return self._tables(spark, name)

    def _with(self, words: str, rest: str) -> Self:
        self._clauses[words] = rest
        return self


def _listed(columns: Any) -> str:
    """Names, given one by one or as one list."""
    is_list = len(columns) == 1 and not isinstance(columns[0], str)
    return ", ".join(map(quote_name, columns[0] if is_list else columns))
