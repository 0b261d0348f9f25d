"""The options of `read_kafka` and of Spark's `kafka` source."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from freshness_assets.definitions import types as t
from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.secrets import revealed

LATEST, EARLIEST = -1, -2
"""As Spark's JSON of offsets writes them."""

_SELECTORS = ("subscribe", "subscribePattern", "assign")
_NAMES = (
    *_SELECTORS,
    *("startingOffsets", "startingTimestamp", "startingOffsetsByTimestamp", "endingOffsets"),
    *("startingOffsetsByTimestampStrategy", "maxOffsetsPerTrigger", "failOnDataLoss"),
    *("includeHeaders", "groupIdPrefix", "minPartitions"),
)
_HEADER = t.StructType((t.Field("key", t.STRING), t.Field("value", t.BINARY)))
_COLUMNS = (
    t.Field("key", t.BINARY),
    t.Field("value", t.BINARY),
    t.Field("topic", t.STRING),
    t.Field("partition", t.INT),
    t.Field("offset", t.BIGINT),
    t.Field("timestamp", t.TIMESTAMP),
    t.Field("timestampType", t.INT),
)


class TopicPartition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"partition {self.number} of {self.topic}"


Offsets = int | Mapping[TopicPartition, int]
"""One value for every partition, or one for each."""


@dataclass(frozen=True)
class KafkaOptions:
    """One of `topics`, `pattern` and `assigned` says what is read."""

    client: Mapping[str, str] = field(repr=False)
    """The `kafka.*` options, without that prefix."""
    topics: tuple[str, ...]
    pattern: re.Pattern[str] | None
    assigned: tuple[TopicPartition, ...]
    starting_offsets: Offsets | None
    starting_times: Offsets | None
    """In milliseconds since the epoch."""
    latest_if_none_later: bool
    ending_offsets: Offsets | None
    most_per_batch: int | None
    fail_on_data_loss: bool
    group_prefix: str

    @property
    def skips_existing(self) -> bool:
        """Whether a stream that starts now passes over all that some partition holds."""
        given = LATEST if self.starting_offsets is None else self.starting_offsets
        offsets = given.values() if isinstance(given, Mapping) else [given]
        return self.starting_times is None and LATEST in offsets


def message_schema(read: KafkaRead) -> t.Schema:
    has_headers = dict(read.options).get("includeheaders", "").strip().lower() == "true"
    return (*_COLUMNS, t.Field("headers", t.ArrayType(_HEADER))) if has_headers else _COLUMNS


def unstreamed(read: KafkaRead) -> DefinitionError:
    return DefinitionError(
        "A dataset reads Kafka only as a stream, since a topic lets its messages go.\n"
        "Load it into a streaming table, with STREAM read_kafka(…) or readStream, and read that.",
        read.origin,
    )


def kafka_options(read: KafkaRead, with_secrets: bool = True) -> KafkaOptions:
    """Without secrets, the client's options keep the references to them."""
    try:
        given = {
            key: revealed(value) if with_secrets or not key.startswith("kafka.") else value
            for key, value in read.options
        }
        return _parsed(given)
    except KeyError as unset:
        message = f"A secret in the options of Kafka has no value.\nSet {unset.args[0]}."
        raise DefinitionError(message, read.origin) from None
    except DefinitionError as error:
        raise DefinitionError(error.problem.message, read.origin) from None


def _parsed(given: Mapping[str, str]) -> KafkaOptions:
    client = {k.removeprefix("kafka."): v for k, v in given.items() if k.startswith("kafka.")}
    known = set(map(str.lower, _NAMES))
    for key in (key for key in given if key not in known and not key.startswith("kafka.")):
        hint = did_you_mean(key, _NAMES) or "\ndocs/kafka.md lists those that are."
        raise DefinitionError(f"The Kafka option {key} is not supported.{hint}")
    if not client.get("bootstrap.servers", "").strip():
        raise DefinitionError(
            "A read of Kafka needs its brokers.\nGive bootstrapServers, or kafka.bootstrap.servers."
        )
    chosen = [name for name in _SELECTORS if name.lower() in given]
    topics = tuple(filter(None, map(str.strip, given.get("subscribe", "").split(","))))
    pattern, assigned = _pattern(given), _assigned(given)
    if len(chosen) != 1 or not (topics or pattern or assigned):
        raise DefinitionError(
            "A read of Kafka names its topics in exactly one way.\n"
            "Give subscribe, subscribePattern or assign."
        )
    _flag(given, "includeHeaders", False)
    _number(given, "minPartitions", 1)  # Checked only: the engine spreads the work by itself.
    time = _number(given, "startingTimestamp", 0)
    strategy = _choice(given, "startingOffsetsByTimestampStrategy", ("error", "latest"))
    return KafkaOptions(
        client,
        topics,
        pattern,
        assigned,
        _offsets(given, "startingOffsets"),
        _by_partition(given, "startingOffsetsByTimestamp", 0) if time is None else time,
        strategy == "latest",
        _offsets(given, "endingOffsets"),
        _number(given, "maxOffsetsPerTrigger", 1),
        _flag(given, "failOnDataLoss", True),
        given.get("groupidprefix", "freshness-assets"),
    )


def _pattern(given: Mapping[str, str]) -> re.Pattern[str] | None:
    text = given.get("subscribepattern", "").strip()
    try:
        return re.compile(text) if text else None
    except re.error as error:
        raise DefinitionError(f"subscribePattern is not a regular expression: {error}.") from None


def _assigned(given: Mapping[str, str]) -> tuple[TopicPartition, ...]:
    if "assign" not in given:
        return ()
    try:
        listed = json.loads(given["assign"]).items()
        return tuple(TopicPartition(topic, _whole(n, 0)) for topic, ns in listed for n in ns)
    except (ValueError, TypeError, AttributeError):
        raise DefinitionError('assign must be JSON such as {"orders": [0, 1]}.') from None


def _offsets(given: Mapping[str, str], name: str) -> Offsets | None:
    word = given.get(name.lower(), "").strip().lower()
    return {"latest": LATEST, "earliest": EARLIEST}.get(word) or _by_partition(given, name, -2)


def _by_partition(given: Mapping[str, str], name: str, least: int) -> Offsets | None:
    if name.lower() not in given:
        return None
    try:
        return {
            TopicPartition(topic, int(number)): _whole(value, least)
            for topic, values in json.loads(given[name.lower()]).items()
            for number, value in values.items()
        }
    except (ValueError, TypeError, AttributeError):
        words = "earliest, latest or " if least < 0 else ""
        raise DefinitionError(
            f'{name} must be {words}JSON such as {{"orders": {{"0": 23, "1": 5}}}}.'
        ) from None


def _whole(value: object, least: int) -> int:
    if type(value) is not int or not least <= value < 2**63:
        raise ValueError(value)
    return value


def _number(given: Mapping[str, str], name: str, least: int) -> int | None:
    try:
        return _whole(int(given[name.lower()]), least) if name.lower() in given else None
    except ValueError:
        raise DefinitionError(f"{name} must be a whole number, {least} or more.") from None


def _flag(given: Mapping[str, str], name: str, default: bool) -> bool:
    words = ("true", "false")
    return _choice(given, name, words if default else words[::-1]) == "true"


def _choice(given: Mapping[str, str], name: str, words: tuple[str, ...]) -> str:
    """The first word is the default."""
    word = given.get(name.lower(), words[0]).strip().lower()
    if word not in words:
        raise DefinitionError(f"{name} must be {' or '.join(words)}.")
    return word
