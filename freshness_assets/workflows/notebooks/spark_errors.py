"""The errors that notebooks catch by Spark's class and condition.

Only what is really absent or present is one. A refusal is not: code that takes an
`AnalysisException` for a missing table goes on to overwrite that table.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.errors import AnalysisException

from freshness_assets.problems import DefinitionError, FreshnessError, Problem

_CONDITIONS = {
    r"The table .* does not exist\.": "TABLE_OR_VIEW_NOT_FOUND",
    r"The table .* exists already": "TABLE_OR_VIEW_ALREADY_EXISTS",
    r"The schema .* does not exist": "SCHEMA_NOT_FOUND",
    r"The path .* exists already": "PATH_ALREADY_EXISTS",
    r".* does not exist\.\nIt is looked for": "PATH_NOT_FOUND",
    "There is no column": "UNRESOLVED_COLUMN.WITH_SUGGESTION",
    r"A schema mismatch": "DELTA_METADATA_MISMATCH",
}


class AnalysisFailure(DefinitionError, AnalysisException):
    def __init__(self, problem: Problem, condition: str) -> None:
        AnalysisException.__init__(self, problem.message)
        self.problem = Problem(f"[{condition}] {problem.message}", problem.origin)
        self._errorClass = condition


@contextmanager
def as_spark_raises() -> Iterator[None]:
    try:
        yield
    except FreshnessError as error:
        for pattern, condition in _CONDITIONS.items():
            if re.match(pattern, error.problem.message):
                raise AnalysisFailure(error.problem, condition) from None
        raise
