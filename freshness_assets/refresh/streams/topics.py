"""A flow's positions in Kafka topics: what lies beyond them, and what is gone behind them."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from freshness_assets.definitions.datasets import Dataset, Flow
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.ingest.kafka.cluster import KafkaCluster
from freshness_assets.ingest.kafka.options import LATEST, TopicPartition
from freshness_assets.ingest.kafka.ranges import held_ranges
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.record import Record
from freshness_assets.refresh.streams.renames import under_current_names
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.scheduling.staleness import Staleness

_SECONDS_BETWEEN_LOOKS = 0.25
# A sensor serves every dataset, so a cluster that does not answer may not hold it up for long.
_SENSOR_PATIENCE = 2.0
_SECONDS_AFTER_A_FAULT = 20.0


class OffsetRange(NamedTuple):
    """What a flow has read of one partition: `messages` lay from `first` up to `next`."""

    cluster: str
    topic_id: str
    first: int
    next: int
    messages: int


Positions = dict[TopicPartition, OffsetRange]


@dataclass(frozen=True)
class _Look:
    token: int
    until: float
    found: Staleness | FreshnessError | None


_looks: WeakKeyDictionary[Graph, dict[object, _Look]] = WeakKeyDictionary()


def positions_of(state: FlowState) -> Positions:
    return {TopicPartition(*entry[:2]): OffsetRange(*entry[2:]) for entry in state.offsets or ()}


def stored_positions(positions: Positions) -> list[list[Any]]:
    return [[*partition, *position] for partition, position in sorted(positions.items())]


def topics_of(graph: Graph, flow: Flow) -> tuple[KafkaRead, ...]:
    """Those that the flow reads itself, or through plain views."""
    queries = [flow.query]
    for query in queries:
        views = (graph.datasets.get(name) for name in query.tables.values())
        queries += [view.query for view in views if view and view.query and not view.stored]
    return tuple(dict.fromkeys(read for query in queries for read in query.topics))


def pending_messages(
    graph: Graph, dataset: Dataset, record: Record, thorough: bool
) -> Staleness | None:
    """Unless `thorough`, the brokers are asked at most a few times a second."""
    if not graph.inputs(dataset.name).topics:
        return None
    looks = _looks.setdefault(graph, {})
    last = looks.get(dataset.name)
    last = last if last and last.token == record.token else None
    if last is None or thorough or time.monotonic() >= last.until:
        found: Staleness | FreshnessError | None
        try:
            found = _backlog(graph, dataset, record, None if thorough else _SENSOR_PATIENCE)
        except FreshnessError as error:
            found = error
        if isinstance(found, Staleness) and last and isinstance(last.found, Staleness):
            found = replace(found, since=last.found.since, origin=last.found.origin)
        failed = isinstance(found, FreshnessError)
        pause = _SECONDS_AFTER_A_FAULT if failed else _SECONDS_BETWEEN_LOOKS
        last = looks[dataset.name] = _Look(record.token, time.monotonic() + pause, found)
    if isinstance(last.found, FreshnessError):
        raise last.found.with_traceback(None)
    return last.found


def lost_messages(
    graph: Graph, flow: Flow | None, now: FlowState, then: FlowState
) -> Iterator[str]:
    """A phrase for each partition that cannot give again what was read from `then` to `now`.

    Compaction shows in no offset, so the messages are counted.
    """
    later, earlier = positions_of(now), positions_of(then)
    spans, counts = {}, Counter[TopicPartition]()
    for partition, position in later.items():
        before = earlier.get(partition, position._replace(next=position.first, messages=0))
        if position.messages > before.messages:
            spans[partition] = range(before.next, position.next)
            # A full refresh in between may have started at an earlier offset.
            counts[partition] = min(position.messages - before.messages, len(spans[partition]))
    for read in topics_of(graph, flow) if flow and spans else ():
        cluster = KafkaCluster(graph.settings, read)
        held = {p: span for p, span in held_ranges(cluster).items() if p in spans}
        ids = cluster.topic_ids({partition.topic for partition in held})
        asked = {
            p: range(max(spans[p].start, span.start), min(spans[p].stop, span.stop))
            for p, span in held.items()
            if is_same_topic(later[p], cluster, ids.get(p.topic, ""))
        }
        for messages in cluster.messages(asked):
            counts.subtract(TopicPartition(m.topic(), m.partition()) for m in messages)
    for partition, count in sorted((+counts).items()):
        yield f"{count:,} of the messages that it read from {partition} are gone"


def is_same_topic(position: OffsetRange, cluster: KafkaCluster, topic_id: str) -> bool:
    is_recreated = position.topic_id and topic_id and position.topic_id != topic_id
    return position.cluster == cluster.id and not is_recreated


def _backlog(
    graph: Graph, dataset: Dataset, record: Record, patience: float | None
) -> Staleness | None:
    flows, waiting = under_current_names(dataset, StreamState.of(record)).flows, 0
    for flow in (flow for flow in dataset.flows if not flow.once):
        positions = positions_of(flows.get(flow.name, FlowState()))
        for read in topics_of(graph, flow):
            cluster = KafkaCluster(graph.settings, read, patience)
            waiting += _beyond(cluster, positions, asks_ids=patience is None)
    if not waiting:
        return None
    now = time.time()
    return Staleness("source", f"Kafka has {waiting:,} new offset{'s' * (waiting > 1)}", now, now)


def _beyond(
    cluster: KafkaCluster, positions: Mapping[TopicPartition, OffsetRange], asks_ids: bool
) -> int:
    """A partition that went back, or was replaced, counts too: it is for a refresh to say so."""
    ends, count = cluster.offsets(cluster.partitions(), LATEST), 0
    ids = cluster.topic_ids({partition.topic for partition in ends} if asks_ids else ())
    for partition, end in ends.items():
        if (position := positions.get(partition)) is None:
            count += end
        elif is_same_topic(position, cluster, ids.get(partition.topic, "")):
            count += abs(end - position.next)
        else:
            count += max(end, 1)
    return count
