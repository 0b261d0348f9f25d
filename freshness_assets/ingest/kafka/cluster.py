"""Asking a cluster for its partitions and offsets, and reading ranges of them.

No consumer group is joined and no offset is committed: positions are kept with the table.
"""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any

from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.kafka.client_config import client_config
from freshness_assets.ingest.kafka.options import (
    EARLIEST,
    LATEST,
    Offsets,
    TopicPartition,
    kafka_options,
)
from freshness_assets.problems import DefinitionError, FreshnessError, did_you_mean
from freshness_assets.storage.location import StorageError

_MESSAGES_AT_ONCE = 10_000
_POLL_SECONDS = 0.02
_OF_CONSUMERS = ("fetch.", "max.partition.", "group.", "session.", "isolation.", "check.")


class OffsetsLost(FreshnessError):
    """Messages that a stream had yet to read are no longer in their topic."""


class KafkaCluster:
    """`patience` is the most seconds to wait for an answer, if that is less than the option's."""

    def __init__(self, settings: Settings, read: KafkaRead, patience: float | None = None) -> None:
        self.read, self.options = read, kafka_options(read)
        self._config = client_config(settings, read)
        self._kafka = _library(read)
        with self._explaining():
            shared = (i for i in self._config.items() if not i[0].startswith(_OF_CONSUMERS))
            self._admin, self._errors = _admin_client(os.getpid(), tuple(shared))
            seconds = int(self._config["socket.timeout.ms"]) / 1000
            self._timeout = min(seconds, patience or seconds)
            self._metadata = self._admin.list_topics(timeout=self._timeout)
        self.id: str = self._metadata.cluster_id or ""

    def partitions(self) -> list[TopicPartition]:
        options, topics = self.options, self._metadata.topics
        names = [*options.topics, *(partition.topic for partition in options.assigned)]
        if options.pattern:
            names = [n for n in topics if options.pattern.fullmatch(n) and not n.startswith("__")]
        for name in (name for name in names if name not in topics):
            hint = did_you_mean(name, topics) or "\nCreate it, or let this user describe it."
            raise FreshnessError(f'Kafka shows no topic "{name}".{hint}', self.read.origin)
        found = {TopicPartition(name, n) for name in names for n in topics[name].partitions}
        for partition in (p for p in options.assigned if p not in found):
            raise FreshnessError(f"Kafka has no {partition}.\nCorrect assign.", self.read.origin)
        return sorted(set(options.assigned) or found)

    def topic_ids(self, names: Collection[str]) -> dict[str, str]:
        """A topic that is created again gets a new id. Only a cluster with a controller tells."""
        if not names or self._metadata.controller_id not in self._metadata.brokers:
            return {}
        with self._explaining():
            asked = self._kafka.TopicCollection(list(names))
            answers = self._admin.describe_topics(asked, request_timeout=self._timeout)
            return {name: str(answer.result().topic_id) for name, answer in answers.items()}

    def offsets(
        self, partitions: Collection[TopicPartition], at: Offsets
    ) -> dict[TopicPartition, int]:
        """`at` is `EARLIEST`, `LATEST` or a time. For a time after every message it gives -1."""
        kafka, spec = self._kafka, self._kafka.admin.OffsetSpec
        ends = {EARLIEST: spec.earliest(), LATEST: spec.latest()}
        wanted = at if isinstance(at, Mapping) else dict.fromkeys(partitions, at)
        asked = {
            kafka.TopicPartition(*p): ends.get(wanted[p]) or spec.for_timestamp(wanted[p])
            for p in partitions
        }
        if not asked:
            return {}
        committed = self._config["isolation.level"].lower() == "read_committed"
        level = kafka.IsolationLevel["READ_COMMITTED" if committed else "READ_UNCOMMITTED"]
        with self._explaining():
            answers = self._admin.list_offsets(
                asked, isolation_level=level, request_timeout=self._timeout
            )
            return {
                TopicPartition(p.topic, p.partition): a.result().offset for p, a in answers.items()
            }

    def messages(self, ranges: Mapping[TopicPartition, range]) -> Iterator[list[Any]]:
        """Compaction and transactions leave offsets without a message, also at a range's end."""
        ends = {(p.topic, p.number): span.stop for p, span in ranges.items() if span}
        if not ends:
            return
        kafka = self._kafka
        with self._explaining(), closing(self._consumer()) as consumer:
            consumer.assign([kafka.TopicPartition(*p, s.start) for p, s in ranges.items() if s])
            heard = time.monotonic()
            while ends:
                kept, events = [], consumer.consume(_MESSAGES_AT_ONCE, _POLL_SECONDS)
                for event in events:
                    place, offset, error = (
                        (event.topic(), event.partition()),
                        event.offset(),
                        event.error(),
                    )
                    if error and error.code() != kafka.KafkaError._PARTITION_EOF:
                        raise kafka.KafkaException(error)
                    if place not in ends:
                        continue
                    if not error and offset < ends[place]:
                        kept.append(event)
                    if offset + (not error) >= ends[place]:
                        del ends[place]
                        consumer.pause([kafka.TopicPartition(*place)])
                if not events and time.monotonic() - heard > self._timeout:
                    raise kafka.KafkaException(kafka.KafkaError(kafka.KafkaError._TIMED_OUT))
                yield kept
                heard = time.monotonic() if events else heard

    def _consumer(self) -> Any:
        fixed = {
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error" if self.options.fail_on_data_loss else "earliest",
            "fetch.queue.backoff.ms": 10,
            "log_level": 0,
        }
        group = {"group.id": f"{self.options.group_prefix}-reader"}
        return self._kafka.Consumer(group | self._config | fixed)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except self._kafka.KafkaException as failure:
            error, codes, origin = failure.args[0], self._kafka.KafkaError, self.read.origin
            if error.code() == codes._INVALID_ARG:
                raise DefinitionError(f"Kafka's client refuses: {error.str()}", origin) from None
            if error.code() == codes._AUTO_OFFSET_RESET:
                raise OffsetsLost(
                    f"Messages of {self.read.path} were deleted while they were being read.", origin
                ) from None
            self._admin.poll(0)
            cause = self._errors.pop() if self._errors else error.str()
            raise StorageError(
                f"{self.read.path} cannot be read: {cause}.\n"
                "Check the brokers' addresses and the security options.",
                origin,
            ) from None


@lru_cache(maxsize=32)
def _admin_client(process: int, config: tuple[tuple[str, str], ...]) -> tuple[Any, list[str]]:
    """A connection for each process, as none survives a fork; and its last error."""
    from confluent_kafka import KafkaError
    from confluent_kafka.admin import AdminClient

    errors: list[str] = []

    def note(error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors[:] = [error.str()]

    whole: dict[str, Any] = {**dict(config), "log_level": 0, "error_cb": note}
    return AdminClient(whole), errors


def _library(read: KafkaRead) -> Any:
    try:
        import confluent_kafka.admin
    except ModuleNotFoundError:
        raise DefinitionError(
            "Reading Kafka needs the kafka extra.\n"
            'Install it: pip install "freshness-assets[kafka]"',
            read.origin,
        ) from None
    return confluent_kafka
