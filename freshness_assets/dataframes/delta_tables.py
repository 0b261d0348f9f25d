"""`delta.tables.DeltaTable`. Each operation is the SQL statement of the same name.

Every task is given this module, so it imports PySpark only when it is used.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from freshness_assets.compiler.parsing.literals import quote_name, quote_string, quote_table
from freshness_assets.dataframes.delta_builders import DeltaOptimizeBuilder, DeltaTableBuilder
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

Values = Mapping[str, Any]
"""Text of SQL, or a Column, for each column that is named."""


_CONFLICTS = (
    *("ConcurrentAppend", "ConcurrentDeleteRead", "ConcurrentDeleteDelete", "ConcurrentWrite"),
    *("ConcurrentTransaction", "MetadataChanged", "ProtocolChanged", "DeltaConcurrentModification"),
)


def provide_delta_package() -> None:
    """Its exceptions are for code to name: a statement that loses a race runs again by itself."""
    conflicts = {f"{name}Exception": type(name, (Exception,), {}) for name in _CONFLICTS}
    modules = {
        "delta.tables": {"DeltaTable": DeltaTable, "DeltaMergeBuilder": DeltaMergeBuilder},
        "delta.exceptions": conflicts,
    }
    package = sys.modules["delta"] = ModuleType("delta")
    for name, members in modules.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(members)
        setattr(package, name.removeprefix("delta."), module)
    vars(package).update(
        DeltaTable=DeltaTable, configure_spark_with_delta_pip=lambda builder, *_, **__: builder
    )


@dataclass(frozen=True)
class DeltaTable:
    _spark: Any
    _name: TableName
    _alias: str | None = None

    @classmethod
    def forName(cls, sparkSession: Any, tableOrViewName: str) -> DeltaTable:
        names = sparkSession.frame_session.names
        name = TableName.parse(tableOrViewName.strip(), names.catalog, names.schema)
        return cls(sparkSession, name)._existing()

    @classmethod
    def forPath(cls, sparkSession: Any, path: str) -> DeltaTable:
        return cls(sparkSession, TableName.of_path(path))._existing()

    @classmethod
    def isDeltaTable(cls, sparkSession: Any, identifier: str) -> bool:
        return bool(sparkSession.frame_session.backend.exists(TableName.of_path(identifier)))

    @classmethod
    def create(cls, sparkSession: Any = None) -> DeltaTableBuilder:
        return DeltaTableBuilder(cls, sparkSession, "CREATE TABLE")

    @classmethod
    def createIfNotExists(cls, sparkSession: Any = None) -> DeltaTableBuilder:
        return DeltaTableBuilder(cls, sparkSession, "CREATE TABLE IF NOT EXISTS")

    @classmethod
    def createOrReplace(cls, sparkSession: Any = None) -> DeltaTableBuilder:
        return DeltaTableBuilder(cls, sparkSession, "CREATE OR REPLACE TABLE")

    @classmethod
    def replace(cls, sparkSession: Any = None) -> DeltaTableBuilder:
        return DeltaTableBuilder(cls, sparkSession, "REPLACE TABLE")

    def alias(self, aliasName: str) -> DeltaTable:
        return DeltaTable(self._spark, self._name, aliasName)

    def toDF(self) -> Any:
        reader, path = self._spark.read, self._name.path
        frame = reader.format("delta").load(path) if path else reader.table(self._table)
        return frame.alias(self._alias) if self._alias else frame

    def delete(self, condition: Any = None) -> None:
        statement = _StatementWriter(self._target_alias)
        self._run(f"DELETE FROM {self._target} {statement.clause('WHERE', condition)}", statement)

    def update(self, condition: Any = None, set: Values | None = None) -> None:
        statement = _StatementWriter(self._target_alias)
        changes, where = statement.assignments(set), statement.clause("WHERE", condition)
        self._run(f"UPDATE {self._target} SET {changes} {where}", statement)

    def merge(self, source: Any, condition: Any) -> DeltaMergeBuilder:
        return DeltaMergeBuilder(self, source, condition)

    def history(self, limit: int | None = None) -> Any:
        most = "" if limit is None else f"LIMIT {int(limit)}"
        return self._run(f"DESCRIBE HISTORY {self._table} {most}")

    def detail(self) -> Any:
        return self._run(f"DESCRIBE DETAIL {self._table}")

    def vacuum(self, retentionHours: float | None = None) -> Any:
        kept = "" if retentionHours is None else f"RETAIN {retentionHours:g} HOURS"
        return self._run(f"VACUUM {self._table} {kept}")

    def optimize(self) -> DeltaOptimizeBuilder:
        return DeltaOptimizeBuilder(self)

    def restoreToVersion(self, version: int) -> Any:
        return self._run(f"RESTORE TABLE {self._table} TO VERSION AS OF {int(version)}")

    def restoreToTimestamp(self, timestamp: str) -> Any:
        return self._run(
            f"RESTORE TABLE {self._table} TO TIMESTAMP AS OF {quote_string(timestamp)}"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise DefinitionError(f"DeltaTable.{name} is not supported.\nUse spark.sql.")

    @property
    def _table(self) -> str:
        return quote_table(self._name)

    @property
    def _target_alias(self) -> str:
        return self._alias or ("merge_target" if self._name.path else self._name.table)

    @property
    def _target(self) -> str:
        return f"{self._table} AS {quote_name(self._target_alias)}"

    def _existing(self) -> DeltaTable:
        from pyspark.errors import AnalysisException

        if not self._spark.frame_session.backend.exists(self._name):
            raise AnalysisException(
                f"[DELTA_MISSING_DELTA_TABLE] {self._name} is not a Delta table."
            )
        return self

    def _run(self, text: str, statement: _StatementWriter | None = None) -> Any:
        session: FrameSession = self._spark.frame_session
        return session.sql(text, statement.columns if statement else None)


@dataclass(frozen=True)
class _Clause:
    case: str
    condition: Any
    action: str
    values: Values | None = None


@dataclass(frozen=True)
class DeltaMergeBuilder:
    _table: DeltaTable
    _source: Any
    _condition: Any
    _clauses: tuple[_Clause, ...] = ()
    _evolves: bool = False

    def whenMatchedUpdate(
        self, condition: Any = None, set: Values | None = None
    ) -> DeltaMergeBuilder:
        return self._when("MATCHED", condition, "UPDATE SET", set or {})

    def whenMatchedUpdateAll(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._when("MATCHED", condition, "UPDATE SET *")

    def whenMatchedDelete(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._when("MATCHED", condition, "DELETE")

    def whenNotMatchedInsert(
        self, condition: Any = None, values: Values | None = None
    ) -> DeltaMergeBuilder:
        return self._when("NOT MATCHED", condition, "INSERT", values or {})

    def whenNotMatchedInsertAll(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._when("NOT MATCHED", condition, "INSERT *")

    def whenNotMatchedBySourceUpdate(
        self, condition: Any = None, set: Values | None = None
    ) -> DeltaMergeBuilder:
        return self._when("NOT MATCHED BY SOURCE", condition, "UPDATE SET", set or {})

    def whenNotMatchedBySourceDelete(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._when("NOT MATCHED BY SOURCE", condition, "DELETE")

    def withSchemaEvolution(self) -> DeltaMergeBuilder:
        return replace(self, _evolves=True)

    def execute(self) -> Any:
        plans = [self._source._plan]
        while plans[-1]._child is not None:
            plans.append(plans[-1]._child)
        alias = next((p._alias for p in plans if hasattr(p, "_alias")), "merge_source")
        statement = _StatementWriter(self._table._target_alias, {p._plan_id: alias for p in plans})
        view = f"merged_rows_{threading.get_ident()}"
        self._source.createOrReplaceTempView(view)
        cases = ("MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE")
        clauses = sorted(self._clauses, key=lambda clause: cases.index(clause.case))
        words = [
            f"MERGE {'WITH SCHEMA EVOLUTION' * self._evolves} INTO {self._table._target}",
            f"USING {view} AS {quote_name(alias)} {statement.clause('ON', self._condition)}",
            *map(statement.when, clauses),
        ]
        session: FrameSession = self._source.sparkSession.frame_session
        try:
            return session.sql(" ".join(words), statement.columns)
        finally:
            session.catalog.dropTempView(view)

    def _when(self, *parts: Any) -> DeltaMergeBuilder:
        return replace(self, _clauses=(*self._clauses, _Clause(*parts)))


@dataclass
class _StatementWriter:
    """Writes the pieces of one statement. A Column becomes a parameter."""

    target_alias: str
    source_aliases: Mapping[int, str] = field(default_factory=dict)
    """By the client's number for each frame that the source was made from."""
    columns: dict[str, Any] = field(default_factory=dict)

    def clause(self, word: str, condition: Any) -> str:
        return "" if condition is None else f"{word} {self._value(condition)}"

    def assignments(self, values: Values | None) -> str:
        return ", ".join(f"{name} = {self._value(value)}" for name, value in _given(values).items())

    def when(self, clause: _Clause) -> str:
        head = f"WHEN {clause.case} {self.clause('AND', clause.condition)} THEN {clause.action}"
        if clause.values is None:
            return head
        if clause.action != "INSERT":
            return f"{head} {self.assignments(clause.values)}"
        values = _given(clause.values)
        return (
            f"{head} ({', '.join(values)}) VALUES ({', '.join(map(self._value, values.values()))})"
        )

    def _value(self, value: Any) -> str:
        from pyspark.sql.connect.column import Column

        if isinstance(value, str):
            return f"({value}\n)" if "--" in value else f"({value})"
        if not isinstance(value, Column):
            raise DefinitionError(
                f"DeltaTable takes text of SQL or a Column, not {type(value).__name__}.\nUse lit()."
            )
        name = f"delta_table_value_{len(self.columns)}"
        self.columns[name] = Column(self._qualified(value._expr))
        return f"(:{name})"

    def _qualified(self, node: Any) -> Any:
        """A copy in which `frame["id"]` is named by the alias of its side."""
        from pyspark.sql.connect.expressions import ColumnReference, Expression

        if isinstance(node, list | tuple):
            return type(node)(map(self._qualified, node))
        if isinstance(node, ColumnReference) and node._plan_id is not None:
            alias, name = (
                self.source_aliases.get(node._plan_id, self.target_alias),
                node._unparsed_identifier,
            )
            return ColumnReference(f"{quote_name(alias)}.{name.removeprefix(f'{alias}.')}")
        if isinstance(node, Expression):
            node = copy(node)
            vars(node).update({name: self._qualified(part) for name, part in vars(node).items()})
        return node


def _given(values: Values | None) -> Values:
    if not values or not isinstance(values, Mapping):
        raise DefinitionError("This needs a dict with a value for at least one column.")
    return values
