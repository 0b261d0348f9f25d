"""The Kafka messages that one flow takes in during one refresh."""

from dataclasses import dataclass, field

from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.duck.text import Sql
from freshness_assets.ingest.kafka.cluster import KafkaCluster, OffsetsLost
from freshness_assets.ingest.kafka.options import LATEST, TopicPartition
from freshness_assets.ingest.kafka.ranges import held_ranges, limited, starting_offsets
from freshness_assets.ingest.kafka.rows import fetch_messages
from freshness_assets.problems import DefinitionError, counted
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.appended import Appended
from freshness_assets.refresh.streams.topics import OffsetRange, Positions, is_same_topic


@dataclass
class MessageBatch:
    """`positions` move on as topics are read."""

    attempt: RefreshAttempt
    flow: Flow
    positions: Positions
    is_first: bool
    limits: Positions = field(default_factory=dict)
    """Where a batch that is being made again ended."""
    batches_left: int = 0
    """How many more refreshes `maxOffsetsPerTrigger` needs for what the topics hold now."""
    partitions: set[TopicPartition] = field(default_factory=set)
    started: set[TopicPartition] = field(default_factory=set)
    """Those of `partitions` in which the flow had no position."""
    taken: dict[KafkaRead, Appended] = field(default_factory=dict)

    def appended(self, read: KafkaRead) -> Appended:
        if read not in self.taken:
            self.taken[read] = self._fetch(KafkaCluster(self.attempt.settings, read))
        return self.taken[read]

    def _fetch(self, cluster: KafkaCluster) -> Appended:
        held, options, before = held_ranges(cluster), cluster.options, dict(self.positions)
        if options.ending_offsets is not None:
            raise DefinitionError(
                "A stream has no end.\nRemove endingOffsets.", cluster.read.origin
            )
        if shared := sorted(self.partitions.intersection(held)):
            raise DefinitionError(
                f"This query reads the topic {shared[0].topic} twice, with different options.\n"
                "Read it once, in a CTE or a table of its own.",
                cluster.read.origin,
            )
        self.partitions.update(held)
        self.started.update(held.keys() - self.positions.keys())
        ids = cluster.topic_ids({partition.topic for partition in held})
        # As in Spark, a partition or a topic that appears later is read from its beginning.
        starts = {partition: span.start for partition, span in held.items()}
        if self.is_first:
            starts = starting_offsets(cluster, held, LATEST)
        starts |= {p: limit.first for p, limit in self.limits.items() if p in held}
        waiting, losses = {}, []
        for partition, span in held.items():
            start, topic_id = starts[partition], ids.get(partition.topic, "")
            position = self.positions.get(partition) or OffsetRange(
                cluster.id, topic_id, start, start, 0
            )
            if loss := _loss(partition, position, span, is_same_topic(position, cluster, topic_id)):
                losses.append(loss)
                position = OffsetRange(cluster.id, topic_id, span.start, span.start, 0)
            self.positions[partition] = position._replace(topic_id=topic_id or position.topic_id)
            waiting[partition] = range(position.next, span.stop)
        if losses and options.fail_on_data_loss:
            raise self._stopped(losses[0], cluster.read)
        # A full refresh replaces the table, which may not be seen half built.
        most = None if self.attempt.full or self.flow.once else options.most_per_batch
        ranges = limited(waiting, most)
        if self.limits.keys() & held.keys():
            ends = {partition: limit.next for partition, limit in self.limits.items()}
            ranges = {p: span[: max(ends.get(p, 0) - span.start, 0)] for p, span in waiting.items()}
        rows, counts = fetch_messages(self.attempt.connection, cluster, ranges)
        for partition, span in ranges.items():
            position = self.positions[partition]
            messages = position.messages + counts[partition]
            self.positions[partition] = position._replace(next=span.stop, messages=messages)
        taken, total = (sum(map(len, each.values())) for each in (ranges, waiting))
        if taken < total:
            # Shares are rounded down, so a batch can fall short by one for each partition.
            least = max((most or 1) - len(ranges), 1)
            self.batches_left = max(self.batches_left, -((taken - total) // least))
        return _described(rows, counts.total(), self.positions != before, cluster.read, losses)

    def _stopped(self, loss: str, read: KafkaRead) -> OffsetsLost:
        name = self.attempt.dataset.name
        return OffsetsLost(
            f"{name} is stopped, with its rows as they were: {loss}.\n"
            "To go on with the messages that are left, set failOnDataLoss to false.\n"
            f"To start again, run `freshness refresh --full {name}`.",
            read.origin,
        )


def _loss(partition: TopicPartition, position: OffsetRange, held: range, is_same: bool) -> str:
    if not is_same:
        return f"the topic {partition.topic} was created again, or is on another cluster"
    if position.next > held.stop:
        return f"{partition} ends at offset {held.stop}, before the stream's {position.next}"
    if position.next < held.start:
        return (
            f"offsets {position.next} to {held.start - 1} of {partition} were deleted "
            "before they were read"
        )
    return ""


def _described(rows: Sql, count: int, moved: bool, read: KafkaRead, losses: list[str]) -> Appended:
    summary = f"{counted(count, 'message')} of {read.path}"
    if losses:
        return Appended(rows, not count, f"{summary}, though {'; '.join(losses)}", losses[0])
    return Appended(rows, not count, summary if moved else "")
