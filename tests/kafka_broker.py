"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback."""

import socket
import struct

import confluent_kafka

_CONTROL_BATCH = 0x30


class Broker:
    """It lives as long as this object. A topic appears, with four partitions, when first used."""

    def __init__(self):
        self._producer = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        [broker] = self._producer.list_topics(timeout=10).brokers.values()
        self._place = broker.host, broker.port
        self.address = f"{broker.host}:{broker.port}"

    def send(self, topic, *values, partition=0, **details):
        for value in values:
            self._producer.produce(topic, value, partition=partition, **details)
        assert self._producer.flush(10) == 0

    def expire(self, topic):
        """Push every message out of partition 0: the mock keeps only a few megabytes."""
        for _ in range(7):
            self.send(topic, b" " * 900_000)

    def end_transaction(self, topic):
        """Write a commit marker, which takes an offset and is no message. The mock writes none."""
        record = b"\0\0\0\x08" + struct.pack(">hh", 0, 1) + b"\x0c" + bytes(6) + b"\0"
        header = struct.pack(">ibIhiqqqhii", 0, 2, 0, _CONTROL_BATCH, 0, 0, 0, -1, -1, -1, 1)
        batch = header + bytes([len(record) * 2]) + record
        batch = struct.pack(">qi", 0, len(batch)) + batch
        request = struct.pack(">hhihhhiih", 0, 3, 1, -1, -1, 1, 1000, 1, len(topic))
        request += topic.encode() + struct.pack(">iii", 1, 0, len(batch)) + batch
        with socket.create_connection(self._place, timeout=10) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            assert connection.recv(1024)
