"""Which offsets a read of Kafka starts and ends at."""

from collections.abc import Mapping, Sequence

from freshness_assets.ingest.kafka.cluster import KafkaCluster, OffsetsLost
from freshness_assets.ingest.kafka.options import EARLIEST, LATEST, Offsets, TopicPartition
from freshness_assets.problems import DefinitionError, FreshnessError

Ranges = Mapping[TopicPartition, range]


def held_ranges(cluster: KafkaCluster) -> dict[TopicPartition, range]:
    """The offsets that each partition has now."""
    partitions = cluster.partitions()
    first, end = (cluster.offsets(partitions, side) for side in (EARLIEST, LATEST))
    return {partition: range(first[partition], end[partition]) for partition in partitions}


def starting_offsets(
    cluster: KafkaCluster, held: Ranges, default: int
) -> dict[TopicPartition, int]:
    options = cluster.options
    if options.starting_times is None:
        given = default if options.starting_offsets is None else options.starting_offsets
        return _resolved(cluster, "startingOffsets", given, held)
    _require_all(cluster, "startingOffsetsByTimestamp", options.starting_times, list(held))
    found = cluster.offsets(held, options.starting_times)
    for partition in (p for p in held if found[p] < 0 and not options.latest_if_none_later):
        raise FreshnessError(
            f"There is no message at or after the starting time in {partition}.\n"
            "To start at its end, set startingOffsetsByTimestampStrategy to latest.",
            cluster.read.origin,
        )
    return {p: held[p].stop if found[p] < 0 else found[p] for p in held}


def whole_ranges(cluster: KafkaCluster) -> dict[TopicPartition, range]:
    """What a read without STREAM covers."""
    held, ending = held_ranges(cluster), cluster.options.ending_offsets
    starts = starting_offsets(cluster, held, EARLIEST)
    ends = _resolved(cluster, "endingOffsets", LATEST if ending is None else ending, held)
    for partition, span in held.items():
        is_lost = starts[partition] < span.start or ends[partition] > span.stop
        if is_lost and cluster.options.fail_on_data_loss:
            raise OffsetsLost(
                f"Kafka holds only offsets {span.start} to {span.stop} of {partition}.\n"
                "Ask for offsets among those, or set failOnDataLoss to false.",
                cluster.read.origin,
            )
    return {p: range(max(starts[p], s.start), min(ends[p], s.stop)) for p, s in held.items()}


def limited(ranges: Ranges, most: int | None) -> dict[TopicPartition, range]:
    """As in Spark, each partition gets its share of `most`, and at least one offset."""
    total = sum(map(len, ranges.values()))
    if most is None or total <= most:
        return dict(ranges)
    return {p: span[: max(len(span) * most // total, 1)] for p, span in ranges.items()}


def _resolved(
    cluster: KafkaCluster, option: str, given: Offsets, held: Ranges
) -> dict[TopicPartition, int]:
    _require_all(cluster, option, given, list(held))
    wanted = given if isinstance(given, Mapping) else dict.fromkeys(held, given)
    return {
        p: {EARLIEST: span.start, LATEST: span.stop}.get(wanted[p], wanted[p])
        for p, span in held.items()
    }


def _require_all(
    cluster: KafkaCluster, option: str, given: Offsets, partitions: Sequence[TopicPartition]
) -> None:
    if isinstance(given, Mapping) and (odd := sorted(set(partitions) ^ given.keys())):
        fault = "names" if odd[0] in given else "leaves out"
        raise DefinitionError(
            f"{option} {fault} {odd[0]}.\nList exactly the partitions that are read.",
            cluster.read.origin,
        )
