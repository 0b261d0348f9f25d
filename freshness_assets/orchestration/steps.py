"""One asset definition to a dataset, whose step refreshes it and reports its checks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import ExpectationCount, RefreshResult
from freshness_assets.orchestration import checks
from freshness_assets.orchestration.causes import AUTOMATIC_TAG
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import step_name
from freshness_assets.orchestration.options import ASSET_OPTIONS, OPTIONS_RESOURCE, chosen_options
from freshness_assets.orchestration.runs import canceled_on_interrupt
from freshness_assets.orchestration.specs import Specs
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.hashes import definition_hash

if TYPE_CHECKING:
    from freshness_assets.orchestration.cascade import Cascade

Results = Iterator[dg.MaterializeResult | dg.AssetCheckResult]

IN_ONE_PROCESS: dict[str, object] = {"config": {"in_process": {}}}


class Steps:
    def __init__(self, project: LiveProject, specs: Specs) -> None:
        self._project = project
        self._specs = specs
        self._latest: Cascade | None = None

    def asset(self, name: TableName) -> dg.AssetsDefinition:
        spec = self._specs.tables[name]

        @dg.multi_asset(
            name=step_name(spec.key),
            # Else Dagster would refuse a run of the checks alone.
            specs=[spec.replace_attributes(skippable=True)],
            check_specs=checks.check_specs(self._project.loaded, name, spec.key),
            can_subset=True,
            resource_defs={OPTIONS_RESOURCE: ASSET_OPTIONS},
        )
        def refresh(context: dg.AssetExecutionContext) -> Results:
            try:
                with canceled_on_interrupt(context.instance, context.run.run_id):
                    yield from self._execute(context, name, spec.key)
            except FreshnessError as error:
                raise dg.Failure(str(error)) from None

        return refresh

    def _execute(
        self, context: dg.AssetExecutionContext, name: TableName, key: dg.AssetKey
    ) -> Results:
        cascade = self._cascade(context)
        graph, result = cascade.graph, None
        stored = name in graph.datasets and graph.datasets[name].stored
        if not stored and name not in graph.broken:
            raise FreshnessError(f"{name} is no longer defined.\nReload the definitions.")
        if key in context.selected_asset_keys:
            result = cascade.result(name)
            if result.succeeded:
                yield self._materialized(context, graph, name, result)
        selected = context.selected_asset_check_keys
        for check in self._checks(graph, name, key, result) if selected else ():
            if check.asset_check_key in selected:
                yield checks.as_result(check)
        if result and not result.succeeded:
            raise dg.Failure(result.reason, allow_retries=result.retryable)

    def _cascade(self, context: dg.AssetExecutionContext) -> "Cascade":
        from freshness_assets.orchestration.cascade import Cascade

        latest, run = self._latest, context.run
        if latest is None or latest.run.run_id != run.run_id:
            graph, ahead = self._project.graph(), []
            # A run that someone else put together may have other assets between ours.
            if AUTOMATIC_TAG in run.tags and _is_one_process(context):
                ahead = [
                    n for n in graph.order if self._specs.key(n) in (run.asset_selection or ())
                ]
            options = chosen_options(run, getattr(context.resources, OPTIONS_RESOURCE))
            latest = self._latest = Cascade(graph, run, options, ahead)
        return latest

    def _materialized(
        self,
        context: dg.AssetExecutionContext,
        graph: Graph,
        name: TableName,
        result: RefreshResult,
    ) -> dg.MaterializeResult:
        """Also when nothing changed: a step with no output would skip every join below it."""
        from freshness_assets.orchestration.metadata import refresh_metadata

        context.log.info(
            f"{name}: {result.outcome} (strategy {result.strategy}): {result.reason}\n"
            f"Cause: {result.cause.detail}"
        )
        loaded = self._project.loaded
        if name not in loaded.datasets or definition_hash(loaded, name) != result.definition:
            context.log.warning("This is the file's new definition. Reload to see it in the UI.")
        return dg.MaterializeResult(
            asset_key=self._specs.key(name),
            metadata=refresh_metadata(graph, result, self._specs.key),
            data_version=dg.DataVersion(result.data_version) if result.data_version else None,
        )

    def _checks(
        self, graph: Graph, name: TableName, key: dg.AssetKey, result: RefreshResult | None
    ) -> Iterator[dg.AssetCheckEvaluation]:
        yield checks.definition_check(key, graph.broken.get(name))
        if dataset := graph.datasets.get(name):
            counts = result.expectations if result else _recorded_counts(graph, name)
            yield from checks.expectation_checks(dataset, key, counts)
            if dataset.target_lag is not None:
                with suppress(KeyError):
                    yield checks.lag_check(dataset, key, self._project.survey().status(name))


def _is_one_process(context: dg.AssetExecutionContext) -> bool:
    chosen = context.run.run_config.get("execution") == IN_ONE_PROCESS
    return chosen or context.job_def.executor_def.name == dg.in_process_executor.name


def _recorded_counts(graph: Graph, name: TableName) -> tuple[ExpectationCount, ...]:
    """Every commit records the counts for its rows, so checks alone need no refresh."""
    from freshness_assets.refresh.record import read_record
    from freshness_assets.tables.warehouse import Warehouse

    if not graph.datasets[name].expectations:
        return ()
    record = read_record(Warehouse.of(graph.settings).latest(name))
    if record is None:
        raise FreshnessError(f"{name} has no rows to check yet.\nMaterialize it first.")
    return record.checked.counts
