"""Unit tests for pytest, or any other runner that takes an AssertionError for a failure."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from freshness_assets.commands.vetting.jobs import catalog_after_tasks
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.unit_tests.cases import UnitTest
from freshness_assets.unit_tests.reader import find_unit_tests, node_of, read_unit_test
from freshness_assets.unit_tests.runner import UnitTestRunner

__all__ = ["ProjectTests", "RunnableTest"]


@dataclass(frozen=True)
class RunnableTest:
    """One test of a YAML file. Its `str` is its name."""

    _test: UnitTest
    _runner: UnitTestRunner

    def run(self) -> None:
        """Raises AssertionError if it fails, and `FreshnessError` if it is wrongly written."""
        __tracebackhide__ = True
        result = self._runner.run(self._test)
        if result.outcome != "passed":
            kind = AssertionError if result.outcome == "failed" else DefinitionError
            raise kind(f"{self} ({self._test.origin})\n{result.message}")

    def __str__(self) -> str:
        return self._test.name


class ProjectTests:
    """A project's definitions, loaded once for all the tests that use it."""

    def __init__(self, folder: str | PathLike[str] = ".", target: str | None = None) -> None:
        graph = load_graph(Path(folder), target)
        self._settings, self._runner = graph.settings, UnitTestRunner(graph, catalog_after_tasks)

    def from_yaml(self) -> list[RunnableTest]:
        """The tests that `freshness test` runs. Raises `FreshnessError` if any cannot be read."""
        tests, problems = find_unit_tests(self._settings)
        if problems:
            raise DefinitionError("\n".join(map(str, problems)))
        return [RunnableTest(test, self._runner) for test in tests]

    def check(
        self,
        dataset: str,
        *,
        given: Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Mapping[str, Any]]] = (),
        expect: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        batches: Sequence[Mapping[str, Any]] = (),
        now: datetime | str | None = None,
    ) -> None:
        """Run one test, whose arguments are the keys of a test in YAML.

        For short, any `given` may map inputs to their rows, and any `expect` may be the rows.
        """
        __tracebackhide__ = True
        caller = inspect.stack(context=0)[1]
        written = {
            "name": caller.function,
            "dataset": dataset,
            "batches": list(map(_spelt_out, batches)),
            **_spelt_out({"given": given, "expect": expect, "now": now}),
        }
        node = node_of(written, SourceLocation(caller.filename, caller.lineno))
        RunnableTest(read_unit_test(node, self._settings), self._runner).run()


def _spelt_out(batch: Mapping[str, Any]) -> dict[str, Any]:
    keys = {key: value for key, value in batch.items() if value is not None}
    if isinstance(given := keys.get("given"), Mapping):
        keys["given"] = [{"input": name, "rows": rows} for name, rows in given.items()]
    if isinstance(keys.get("expect"), list | tuple):
        keys["expect"] = {"rows": keys["expect"]}
    return keys
