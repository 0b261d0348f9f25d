"""The `spark` of users' code. It has no server: a backend answers what only data can."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn, Protocol

import pyarrow as pa
from pyspark.sql.connect import plan as client
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.readwriter import DataFrameReader
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.connect.streaming.readwriter import DataStreamReader

from freshness_assets.compiler import tree
from freshness_assets.compiler.file_reads import is_stream
from freshness_assets.compiler.frame_tree import Chain
from freshness_assets.compiler.references import describe_syntax, syntax_of, walk
from freshness_assets.compiler.resolution.environment import located
from freshness_assets.dataframes import constants, origins, relations, sql_text, udf_calls
from freshness_assets.dataframes.client import LocalClient, SessionCatalog, SessionConf
from freshness_assets.dataframes.expressions import ColumnLowering
from freshness_assets.dataframes.reads import lower_read
from freshness_assets.dataframes.udf_runs import UdfRun
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import Schema
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, SourceLocation


class FrameBackend(Protocol):
    def schema(self, query: Query) -> Schema: ...

    def rows(self, query: Query) -> tuple[Schema, pa.Table]: ...

    def exists(self, name: TableName) -> bool: ...

    def execute(
        self,
        session: FrameSession,
        text: str,
        at: SourceLocation,
        columns: Mapping[str, tree.Expression],
    ) -> tree.Relation | None:
        """Run a statement that is no query, and give its result.

        Each of `columns` takes the place of a string in the text.
        """

    def write(self, session: FrameSession, plan: client.LogicalPlan, at: SourceLocation) -> None:
        """Carry out one of the client's plans for writing."""

    def hosted(self, run: UdfRun, digest: str) -> Callable[[pa.Array], pa.Array]:
        """`run`, as the process that computes the query can call it."""


class FrameSession(SparkSession):
    """`names` holds the current catalog and schema, the configuration, and warnings."""

    def __init__(self, root: Path, names: SqlSession, backend: FrameBackend) -> None:
        self.root, self.names, self.backend = root, names, backend
        self.functions: dict[str, udf_calls.UserFunction] = {}
        self.views: dict[str, tree.Relation] = {}
        self.reads: list[tree.Relation] = []
        """Every source and SQL query that has been made into a frame."""
        self._client: Any = LocalClient(self)
        self._session_id = self._client._session_id
        SparkSession._default_session = SparkSession._active_session.session = self

    @property
    def frame_session(self) -> FrameSession:
        """Every `spark` has this, for the statements that only the project's engine runs."""
        return self

    def origin(self, made: object = None) -> SourceLocation:
        """Where a plan or an expression was made, or else the line that is running."""
        return origins.location(getattr(made, "place", None) or origins.caller(), self.root)

    def lower(self, plan: client.LogicalPlan) -> Any:
        return relations.lower(plan, self)

    def frame(self, relation: tree.Relation) -> DataFrame:
        self.reads.append(relation)
        return DataFrame(relations.Lowered(relation), self)

    def given_rows(
        self, rows: pa.Table | None, schema: Schema, at: SourceLocation
    ) -> tree.Relation:
        """What `createDataFrame` was given."""
        return constants.of_table(rows, schema, at)

    def describe(self, value: Any, text: str = "") -> Query:
        """A DataFrame, a Column or syntax, as a definition holds it. `text` is for display."""
        if isinstance(value, DataFrame):
            value = self.lower(value._plan)
        elif not isinstance(value, tree.Syntax):
            value = ColumnLowering(self).value(value)
        syntax = relations.normalised(value)
        fingerprint = hashlib.sha256(repr(syntax).encode()).hexdigest()
        return describe_syntax(syntax, text, fingerprint, self.names.name, self.names.function)

    def rows(self, relation: tree.Relation, method: str) -> tuple[Schema, pa.Table]:
        if reads_stream(relation):
            raise DefinitionError(
                f"{method} needs all the rows, which a stream never has.\n"
                "Read the table with spark.read."
            )
        return self.backend.rows(self.describe(relation))

    def view(self, parts: tuple[str, ...]) -> tree.Relation | None:
        return self.views.get(".".join(parts).lower())

    def create_view(self, name: str, relation: tree.Relation) -> None:
        self.views[name.strip("`").lower()] = relation

    def described_views(self, text: str, at: SourceLocation) -> dict[str, Query]:
        """The temporary views that a statement may name."""
        named = (name for name in self.views if name in text.lower())
        return {name: self.describe(Chain(at, self.views[name])) for name in named}

    def registered(self, call: tree.Call) -> tree.Expression | None:
        """The call of a function that `spark.udf.register` has named."""
        if call.name not in self.functions:
            return None
        arguments = (*call.arguments, *(value for _, value in call.named))
        keywords = tuple(name for name, _ in call.named)
        return udf_calls.call(self, self.functions[call.name], arguments, keywords, call.at)

    def sql_item(self, text: str, at: SourceLocation) -> tree.Expression:
        """What `expr` takes: an expression, with or without an alias."""
        select = syntax_of(self.names.query(f"SELECT {text}", at))
        match select:
            case tree.Select(items=(item,)) if select == tree.Select(at, (item,)):
                return sql_text.with_session_names(item, self)
        raise DefinitionError(f'"{text}" is not one expression.', at)

    def sql(self, sqlQuery: str, args: Any = None, **kwargs: Any) -> DataFrame:
        return self.frame(sql_text.run_sql(self, sqlQuery, args, kwargs, self.origin()))

    @property
    def read(self) -> DataFrameReader:
        return BatchReader(self)

    @property
    def readStream(self) -> DataStreamReader:
        return _StreamReader(self)

    @property
    def conf(self) -> Any:
        return SessionConf(self)

    @property
    def catalog(self) -> Any:
        return SessionCatalog(self)

    @property
    def version(self) -> str:
        from pyspark import __version__

        return __version__

    def stop(self) -> None:
        """There is no server to leave."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise DefinitionError(f"spark.{name} is not supported.", self.origin())

    def __del__(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return SparkSession.getActiveSession, ()


def reads_stream(relation: tree.Relation) -> bool:
    sources = (n for n, _ in walk(relation) if isinstance(n, tree.TableReference | tree.TableCall))
    return any(map(is_stream, sources))


class _LoweringReader:
    """A read is lowered at once, so it means the temporary view that has the name now."""

    _client: Any

    def _df(self, plan: client.LogicalPlan) -> DataFrame:
        at = self._client.origin()
        try:
            return self._client.frame(lower_read(plan, self._client, at))
        except DefinitionError as error:
            return DataFrame(relations.RefusedRead(located(error, at)), self._client)


class BatchReader(_LoweringReader, DataFrameReader):
    pass


class _StreamReader(_LoweringReader, DataStreamReader):
    pass
