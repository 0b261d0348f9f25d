"""Kafka as a source, against librdkafka's mock cluster."""

import json
from datetime import UTC, datetime

import pytest

from freshness_assets.definitions.queries import KafkaRead
from freshness_assets.ingest.kafka.client_config import client_config
from freshness_assets.ingest.kafka.cluster import KafkaCluster
from freshness_assets.refresh.streams import topics
from freshness_assets.status.monitor import Monitor

pytest.importorskip("confluent_kafka")

from tests.kafka_broker import Broker

EARLIEST = "startingOffsets => 'earliest'"
JAAS = "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule required"


@pytest.fixture
def broker():
    return Broker()


@pytest.fixture
def stream(broker, define):
    def stream(*options, selector="subscribe => 'orders'", columns="trim(string(value)) AS v"):
        given = ", ".join([f"bootstrapServers => '{broker.address}'", selector, *options])
        define(
            "CREATE STREAMING TABLE t TRIGGER ON UPDATE AS "
            f"SELECT {columns} FROM STREAM read_kafka({given}) WHERE NOT length(value) <=> 900000"
        )

    return stream


def values(project):
    return "".join(value for (value,) in project.rows("t"))


def test_messages_have_sparks_columns(project, broker, stream):
    broker.send("orders", b"\xff", partition=2, key="k", timestamp=1500, headers=[("h", b"1")])
    broker.send("orders", None, timestamp=1000)
    stream(EARLIEST, "includeHeaders => true", columns="*")
    project.refresh()
    at = [datetime.fromtimestamp(seconds, UTC) for seconds in (1, 1.5)]
    assert project.rows("t") == [
        (None, None, "orders", 0, 0, at[0], 0, None),
        (b"k", b"\xff", "orders", 2, 0, at[1], 0, [{"key": "h", "value": b"1"}]),
    ]
    names = "key value topic partition offset timestamp timestampType headers"
    assert [field.name for field in project.delta("t").schema().fields] == names.split()
    assert "kafka://orders" in project.run("lineage", "t").out
    assert [project.run(*words).status for words in (["check"], ["explain", "t"])] == [0, 0]


def test_only_new_offsets_make_it_due_and_markers_leave_it_idle(
    project, broker, stream, monkeypatch
):
    monkeypatch.setattr(topics, "_SECONDS_BETWEEN_LOOKS", 0)
    broker.send("orders", "x")
    stream()
    project.refresh()
    monitor = Monitor(project.graph())
    assert not monitor.survey().to_run() and not monitor.has_news()
    broker.send("orders", "a")
    broker.end_transaction("orders")
    broker.send("orders", "b")
    broker.end_transaction("orders")
    assert monitor.has_news()
    [facts] = monitor.survey().facts.values()
    assert facts.staleness.reason == "Kafka has 4 new offsets" and not monitor.has_news()
    assert project.refresh()["t"]["reason"] == "took in 2 messages of kafka://orders"
    broker.end_transaction("orders")
    project.refresh()
    version = project.delta("t").version()
    assert [facts.staleness for facts in monitor.survey().facts.values()] == [None]
    project.refresh()
    assert (values(project), project.delta("t").version()) == ("ab", version)
    assert "startingOffsets is latest" in project.refresh("--full", status=1)["t"]["reason"]


def test_a_limit_makes_several_commits_even_across_gaps(project, broker, stream):
    broker.send("orders", *"abc")
    for _ in range(3):
        broker.end_transaction("orders")
    broker.send("orders", *"de")
    stream(EARLIEST, "maxOffsetsPerTrigger => 2")
    assert project.refresh()["t"]["rows_added"] == 5
    assert (values(project), project.delta("t").version()) == ("abcde", 3)
    assert project.run("rewind", "t", "--to", "0").status == 0
    assert values(project) == "ab"
    project.refresh()
    assert values(project) == "abcde"
    project.refresh("--full")
    assert values(project) == "abcde"


def test_the_ways_to_name_partitions_and_a_start(project, broker, stream, monkeypatch):
    stream(selector="subscribePattern => 'ord.*'")
    project.refresh()
    broker.send("orders", *"abc")
    broker.send("orders", "d", partition=1)
    broker.send("other", "x")
    project.refresh()
    assert values(project) == "abcd"

    assigned, anew = """assign => '{"orders": [0]}'""", ("--full", "--allow-data-loss")
    stream("""startingOffsets => '{"orders": {"0": 1}}'""", selector=assigned)
    project.refresh(*anew)
    assert values(project) == "bc"
    stream("""startingOffsets => '{"orders": {"0": 1}}'""")
    assert "leaves out partition 1" in project.refresh(*anew, status=2)["t"]["reason"]

    # The mock finds no message for any time, so the other answer is given in its place.
    stream("startingTimestamp => 5000", selector=assigned)
    assert "no message at or after" in project.refresh(*anew, status=1)["t"]["reason"]
    offsets = KafkaCluster.offsets
    monkeypatch.setattr(
        KafkaCluster,
        "offsets",
        lambda self, of, at: dict.fromkeys(of, 2) if at == 5000 else offsets(self, of, at),
    )
    project.refresh(*anew)
    assert values(project) == "c"

    read = f"read_kafka(bootstrapServers => '{broker.address}', {assigned})"
    assert project.sql(f"SELECT count(*) FROM {read}") == [[3]]
    project.write("view.sql", f"CREATE MATERIALIZED VIEW v AS SELECT * FROM {read}")
    assert "only as a stream" in project.refresh("v", status=2)["v"]["reason"]


def test_lost_offsets_stop_it_and_guard_its_rows(project, broker, stream, refused):
    broker.send("orders", "a")
    stream(EARLIEST)
    project.refresh()
    broker.send("orders", "b")
    project.refresh()
    broker.send("orders", "c")
    broker.expire("orders")
    broker.send("orders", "d")
    assert "of partition 0 of orders were deleted before they were read" in refused()
    assert "2 of the messages that it read from partition 0" in refused("--full")
    assert "cannot read again" in project.run("rewind", "t", "--to", "0").err
    assert values(project) == "ab"
    stream(EARLIEST, "failOnDataLoss => false")
    assert "were deleted" in project.refresh()["t"]["reason"]
    assert values(project) == "abd"
    assert "would drop 2 rows" in refused("--full")


def test_offsets_mean_nothing_on_another_cluster_or_in_another_flow(
    project, broker, stream, define, refused, monkeypatch
):
    broker.send("orders", "a")
    stream(EARLIEST)
    # The mock gives topics no ids, so they are given in its place.
    ids = {"orders": "first"}
    monkeypatch.setattr(KafkaCluster, "topic_ids", lambda *_: dict(ids))
    project.refresh()
    ids["orders"] = "second"
    assert "was created again" in refused()
    ids["orders"] = "first"
    text, other = (project.root / "tables.sql").read_text(), Broker()
    other.send("orders", *"xyz")
    define(text.replace(broker.address, other.address))
    assert "is on another cluster" in refused()
    flow = "; CREATE FLOW f AS INSERT INTO t BY NAME SELECT 1 AS n,"
    define(text.replace(" AS SELECT", flow))
    assert "would read the topic orders from the start" in refused()
    address = other.address
    del other
    stream("`kafka.request.timeout.ms` => 200")
    define((project.root / "tables.sql").read_text().replace(broker.address, address))
    assert "kafka://orders cannot be read" in refused()


@pytest.mark.parametrize(
    "password", ["""hunter2-literal""", """' || secret('shop', 'kafka') || '"""]
)
def test_no_credential_is_shown_or_stored(project, broker, stream, monkeypatch, password):
    monkeypatch.setenv("FRESHNESS_SECRET_SHOP_KAFKA", "hunter2-secret")
    broker.send("orders", "a")
    login = f"""`kafka.sasl.jaas.config` => '{JAAS} username="u" password="{password}";'"""
    stream(EARLIEST, login, columns="count(*) AS n")
    shown = [json.dumps(project.refresh()), repr(project.sql("SHOW CREATE TABLE t"))]
    shown += [repr(project.run(command, "t")) for command in ("explain", "why", "lineage")]
    graph = project.graph()
    [read] = graph.datasets[graph.resolve("t")].topics
    assert client_config(graph.settings, read)["sasl.password"].startswith("hunter2-")
    assert project.run("check").status == 0 and "hunter2" not in "".join(shown)
    for path in project.root.rglob("*"):
        assert path.is_dir() or path.suffix == ".sql" or b"hunter2" not in path.read_bytes(), path


def test_the_java_clients_security_options_are_translated(project):
    options = {
        "kafka.bootstrap.servers": "localhost:1",
        "kafka.security.protocol": "SASL_SSL",
        "kafka.sasl.jaas.config": f"""{JAAS}\n username='$Connection' password="a=b;\\"c";""",
        "kafka.ssl.truststore.location": "/Volumes/a/b/ca.pem",
        "kafka.ssl.keystore.location": "me.p12",
        "kafka.ssl.endpoint.identification.algorithm": "",
        "subscribe": "orders",
    }
    project.write("freshness.yml", "")
    config = client_config(project.graph().settings, KafkaRead("", tuple(options.items())))
    assert (config["sasl.username"], config["sasl.password"]) == ("$Connection", 'a=b;"c')
    assert config["ssl.ca.location"] == str(project.root / "volumes/a/b/ca.pem")
    assert config["ssl.keystore.location"] == str(project.root / "me.p12")
    assert config["ssl.endpoint.identification.algorithm"] == "none"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("startingOffset => 'earliest'", 'Did you mean "startingOffsets"'),
        ("startingOffsets => 'oldest'", "earliest, latest or JSON"),
        ("subscribePattern => 'a'", "exactly one way"),
        ("maxOffsetsPerTrigger => 0", "1 or more"),
        ("failOnDataLoss => 'no'", "true or false"),
        ("`kafka.auto.offset.reset` => 'earliest'", "kafka.auto.offset.reset is not supported"),
        ("`kafka.ssl.truststore.location` => 'a.jks'", "must be PEM"),
        ("`kafka.sasl.jaas.config` => 'a.Krb5LoginModule required;'", "PlainLoginModule"),
    ],
)
def test_check_refuses_an_option_by_name(project, define, option, message):
    read = f"read_kafka(bootstrapServers => 'localhost:1', subscribe => 'a', {option})"
    define(f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {read}")
    output = project.run("check")
    assert output.status == 2 and message in output.out + output.err


def test_a_full_refresh_from_an_earlier_offset_can_be_rewound(project, broker, stream):
    broker.send("orders", "a")
    stream()
    project.refresh()
    broker.send("orders", "b")
    project.refresh()
    stream(EARLIEST)
    project.refresh("--full")
    assert values(project) == "ab"
    assert project.run("rewind", "t", "--to", "1").status == 0
    assert values(project) == "b"
