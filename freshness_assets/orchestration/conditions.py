"""Throttles, schedules and target lags as automation conditions, and the sensors for them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every, OnUpdate
from freshness_assets.orchestration.causes import AUTOMATIC_TAG, cause_tag, note_causes
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.requester import WAITS_TAG, Requester, Round
from freshness_assets.scheduling.decision import format_duration

# Dagster refuses more than 500, and evaluates all of a sensor's conditions when one is to fire.
SHARD_SIZE = 200


def timer_labels(graph: Graph) -> dict[TableName, str]:
    """The datasets that wait for a time, and the name of the condition that says which."""
    promised = [name for name in graph.order if graph.datasets[name].target_lag is not None]
    promising = graph.upstream(promised)
    labels = {}
    for name in graph.order:
        dataset, words = graph.datasets[name], []
        match dataset.trigger:
            case OnUpdate(at_most_every=gap) if gap:
                words.append(f"on update, at most every {format_duration(gap)}")
            case Cron(expression=expression, time_zone=zone):
                words.append(f"schedule {expression} ({zone})")
            case Every(interval=interval):
                words.append(f"schedule every {format_duration(interval)}")
        if dataset.target_lag is not None and (words or dataset.trigger is None):
            words.append(f"target lag {format_duration(dataset.target_lag)}")
        elif name in promising and dataset.trigger is None:
            words.append("for a target lag downstream")
        if words:
            labels[name] = ", ".join(words)
    return labels


class Shard:
    """The conditions that one sensor evaluates, and the round that they share in a tick."""

    def __init__(self, project: LiveProject, names: Sequence[TableName], wait: float) -> None:
        self.names = names
        self.wait = wait
        self.keys: dict[TableName, dg.AssetKey] = {}
        self.customised = False
        """Whether a hook has changed a condition, which may then fire when ours would not."""
        self.cause: dict[str, str] = {}
        """The tag that says why the last evaluation requested a run."""
        self._project = project
        self._requester: Requester | None = None
        self._tick: tuple[object, Round, frozenset[TableName]] | None = None

    @property
    def requester(self) -> Requester:
        # The keys are known only after the specs, which hold the conditions, were customised.
        self._requester = self._requester or Requester(self._project, self.keys)
        return self._requester

    def round_of(self, context: dg.AutomationContext) -> tuple[Round, frozenset[TableName]]:
        view = context.asset_graph_view
        if self._tick is None or self._tick[0] is not view:
            survey = self._project.survey()
            if context.evaluation_time > datetime.now(UTC):
                survey = self._project.monitor().survey(context.evaluation_time)
            decided = self.requester.decide(view.instance, survey)
            # Dagster makes one run of a tick's requests. The next tick follows at once if we wait.
            runs = decided.runs[:1] if self.wait else decided.runs
            requested = frozenset(name for run in runs for name in run)
            note_causes(decided.survey, requested)
            self.cause = cause_tag(decided.survey, sorted(requested))
            self._tick = view, decided, requested
        return self._tick[1:]


class IsDue(dg.AutomationCondition):
    """True when the dataset's trigger fires and no run is already about to refresh it."""

    def __init__(self, shard: Shard, dataset: TableName, label: str) -> None:
        self._shard, self._dataset, self._label = shard, dataset, label

    @property
    def name(self) -> str:
        return self._label

    @property
    def description(self) -> str:
        return "A change has not reached the table, and its time has come."

    def get_label(self) -> str:
        return self._label

    def evaluate(self, context: dg.AutomationContext) -> dg.AutomationResult:
        decided, requested = self._shard.round_of(context)
        due = self._dataset in requested
        reason = decided.reason(self._dataset)
        return dg.AutomationResult(
            context,
            context.candidate_subset if due else context.get_empty_subset(),
            # Dagster keeps an evaluation only if its result or the names of its metadata change.
            metadata={reason: dg.MetadataValue.text("runs" if due else "waits")},
        )


class _ConditionSensor(dg.AutomationConditionSensorDefinition):
    """Evaluating conditions is dear, so a tick does it only when one has something new to say."""

    shard: Shard
    _said: list[str] | None = None

    def evaluate_tick(self, context: dg.SensorEvaluationContext) -> Any:
        for current in self.shard.requester.rounds(context, self.shard.wait):
            reasons = [current.reason(name) for name in self.shard.keys]
            if current.runs or (reasons != self._said and not current.held):
                break
        else:
            if context.cursor and not self.shard.customised:
                return self._skip(context, current.summary(self.shard.keys))
        self._said = reasons
        context.log.setLevel(logging.WARNING)
        tick = super().evaluate_tick(context)
        for request in tick.run_requests or ():
            # Dagster builds these requests, and takes only fixed tags for them.
            cast(dict[str, str], request.tags).update(self.shard.cause)
        return tick

    def _skip(self, context: dg.SensorEvaluationContext, reason: str) -> Any:
        idle = dg.SensorDefinition(self.name, evaluation_fn=lambda: dg.SkipReason(reason))
        return idle.evaluate_tick(context)


def make_shards(project: LiveProject, timed: Mapping[TableName, str], wait: float) -> list[Shard]:
    """Datasets that read each other stay together where they fit, and can then share a run."""
    names = list(_depth_first(project.loaded, timed))
    starts = range(0, len(names), SHARD_SIZE)
    return [Shard(project, names[start : start + SHARD_SIZE], wait) for start in starts]


def condition_sensor(shard: Shard, name: str) -> dg.SensorDefinition:
    sensor = _ConditionSensor(
        name,
        target=dg.AssetSelection.assets(*shard.keys.values()),
        description="Refreshes the datasets that have a throttle, a schedule or a target lag.",
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=1,
        use_user_code_server=True,
        run_tags={AUTOMATIC_TAG: "true"},
        tags={WAITS_TAG: ""} if shard.wait else None,
    )
    sensor.shard = shard
    return sensor


def _depth_first(graph: Graph, wanted: Mapping[TableName, str]) -> Iterator[TableName]:
    seen: set[TableName] = set()
    pending = list(wanted)[::-1]
    while pending:
        if (name := pending.pop()) in wanted and name not in seen:
            seen.add(name)
            yield name
            pending += (*graph.children(name), *graph.parents(name))
