"""Messages as rows, in a temporary table that spills like any other."""

import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.duck.types import type_sql
from freshness_assets.ingest.kafka.cluster import KafkaCluster
from freshness_assets.ingest.kafka.options import TopicPartition, message_schema
from freshness_assets.ingest.kafka.ranges import Ranges, whole_ranges
from freshness_assets.libraries import DuckConnection

_HEADERS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.binary())]))


def whole_topic(connection: DuckConnection, settings: Settings, read: KafkaRead) -> Sql:
    cluster = KafkaCluster(settings, read)
    return fetch_messages(connection, cluster, whole_ranges(cluster))[0]


def fetch_messages(
    connection: DuckConnection, cluster: KafkaCluster, ranges: Ranges
) -> tuple[Sql, Counter[TopicPartition]]:
    """A SELECT of the messages, and how many came from each partition."""
    schema, table = message_schema(cluster.read), identifier(f"kafka_{secrets.token_hex(6)}")
    columns = joined(sql("{} {}", identifier(f.name), type_sql(f.type)) for f in schema)
    connection.execute(sql("CREATE TEMP TABLE {} ({})", table, columns))
    for messages in filter(None, cluster.messages(ranges)):
        connection.register("arrived_messages", _rows(messages, schema[-1].name == "headers"))
        connection.execute(sql("INSERT INTO {} SELECT * FROM arrived_messages", table))
        connection.unregister("arrived_messages")
    counted = connection.execute(
        sql('SELECT topic, "partition", count(*) FROM {} GROUP BY ALL', table)
    )
    counts = Counter({TopicPartition(topic, n): count for topic, n, count in counted.fetchall()})
    return sql("SELECT * FROM {}", table), counts


def _rows(messages: Sequence[Any], with_headers: bool) -> pa.Table:
    kinds, times = zip(*(message.timestamp() for message in messages), strict=True)
    columns = {
        "key": pa.array([message.key() for message in messages], pa.large_binary()),
        "value": pa.array([message.value() for message in messages], pa.large_binary()),
        "topic": pa.array([message.topic() for message in messages], pa.string()),
        "partition": pa.array([message.partition() for message in messages], pa.int32()),
        "offset": pa.array([message.offset() for message in messages], pa.int64()),
        "timestamp": pa.array(times, pa.timestamp("ms", "UTC")),
        # The Java client counts these from -1, and librdkafka from 0.
        "timestampType": pa.array([kind - 1 for kind in kinds], pa.int32()),
    }
    if with_headers:
        columns["headers"] = pa.array([m.headers() or None for m in messages], _HEADERS)
    return pa.table(columns)
