"""`freshness test`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, progress, show, tell, tell_problems
from freshness_assets.commands.vetting.jobs import catalog_after_tasks
from freshness_assets.definitions.graph import Graph
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.unit_tests.cases import UnitTest
from freshness_assets.unit_tests.reader import find_unit_tests
from freshness_assets.unit_tests.runner import UnitTestResult, UnitTestRunner

_EXIT_STATUSES = {"passed": 0, "failed": 1, "error": 2}


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            show_default=False,
            help="Tests, their datasets or their files; all by default.",
        ),
    ] = None,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the project's unit tests on their given rows. No table is read for rows, or written.

    Exits with 1 if a test fails, and with 2 if a test or its dataset's definition is wrong.
    """
    graph = load_graph(project, target)
    tests, problems = find_unit_tests(graph.settings)
    tell_problems(problems)
    runner, results, say = UnitTestRunner(graph, catalog_after_tasks), [], tell if as_json else show
    for test in _chosen(graph, tests, names) if names else tests:
        with progress(test.name):
            results.append(result := runner.run(test))
        say(f"{result.outcome:<6}  {test.name}  ({test.dataset.text()}, {test.origin})")
        for line in result.message.splitlines():
            say(f"{'':8}{line}")
    if as_json:
        print_json({"tests": list(map(_document, results)), "problems": list(map(str, problems))})
    if results:
        counts = Counter[str](result.outcome for result in results)
        say(
            ", ".join(
                f"{counts[outcome]} {outcome}" for outcome in _EXIT_STATUSES if counts[outcome]
            )
        )
    elif not problems:
        tell("The project has no unit tests.\n  List some under `unit_tests` in a YAML file.")
    raise typer.Exit(max([2 if problems else 0, *(_EXIT_STATUSES[r.outcome] for r in results)]))


def _chosen(graph: Graph, tests: Sequence[UnitTest], names: Sequence[str]) -> list[UnitTest]:
    def is_named(test: UnitTest, name: str) -> bool:
        with suppress(DefinitionError):
            if graph.resolve(name) == graph.resolve(test.dataset.text()):
                return True
        return name.removeprefix("./") in (test.name, test.origin.file)

    for name in names:
        if not any(is_named(test, name) for test in tests):
            known = [word for test in tests for word in (test.name, test.dataset.text())]
            raise DefinitionError(
                f'No unit test has the name, the dataset or the file "{name}".'
                + (did_you_mean(name, known) or "\n`freshness test` runs them all.")
            )
    return [test for test in tests if any(is_named(test, name) for name in names)]


def _document(result: UnitTestResult) -> dict[str, object]:
    test = result.test
    return {
        "name": test.name,
        "dataset": test.dataset.text(),
        "file": test.origin.file,
        "line": test.origin.line,
        "outcome": result.outcome,
        "message": result.message,
        "seconds": round(result.seconds, 6),
    }
