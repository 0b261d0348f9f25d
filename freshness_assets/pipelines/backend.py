"""What a pipeline's `spark` cannot answer itself, it asks the process that loads or refreshes."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from multiprocessing.connection import Connection
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql.pandas.types import to_arrow_type

from freshness_assets.compiler import tree
from freshness_assets.dataframes import constants
from freshness_assets.dataframes.code_digests import is_users_module
from freshness_assets.dataframes.data_types import to_spark
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.dataframes.udf_runs import UdfRun
from freshness_assets.dataframes.writes import lower_write
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.python.callbacks import HostedUdf
from freshness_assets.loading.python.messages import PipelineCode, Question
from freshness_assets.pipelines.delivery import SessionStatement
from freshness_assets.problems import DefinitionError, Problem, SourceLocation

_NAMESPACES = ("SCHEMA", "DATABASE", "CATALOG", "VOLUME")
_ONLY_DEFINES = (
    "A pipeline's code only defines datasets, and runs at every load.\n"
    "Do this in a job's task, or in a foreach_batch_sink."
)
_STAND_INS: dict[t.DataType, object] = {
    **dict.fromkeys((*t.INTEGRAL, *t.FLOATING), 1),
    **dict.fromkeys((t.TIMESTAMP, t.TIMESTAMP_NTZ), datetime(2000, 1, 1)),
    t.DATE: date(2000, 1, 1),
    t.STRING: "unknown",
    t.BOOLEAN: True,
}


class PipelineBackend:
    def __init__(self, code: PipelineCode, connection: Connection) -> None:
        self.asked: list[Question] = []
        self.unanswered = 0
        self.improvises = False
        """Whether to make up what cannot be known yet, to see what else a function reads."""
        self.may_write = False
        self._code, self._connection, self._load = code, connection, uuid4().hex

    def schema(self, query: Query) -> t.Schema:
        return self._ask(Question("schema", query)) or ()

    def rows(self, query: Query) -> tuple[t.Schema, pa.Table]:
        if found := self._ask(Question("rows", query)):
            return found
        schema = self.schema(query) or (t.Field("unknown", t.BIGINT),)
        return schema, pa.table(list(map(_stand_in, schema)), [field.name for field in schema])

    def exists(self, name: TableName) -> bool:
        return bool(self._ask(Question("exists", name)))

    def execute(
        self,
        session: FrameSession,
        text: str,
        at: SourceLocation,
        columns: Mapping[str, tree.Expression],
    ) -> tree.Relation | None:
        if self.may_write:
            views = session.described_views(text, at)
            namespace = session.names.catalog, session.names.schema
            found = self._ask(
                Question("execute", SessionStatement(text, at, namespace, views, columns))
            )
            return found and constants.of_table(found[1], found[0], at)
        words = text.upper().split()[:2]
        if words[:1] != ["CREATE"] or words[-1] not in _NAMESPACES:
            raise DefinitionError(f"{' '.join(words)} cannot run here. {_ONLY_DEFINES}", at)
        return None  # They are folders, which appear with their first table.

    def write(self, session: FrameSession, plan: Any, at: SourceLocation) -> None:
        if self.may_write:
            self._ask(Question("execute", lower_write(plan, session, at)))
            return
        method = "writeStream" if "Stream" in type(plan).__name__ else "write"
        raise DefinitionError(f"{method} cannot run here. {_ONLY_DEFINES}", at)

    def hosted(self, run: UdfRun, digest: str) -> Callable[[pa.Array], pa.Array]:
        # Importing a module again would run it again, outside any load.
        for module in filter(is_users_module, list(sys.modules.values())):
            if module.__name__ in sys.modules:
                cloudpickle.register_pickle_by_value(module)
        try:
            return HostedUdf(self._code, self._load, digest, cloudpickle.dumps(run))
        except Exception as error:
            raise DefinitionError(
                f"The function {run.name} holds something that cannot be pickled: {error}.\n"
                "Make that inside the function."
            ) from None

    def _ask(self, question: Question) -> Any:
        """The time that an answer takes does not count against the code."""
        self.asked.append(question)
        remaining, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        self._connection.send(question)
        answer = self._connection.recv()
        signal.setitimer(signal.ITIMER_REAL, remaining)
        if not isinstance(answer, Problem):
            return answer
        self.unanswered += 1
        if not self.improvises:
            raise DefinitionError(answer.message, answer.origin)
        return None


def _stand_in(field: t.Field) -> pa.Array:
    value = Decimal(0) if isinstance(field.type, t.DecimalType) else _STAND_INS.get(field.type)
    return pa.array([value], to_arrow_type(to_spark(field.type), timezone="UTC"))
