"""A project's folder as Dagster definitions."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from freshness_assets.definitions.names import TableName
from freshness_assets.orchestration.conditions import (
    IsDue,
    condition_sensor,
    make_shards,
    timer_labels,
)
from freshness_assets.orchestration.file_problems import problem_assets
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import job_names
from freshness_assets.orchestration.source_checks import source_checks
from freshness_assets.orchestration.specs import SpecHook, Specs, build_specs
from freshness_assets.orchestration.steps import Steps
from freshness_assets.orchestration.watcher import Watcher

_LONGEST_WAIT_SECONDS = 45


def load_definitions(
    folder: str | os.PathLike[str],
    target: str | None = None,
    *,
    asset_spec: SpecHook | None = None,
    exclude_sources: Iterable[str] = (),
    executor: dg.ExecutorDefinition | None = None,
    name: str = "freshness",
    wait_seconds: float = 0,
    settings_backup: Path | None = None,
) -> dg.Definitions:
    """The project's assets, checks, sensors and jobs, to use alone or to merge with others.

    Args:
        folder: The project's folder. No table is opened.
        target: A target of `databricks.yml`, if not its default one.
        asset_spec: Called with each asset's spec and dataset, and returns the spec to use.
        exclude_sources: Sources that your own assets produce, as `catalog.schema.table`.
        executor: The executor for the whole code location.
        name: What the sensors' names start with, for two projects in one code location.
        wait_seconds: How long a sensor's tick may wait for a change, up to 45. Unless Dagster
            runs sensors on threads, other sensors wait meanwhile.
        settings_backup: A folder for a copy of `freshness.yml`, to use while that is wrong.
    """
    if not 0 <= wait_seconds <= _LONGEST_WAIT_SECONDS:
        raise ValueError(f"wait_seconds must be from 0 to {_LONGEST_WAIT_SECONDS}.")
    project = LiveProject(Path(folder).resolve(), target, settings_backup)
    with warnings.catch_warnings():
        # Our use of Dagster's newer features is nothing that a user can act on.
        warnings.simplefilter("ignore", dg.BetaWarning)
        warnings.simplefilter("ignore", dg.PreviewWarning)
        specs, sensors = _automate(project, asset_spec, exclude_sources, name, wait_seconds)
        problems = list(problem_assets(project, name))
        own = dg.Definitions(
            [*_assets(project, specs), *(spec for spec, _ in problems)],
            asset_checks=[*(check for _, check in problems), *source_checks(project.loaded, specs)],
            sensors=sensors,
            executor=executor,
        )
        if not job_names(project.loaded):
            return own
        from freshness_assets.orchestration.job_definitions import job_definitions

        return dg.Definitions.merge(own, job_definitions(project, specs.key))


def _automate(
    project: LiveProject, hook: SpecHook | None, excluded: Iterable[str], name: str, wait: float
) -> tuple[Specs, list[dg.SensorDefinition]]:
    """Give each dataset its one requester: a condition if it has one, else the watcher."""
    graph, settings = project.loaded, project.loaded.settings
    timers = timer_labels(graph)
    shards = make_shards(project, timers, wait)
    conditions = {n: IsDue(shard, n, timers[n]) for shard in shards for n in shard.names}
    foreign = [TableName.parse(text, settings.catalog, settings.schema) for text in excluded]
    specs = build_specs(graph, conditions, timers, hook, foreign, name)
    watched = {n: specs.key(n) for n in graph.order if not specs.tables[n].automation_condition}
    # Without a reload, one that is mended is still refreshed.
    watched |= {n: specs.key(n) for n in graph.broken}
    sensors = [Watcher(project, specs, watched, wait).sensor(f"{name}_sources")]
    for number, shard in enumerate(shards, start=1):
        shard.keys = {n: specs.key(n) for n in shard.names if n not in watched}
        shard.customised = any(
            specs.tables[n].automation_condition is not conditions[n] for n in shard.keys
        )
        if shard.keys:
            suffix = f"_{number}" if number > 1 else ""
            sensors.append(condition_sensor(shard, f"{name}_timers{suffix}"))
    return specs, sensors


def _assets(project: LiveProject, specs: Specs) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    graph, steps = project.loaded, Steps(project, specs)
    refreshed = dict.fromkeys((*graph.order, *graph.broken))
    shown = [spec for name, spec in specs.tables.items() if name not in refreshed]
    folders = {spec.key: spec for spec in specs.folders.values()}
    return [*map(steps.asset, refreshed), *shown, *folders.values()]
