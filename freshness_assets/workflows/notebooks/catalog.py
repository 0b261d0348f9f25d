"""A task's `spark.catalog`, whose answers come from the project's SHOW statements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyspark.sql.catalog import CatalogMetadata, Column, Database, Table

from freshness_assets.commands.context import TEMPORARY
from freshness_assets.compiler.parsing.literals import quote_name, quote_string
from freshness_assets.dataframes.client import SessionCatalog
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import SourceLocation
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.notebooks.spark_errors import as_spark_raises

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.frame_session import TaskFrames

_ORIGIN = SourceLocation("spark.catalog")


class TaskCatalog(SessionCatalog):
    _session: TaskFrames

    def listCatalogs(self, pattern: str = "*") -> list[CatalogMetadata]:
        return [CatalogMetadata(name, None) for (name,) in self._shown("CATALOGS", pattern)]

    def listDatabases(self, pattern: str = "*") -> list[Database]:
        names = self._shown("SCHEMAS", pattern)
        return [Database(name, self.currentCatalog(), None, "") for (name,) in names]

    def databaseExists(self, dbName: str) -> bool:
        *catalog, schema = (part.lower() for part in name_parts(dbName, _ORIGIN))
        place = quote_name(catalog[0] if catalog else self.currentCatalog())
        return (schema,) in self._shown(f"SCHEMAS IN {place}", "*")

    def listTables(self, dbName: str | None = None, pattern: str = "*") -> list[Table]:
        parts = name_parts(dbName, _ORIGIN) if dbName else ()
        place = self._session.names.complete((*parts, "_"), _ORIGIN)
        within = f"{quote_name(place.catalog)}.{quote_name(place.schema)}"
        shown = self._shown(f"TABLES IN {within}", pattern)
        stored = [name for _, name, is_temporary in shown if not is_temporary]
        temporary = {name for _, name, is_temporary in shown if is_temporary}
        if pattern == "*":
            temporary |= self._session.views.keys()
        return [
            *(self._table(TableName(place.catalog, place.schema, name)) for name in stored),
            *(Table(name, None, [], None, "TEMPORARY", True) for name in sorted(temporary)),
        ]

    def listColumns(self, tableName: str, dbName: str | None = None) -> list[Column]:
        name = f"{dbName}.{tableName}" if dbName else tableName
        table = Warehouse.of(self._session.project_spark.task_sql.graph.settings).latest(
            self._session.names.name(name_parts(name, _ORIGIN), _ORIGIN)
        )
        partitions = table.partition_columns if table else ()
        comments = {column.name: column.comment for column in table.schema} if table else {}
        return [
            Column(
                *(field.name, comments.get(field.name), field.dataType.simpleString()),
                *(field.nullable, field.name in partitions, False, False),
            )
            for field in self._session.table(name).schema
        ]

    def dropTempView(self, viewName: str) -> bool:
        of_sql = self._session.names.views.pop(TableName(*TEMPORARY, viewName.lower()), None)
        return super().dropTempView(viewName) or of_sql is not None

    def isCached(self, tableName: str) -> bool:
        return False

    def clearCache(self, *_: Any, **__: Any) -> None:
        """Each read is of the latest version, so nothing is ever cached."""

    cacheTable = uncacheTable = refreshTable = refreshByPath = clearCache

    def _table(self, name: TableName) -> Table:
        dataset = self._session.project_spark.task_sql.executor.graph.datasets.get(name)
        kind = dataset.kind.upper() if dataset else "MANAGED"
        return Table(name.table, name.catalog, [name.schema], None, kind, False)

    def _shown(self, what: str, pattern: str) -> list[tuple[Any, ...]]:
        sql = self._session.project_spark.task_sql
        with as_spark_raises():
            rows = sql.result(f"SHOW {what} LIKE {quote_string(pattern)}", _ORIGIN).rows
        return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
