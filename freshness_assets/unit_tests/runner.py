"""Runs a unit test: real refreshes of its batches in a temporary folder, and their comparison."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from freshness_assets.compiler.leaving import plain_rows
from freshness_assets.definitions.datasets import Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import DefinitionError, FreshnessError, did_you_mean
from freshness_assets.refresh.comparison import differing_rows
from freshness_assets.refresh.connection import explaining_errors, open_engine
from freshness_assets.refresh.dataset import Refreshed, refresh_once
from freshness_assets.refresh.schemas import InferredCatalog
from freshness_assets.storage.flushing import throwaway_folder
from freshness_assets.tables import scan
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.unit_tests.cases import ExpectedResult, UnitTest
from freshness_assets.unit_tests.inputs import InputTypes, InputWriter
from freshness_assets.unit_tests.isolation import Isolated, isolate
from freshness_assets.unit_tests.values import typed_rows

_ROWS_SHOWN = 20
_GUESSED = (
    "An input has no definition or table to give its columns, so it has only those of the test.\n"
    'State others under it, as in `columns: "id INT, name STRING"`.'
)


@dataclass(frozen=True)
class UnitTestResult:
    """`error` is for a test or a definition that is wrong, so that nothing could be compared."""

    test: UnitTest
    outcome: Literal["passed", "failed", "error"]
    message: str
    seconds: float


class UnitTestRunner:
    """Runs the tests of one project. `after_tasks` types the tables that its jobs create."""

    def __init__(self, graph: Graph, after_tasks: Callable[[Graph], InferredCatalog]) -> None:
        self._graph, self._types = graph, InputTypes(graph, after_tasks)

    def run(self, test: UnitTest) -> UnitTestResult:
        clock = time.perf_counter()
        outcome: Literal["passed", "failed", "error"]
        try:
            with throwaway_folder() as folder:
                faults = self._faults(test, isolate(self._graph, test, folder))
            outcome, message = "failed" if faults else "passed", "\n".join(faults)
        except FreshnessError as error:
            outcome, message = "error", str(error)
        return UnitTestResult(test, outcome, message, time.perf_counter() - clock)

    def _faults(self, test: UnitTest, isolated: Isolated) -> list[str]:
        """Those of the first batch that has any."""
        writer = InputWriter(test, isolated, self._types)
        with explaining_errors(test.origin), open_engine(self._graph.settings) as connection:
            writer.prepare(connection, test.batches[0].given)
            for number, batch in enumerate(test.batches, 1):
                for given in batch.given:
                    writer.write(connection, given)
                result = _refresh(isolated, batch.now)
                expects_error = any(expected.error is not None for expected in batch.expected)
                if isinstance(result, DefinitionError) and not expects_error:
                    advice = f"\n{_GUESSED}" if writer.has_guessed_types else ""
                    raise DefinitionError(result.problem.message + advice, result.problem.origin)
                faults = [f for each in batch.expected for f in _compared(connection, each, result)]
                if isinstance(result, FreshnessError) and not expects_error:
                    faults = ["The refresh failed.", str(result)]
                if faults:
                    return [f"After batch {number}:"] * (len(test.batches) > 1) + faults
        return []


def _refresh(isolated: Isolated, now: datetime | None) -> Refreshed | FreshnessError:
    graph, warehouse = isolated.graph, Warehouse.of(isolated.graph.settings)
    done: dict[TableName, Refreshed] = {}
    try:
        for name in graph.order:
            sources = {parent: warehouse.require(parent) for parent in graph.parents(name)}
            target = warehouse.own(name)
            done[name] = refresh_once(graph, graph.datasets[name], target, sources, now=now)
    except FreshnessError as error:
        return error
    return done[isolated.name]


def _compared(
    connection: DuckConnection, expected: ExpectedResult, result: Refreshed | FreshnessError
) -> Iterator[str]:
    wanted = f'{expected.origin}: The refresh was to fail with "{expected.error}"'
    if isinstance(result, FreshnessError):
        if expected.error is None or expected.error.lower() not in str(result).lower():
            yield f"{wanted}, and failed with:" if expected.error else "The refresh failed."
            yield str(result)
        return
    if expected.error is not None:
        yield f"{wanted}, and it succeeded."
    yield from _row_faults(connection, expected, result.table)
    yield from _count_faults(expected, result)


def _row_faults(
    connection: DuckConnection, expected: ExpectedResult, table: Snapshot
) -> Iterator[str]:
    if expected.rows is None:
        return
    fields = {field.name.lower(): field for field in table.schema}
    for node in expected.columns:
        if node.text().lower() not in fields:
            hint = did_you_mean(node.text()[:100], fields) or f"\nIt has: {', '.join(fields)}."
            raise node.error(f'"{node.text()[:100]}" is not a column of {table.name}.{hint}')
    chosen = dict.fromkeys(fields[node.text().lower()] for node in expected.columns)
    schema = tuple(chosen) or table.schema
    whose = 'those that "columns" lists' if chosen else str(table.name)
    rows = typed_rows(connection, expected.rows, schema, whose)
    actual = plain_rows(scan.rows(connection, table, [field.name for field in schema]), schema)
    if difference := differing_rows(connection, schema, rows, actual, _ROWS_SHOWN):
        yield f"{expected.origin}: The rows differ (- expected but missing, + not expected):"
        yield from difference.lines()
        named = {name.lower() for row in expected.rows for name in row.mapping()}
        if named and (left := [f.name for f in schema if f.name.lower() not in named]):
            yield (
                f"No expected row has {', '.join(left)}, so NULL is expected. To compare only some "
                "columns, list them under `columns`."
            )


def _count_faults(expected: ExpectedResult, result: Refreshed) -> Iterator[str]:
    """A streaming table counts the rows of its last batch, and a view all of its rows."""
    counts = {count.name.lower(): count for count in result.record.checked.counts}
    is_idle = result.write is None and result.record.kind == Kind.STREAMING_TABLE
    for name, wanted in expected.expectations.items():
        if (count := counts.get(name.lower())) is None:
            hint = did_you_mean(name[:100], counts) or f"\nIt has: {', '.join(counts) or 'none'}."
            raise wanted.error(f'{result.table.name} has no expectation "{name[:100]}".{hint}')
        for verb, rows in (("passed", count.passed), ("failed", count.failed)):
            found = 0 if is_idle else rows
            if wanted[verb] and wanted[verb].integer() != found:
                should = wanted[verb].text()
                yield f"{wanted.origin}: {found} {verb} {name}, and {should} should have."
