"""The sensor that watches sources, reports their changes and requests on-update refreshes."""

import time
from collections.abc import Mapping
from typing import Any

import dagster as dg

from freshness_assets.definitions.names import TableName
from freshness_assets.orchestration.causes import AUTOMATIC_TAG, cause_tag, note_causes
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.requester import WAITS_TAG, Requester, Round
from freshness_assets.orchestration.specs import Specs
from freshness_assets.orchestration.steps import IN_ONE_PROCESS
from freshness_assets.orchestration.switches import Switches

# News that starts no run, such as a busy source under a long throttle, ends a tick no sooner.
_SHORTEST_QUIET_TICK_SECONDS = 1.0
_LISTED_ERRORS = 10


class Watcher:
    def __init__(
        self,
        project: LiveProject,
        specs: Specs,
        keys: Mapping[TableName, dg.AssetKey],
        wait: float,
    ) -> None:
        self._project = project
        self._specs = specs
        self._requester = Requester(project, keys)
        self._switches = Switches(project.loaded)
        self._wait = wait
        self._said = ""

    def sensor(self, name: str) -> dg.SensorDefinition:
        def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            return self._tick(context)

        keys = self._requester.keys.values()
        return dg.SensorDefinition(
            name,
            evaluation_fn=tick,
            asset_selection=dg.AssetSelection.assets(*keys) if keys else None,
            description="Reports changes of sources, and refreshes what reads them on update.",
            default_status=dg.DefaultSensorStatus.RUNNING,
            minimum_interval_seconds=1,
            tags={WAITS_TAG: ""} if self._wait else None,
        )

    def _tick(self, context: dg.SensorEvaluationContext) -> dg.SensorResult:
        from freshness_assets.orchestration.events import Reporter

        reporter = Reporter(context, self._specs, self._project.loaded)
        started, previous, words, fault = time.monotonic(), None, "", None
        for current in self._requester.rounds(context, self._wait):
            self._switches.look(context.instance, at_once=previous is None)
            if fault != self._project.fault:
                previous, fault = None, self._project.fault
            if previous is None or current.survey is not previous.survey:
                reporter.observe(current.survey, fault)
            if current.runs:
                break
            if current is not previous:
                previous, words = current, self._skip_reason(current)
            if reporter.told.backlog:
                break
            news = reporter or words != self._said
            if news and time.monotonic() - started >= _SHORTEST_QUIET_TICK_SECONDS:
                break
        self._said = "" if current.runs else words
        note_causes(current.survey, (name for run in current.runs for name in run))
        events = reporter.finish(current.survey, hurried=bool(current.runs))
        return dg.SensorResult(
            run_requests=[self._request(context, current, run) for run in current.runs],
            skip_reason=self._said or None,
            asset_events=list(events),
            cursor=reporter.told.encode(),
        )

    def _request(
        self, context: dg.SensorEvaluationContext, current: Round, run: list[TableName]
    ) -> dg.RunRequest:
        return dg.RunRequest(
            asset_selection=[self._requester.keys[name] for name in run],
            run_config=_in_one_process(context),
            tags={AUTOMATIC_TAG: "true", **cause_tag(current.survey, run)},
        )

    def _skip_reason(self, current: Round) -> str:
        graph = current.survey.graph
        words = current.summary((*sorted(graph.broken), *graph.order))
        edited = "\ndefinition files were edited; reload to see them here"
        faults = filter(None, (self._project.fault, *graph.stray_errors[:_LISTED_ERRORS]))
        return (
            "".join(f"{fault}\n" for fault in faults)
            + words
            + (edited if self._project.edited else "")
        )


def _in_one_process(context: dg.SensorEvaluationContext) -> dict[str, Any]:
    """Dagster's default executor starts Python anew for each step, unless it is told not to."""
    job = context.repository_def and context.repository_def.get_implicit_global_asset_job_def()
    if job and job.executor_def.name == dg.multi_or_in_process_executor.name:
        return {"execution": IN_ONE_PROCESS}
    return {}
