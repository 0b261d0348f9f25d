"""Problems that no dataset's asset shows, as an asset `problems/FILE` for each file that has any.

One that was there when the definitions loaded has a definition and a check. A later one is known to
Dagster by its events alone, which needs no reload.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.orchestration import checks, markdown
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import problems_key, step_name
from freshness_assets.problems import Problem

if TYPE_CHECKING:
    from freshness_assets.status.overview import Overview


def by_file(problems: Iterable[Problem]) -> dict[str, str]:
    found = defaultdict(list)
    for problem in dict.fromkeys(problems):
        found[problem.origin.file if problem.origin else "project"].append(str(problem))
    return {file: "\n".join(texts) for file, texts in found.items()}


def present_problems(
    survey: "Overview", shown: Graph, fault: Problem | None, checked: Collection[TableName]
) -> dict[str, str]:
    """`checked` are the sources whose own assets say whether they exist."""
    graph = survey.graph
    unshown = (problem for name, problem in graph.broken.items() if name not in shown.broken)
    missing = _missing_inputs(survey, checked)
    return by_file(filter(None, (fault, *graph.stray_errors, *unshown, *missing)))


def _missing_inputs(survey: "Overview", checked: Collection[TableName]) -> list[Problem]:
    """The tables and folders that stale datasets read, and that do not exist."""
    graph = survey.graph
    stale = {name: facts for name, facts in survey.facts.items() if facts.staleness}
    missing = {table for facts in stale.values() for table in facts.missing} & set(graph.sources)
    missing.difference_update(checked)
    reads_files = any(graph.inputs(name).files for name in stale)
    if not (missing or reads_files):
        return []
    from freshness_assets.loading.source_warnings import check_folders, missing_sources

    return [
        *missing_sources(graph, sorted(missing)),
        *(check_folders(graph) if reads_files else ()),
    ]


def problem_assets(
    project: LiveProject, prefix: str
) -> Iterator[tuple[dg.AssetSpec, dg.AssetChecksDefinition]]:
    for file, text in by_file(project.loaded.stray_errors).items():
        spec = dg.AssetSpec(
            problems_key(prefix, file),
            description=f"This file is broken.\n\n{markdown.code_block(text)}",
            group_name="problems",
            kinds={"broken"},
        )
        yield spec, _check(project, file, spec.key)


def problem_events(
    key: dg.AssetKey, text: str | None
) -> tuple[dg.AssetObservation, dg.AssetCheckEvaluation]:
    """Without a `text`, the file has been mended."""
    check = checks.definition_check(key, text)
    shown = dg.MetadataValue.md(markdown.code_block(text or check.description or ""))
    return dg.AssetObservation(key, text, metadata={"problems": shown}), check


def _check(project: LiveProject, file: str, key: dg.AssetKey) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(name=step_name(key), specs=[checks.definition_check_spec(key)])
    def load_again() -> Iterator[dg.AssetCheckResult]:
        text = by_file(project.graph().stray_errors).get(file)
        yield checks.as_result(checks.definition_check(key, text))

    return load_again
