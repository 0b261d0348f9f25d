"""Expectations, target lags and broken definitions as asset checks."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import dagster as dg

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import ExpectationCount
from freshness_assets.orchestration import markdown
from freshness_assets.orchestration.names import distinct_identifiers
from freshness_assets.problems import Problem
from freshness_assets.scheduling.decision import format_duration

if TYPE_CHECKING:
    from freshness_assets.status.overview import Status

DEFINITION_CHECK = "valid_definition"
_LAG_CHECK = "target_lag"
_ACTIONS = {
    "warn": "Rows that fail are kept.",
    "drop": "Rows that fail are dropped.",
    "fail": "A row that fails stops the update.",
}


def check_specs(graph: Graph, name: TableName, key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    if name in graph.broken:
        return [definition_check_spec(key)]
    dataset = graph.datasets[name]
    *names, lag_name = _names(dataset)
    specs = [
        dg.AssetCheckSpec(
            check,
            asset=key,
            description=f"{markdown.text(rule.condition.text)}\n\n{_ACTIONS[rule.action]}",
            blocking=rule.action == "fail",
        )
        for check, rule in zip(names, dataset.expectations, strict=True)
    ]
    if dataset.target_lag is not None:
        promise = f"No source change waits longer than {format_duration(dataset.target_lag)}."
        specs.append(dg.AssetCheckSpec(lag_name, asset=key, description=promise))
    return specs


def expectation_checks(
    dataset: Dataset, key: dg.AssetKey, counts: Iterable[ExpectationCount]
) -> Iterator[dg.AssetCheckEvaluation]:
    names = dict(zip((rule.name for rule in dataset.expectations), _names(dataset), strict=False))
    for count in (count for count in counts if count.name in names):
        metadata: dict[str, dg.MetadataValue] = {
            "passed": dg.MetadataValue.int(count.passed),
            "failed": dg.MetadataValue.int(count.failed),
            "action": dg.MetadataValue.text(count.action),
        }
        if count.samples:
            rows = markdown.table(list(count.samples[0]), (row.values() for row in count.samples))
            metadata["failing_rows"] = dg.MetadataValue.md(rows)
        stops = count.action == "fail"
        yield dg.AssetCheckEvaluation(
            key,
            names[count.name],
            passed=not count.failed,
            metadata=metadata,
            severity=dg.AssetCheckSeverity.ERROR if stops else dg.AssetCheckSeverity.WARN,
            description=f"{count.failed:,} of {count.passed + count.failed:,} rows fail.",
        )


def lag_check(dataset: Dataset, key: dg.AssetKey, status: "Status") -> dg.AssetCheckEvaluation:
    target = dataset.target_lag or timedelta(0)
    return dg.AssetCheckEvaluation(
        key,
        _names(dataset)[-1],
        passed=not status.breached,
        metadata={
            "lag_seconds": dg.MetadataValue.float(float(status.lag_seconds)),
            "target_seconds": dg.MetadataValue.float(target.total_seconds()),
        },
        description=markdown.text(_lag_words(dataset, status)),
    )


def _lag_words(dataset: Dataset, status: "Status") -> str:
    if status.waiting_for is None:
        return "No change is waiting."
    lag, target = timedelta(seconds=status.lag_seconds), dataset.target_lag or timedelta(0)
    return (
        f"A change has waited {format_duration(lag)}, against a target of "
        f"{format_duration(target)}: {status.waiting_for}."
    )


def definition_check_spec(key: dg.AssetKey) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(DEFINITION_CHECK, asset=key, description="It can be loaded.")


def definition_check(key: dg.AssetKey, problem: Problem | str | None) -> dg.AssetCheckEvaluation:
    words = markdown.text(problem) if problem else "It has been mended. Reload the definitions."
    return dg.AssetCheckEvaluation(key, DEFINITION_CHECK, problem is None, description=words)


def as_result(check: dg.AssetCheckEvaluation) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=check.passed,
        asset_key=check.asset_key,
        check_name=check.check_name,
        metadata=check.metadata,
        severity=check.severity,
        description=check.description,
    )


def _names(dataset: Dataset) -> list[str]:
    """Each expectation's check, then the target lag's."""
    return distinct_identifiers([*(rule.name for rule in dataset.expectations), _LAG_CHECK])
