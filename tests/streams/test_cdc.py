import random
from itertools import groupby

import pyarrow as pa
import pytest

FEED = pa.schema(
    {"k": pa.string(), "j": pa.int64(), "a": pa.int64(), "b": pa.int64()}
    | {"op": pa.string(), "seq": pa.int64()}
)
TRUNCATES = "APPLY AS TRUNCATE WHEN op = 'T'"


def flow(name="t", before="", after="", columns=""):
    return f"""
        CREATE STREAMING TABLE {name} {columns};
        CREATE FLOW into_{name} AS AUTO CDC INTO {name} FROM STREAM(feed) KEYS (k, j) {before}
        APPLY AS DELETE WHEN op = 'D' {"" if "TYPE 2" in after else TRUNCATES}
        SEQUENCE BY seq COLUMNS * EXCEPT (op, seq) {after};"""


@pytest.fixture
def send(project):
    def send(*events):
        rows = [dict(zip(FEED.names, event, strict=True)) for event in events]
        project.append("feed", pa.Table.from_pylist(rows, FEED))

    return send


def ordered(rows):
    return sorted(rows, key=repr)


def replay(events, scd_type, ignore_nulls=False, tracked=(0, 1)):
    """The table that applying the events one at a time, in sequence, would leave."""
    current, closed = {}, []

    def rank(event):
        k, j, a, b, op, seq = event
        return seq, op == "T", k, j or 0, op == "D", a is not None, a, b is not None, b

    for _, ties in groupby(sorted(events, key=rank), lambda event: rank(event)[:4]):
        *_, (k, j, *values, op, seq) = ties
        if op == "T" and scd_type == 1:
            current.clear()
            continue
        old, start = current.pop((k, j), (None, None))
        if old and ignore_nulls:
            values = [o if v is None else v for o, v in zip(old, values, strict=True)]
        if old and (op == "D" or any(old[i] != values[i] for i in tracked)):
            closed.append((k, j, *old, start, seq))
            start = None
        if op != "D":
            current[k, j] = values, seq if start is None else start
    if scd_type == 1:
        return [(*key, *values) for key, (values, _) in current.items()]
    return closed + [(*key, *values, start, None) for key, (values, start) in current.items()]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_batching_gives_the_same_tables(project, define, send, request, seed):
    if seed:
        request.getfixturevalue("as_if_large")
    project.write("freshness.yml", f"deletion_vectors: {seed % 2 == 0}")
    nulls, history = "IGNORE NULL UPDATES", "STORED AS SCD TYPE 2"
    define(
        flow("one")
        + flow("one_filled", nulls)
        + flow("two", "", history)
        + flow("two_filled", nulls, history + " TRACK HISTORY ON * EXCEPT (b)")
        + "CREATE MATERIALIZED VIEW top AS SELECT k, max(a), count(DISTINCT b) FROM one GROUP BY k;"
        + "CREATE MATERIALIZED VIEW open AS SELECT * FROM two WHERE __END_AT IS NULL;"
    )
    chance = random.Random(seed)
    events = [
        (
            *(chance.choice("wxyz"), chance.choice([1, 2, None])),
            *(chance.choice([1, 2, None]), chance.choice([1, 2, None])),
            *(chance.choice("UUUD"), chance.randrange(25)),
        )
        for _ in range(120)
    ]
    events += [("t", 0, 0, 0, "T", seq) for seq in (chance.randrange(22), chance.randrange(22))]
    events += chance.sample(events, 15)
    chance.shuffle(events)
    cuts = [*sorted(chance.sample(range(1, len(events)), 4)), len(events)]
    for start, end in zip([0, *cuts], cuts, strict=False):
        send(*events[start:end])
        project.refresh()
        so_far = events[:end]
        assert ordered(project.rows("one")) == ordered(replay(so_far, 1))
        assert ordered(project.rows("one_filled")) == ordered(replay(so_far, 1, True))
        assert ordered(project.rows("two")) == ordered(replay(so_far, 2))
        assert ordered(project.rows("two_filled")) == ordered(replay(so_far, 2, True, (0,)))
        project.verify()


@pytest.mark.parametrize("repeats", [0, 8, 200])
def test_a_first_load_is_right_however_many_keys_repeat(project, define, send, repeats):
    history = "STORED AS SCD TYPE 2"
    define(flow("one", "IGNORE NULL UPDATES") + flow("two", "", history))
    chance = random.Random(repeats)
    keys = [(k, j) for k in "uvwxyz" for j in (None, *range(1, 9))]

    def events(chosen):
        return [
            (*key, *chance.choices([1, 2, None], k=2), chance.choice("UUUD"), chance.randrange(4))
            for key in chosen
        ]

    first, late = events(keys + chance.choices(keys, k=repeats)), events(keys)
    for batch, so_far in ((first, first), (late, first + late)):
        send(*batch)
        project.refresh()
        assert ordered(project.rows("one")) == ordered(replay(so_far, 1, True))
        assert ordered(project.rows("two")) == ordered(replay(so_far, 2))


def test_columns_may_have_the_names_that_the_change_rules_use(project, define):
    define("""CREATE STREAMING TABLE t;
        CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(feed) KEYS (key_0) SEQUENCE BY stored0;
        CREATE MATERIALIZED VIEW total AS SELECT sum(weight) AS weight, count(*) AS n FROM t""")
    for seq, weights in enumerate([(2, 3, 4), (7,)]):
        rows = [{"key_0": k, "weight": w, "stored0": seq} for k, w in enumerate(weights)]
        project.append("feed", rows)
        project.refresh()
    assert project.rows("total") == [(14, 3)]


def test_a_late_event_splits_a_version(project, define, send):
    define(flow(after="STORED AS SCD TYPE 2"))
    send(("x", 1, 5, 0, "U", 1), ("x", 1, 5, 0, "U", 3), ("x", 1, None, None, "D", 4))
    project.refresh()
    assert project.rows("t") == [("x", 1, 5, 0, 1, 4)]
    send(("x", 1, 6, 0, "U", 2))
    project.refresh()
    assert project.rows("t") == [("x", 1, 5, 0, 1, 2), ("x", 1, 5, 0, 3, 4), ("x", 1, 6, 0, 2, 3)]


def test_shuffled_events_for_one_key_leave_one_row(project, define, send):
    define(flow())
    send(("x", 1, 2, 0, "U", 2), ("x", 1, 3, 0, "U", 3), ("x", 1, 1, 0, "U", 1))
    project.refresh()
    assert project.rows("t") == [("x", 1, 3, 0)]
    send(("x", 1, 2, 0, "U", 2))
    assert project.refresh()["t"]["outcome"] == "unchanged"


def test_a_hundred_thousand_keys_are_updated_at_once(project, define, send):
    define(flow())
    for seq in (1, 2):
        send(*(("x", j, seq, 0, "U", seq) for j in range(100_000)))
        project.refresh()
    assert project.sql("SELECT count(*), min(a) FROM t") == [[100_000, 2]]


def test_a_null_in_a_key_sent_twice_is_one_row(project, define, send):
    define(flow())
    for seq in (1, 2):
        send(("b", None, seq, 0, "U", seq))
        project.refresh()
    assert project.rows("t") == [("b", None, 2, 0)]


def test_only_the_files_that_hold_a_changed_key_are_rewritten(project, define, send):
    define(flow())
    for key in "xy":
        send((key, 1, 1, 0, "U", 1))
        project.refresh()
    before = set(project.delta("t").file_uris())
    send(("y", 1, 2, 0, "U", 2))
    project.refresh()
    assert len(before & set(project.delta("t").file_uris())) == 1


def test_an_updated_row_keeps_its_identity(project, define, send):
    listed = "(n BIGINT GENERATED ALWAYS AS IDENTITY, k STRING, j BIGINT, a BIGINT, b BIGINT)"
    define(flow(columns=listed))
    send(("x", 1, 1, 0, "U", 1))
    project.refresh()
    send(("x", 1, 2, 0, "U", 2), ("y", 1, 1, 0, "U", 1))
    project.refresh()
    (x, *x_values), (y, *_) = project.rows("t")
    assert (x, x_values) == (1, ["x", 1, 2, 0]) and y > 1


def test_expectations_drop_events_and_spare_deletes(project, define, send):
    define(flow(columns="(CONSTRAINT known EXPECT (a > 0) ON VIOLATION DROP ROW)"))
    send(("x", 1, 1, 0, "U", 1), ("x", 1, -1, 0, "U", 2), ("y", 1, 1, 0, "U", 1))
    send(("y", 1, None, None, "D", 2))
    assert project.refresh()["t"]["expectations"][0]["failed"] == 1
    assert project.rows("t") == [("x", 1, 1, 0)]


def test_files_with_a_struct_sequence_and_a_new_column(project, define, land):
    define("""
        CREATE STREAMING TABLE raw AS SELECT * EXCEPT (_rescued_data) FROM STREAM read_files($IN);
        CREATE STREAMING TABLE t;
        APPLY CHANGES INTO t FROM STREAM(raw) KEYS (id) SEQUENCE BY STRUCT(day, n)
        COLUMNS * EXCEPT (day, n) STORED AS SCD TYPE 2""")
    land("a.csv", "id,day,n\n1,2026-01-01,9\n")
    project.refresh()
    land("b.csv", "id,day,n,city\n1,2026-01-02,1,Oslo\n")
    project.refresh()
    query = "SELECT city, __START_AT.n, __END_AT.n FROM t ORDER BY __START_AT"
    assert project.sql(query) == [[None, 9, 1], ["Oslo", 1, None]]


def test_a_null_sequence_is_refused(define, send, refused):
    define(flow())
    send(("x", 1, 1, 0, "U", None))
    assert "SEQUENCE BY seq is NULL for the key ['x', '1']" in refused()


def test_edited_keys_need_a_full_refresh(project, define, send, refused):
    define(flow())
    send(("x", 1, 1, 0, "U", 1), ("x", 2, 1, 0, "U", 2))
    project.refresh()
    define(flow().replace("(k, j)", "(k)"))
    assert "KEYS was edited" in refused()
    project.refresh("--full")
    assert project.rows("t") == [("x", 2, 1, 0)]


def test_sequencing_by_another_column_needs_a_full_refresh(project, define, send, refused):
    define(flow())
    send(("x", 1, 1, 1, "U", 100))
    project.refresh()
    define(flow().replace("BY seq", "BY coalesce(seq, a)"))
    project.refresh()
    for other in ("b", "coalesce(seq * 1000, a)"):
        define(flow().replace("BY seq", f"BY {other}"))
        assert "SEQUENCE BY was edited" in refused()


@pytest.mark.parametrize("order", [1, -1])
def test_a_wider_sequence_never_rounds_one(project, define, send, refused, order):
    steps = [("seq", 2**53 + 1), ("CAST(seq AS DOUBLE)", 1)][::order]
    for number, (clause, sequence) in enumerate(steps):
        define(flow().replace("BY seq", f"BY {clause}"))
        send(("x", 1, 1, 1, "U", sequence))
        project.refresh(status=number)
    assert "cannot go from bigint to double" in refused()


@pytest.mark.parametrize("before", ["", "IGNORE NULL UPDATES"])
@pytest.mark.parametrize("after", ["", "STORED AS SCD TYPE 2"])
def test_a_null_inside_a_sequence_comes_first(project, define, send, before, after):
    define(flow(before=before, after=after).replace("BY seq", "BY STRUCT(seq, b)"))
    for event in (("x", 1, 10, 5, "U", 1), ("x", 1, 20, None, "U", 1)):
        send(event)
        project.refresh()
    assert project.sql("SELECT a FROM t" + " WHERE __END_AT IS NULL" * bool(after)) == [[10]]


def test_keys_are_compared_in_their_declared_type(project, define, send):
    define(flow(columns="(k INT, j BIGINT, a BIGINT, b BIGINT)"))
    send(("01", 1, 1, 1, "U", 2), ("1", 1, 2, 2, "U", 1))
    project.refresh()
    assert project.rows("t") == [(1, 1, 1, 1)]


def test_a_restore_never_leaves_two_current_rows(project, define, send, refused):
    define(flow(after="STORED AS SCD TYPE 2"))
    for step in (1, 2):
        send(("x", 1, step, 0, "U", step))
        project.refresh()
    project.delta("t").restore(0)
    send(("x", 1, 3, 0, "U", 3))
    assert "it was restored" in refused()


def test_a_key_that_a_feed_removes_and_brings_in_one_commit_stays(project, define):
    events = [
        *((1, "z", "delete", 1), (1, "a", "insert", 1)),
        *((2, "z", "update_preimage", 1), (2, "a", "update_postimage", 1)),
        *((3, "a", "insert", 1), (3, "a", "delete", 2)),
    ]
    names = "id", "v", "_change_type", "_commit_version"
    project.append("feed", [dict(zip(names, event, strict=True)) for event in events])
    define(
        "CREATE VIEW renamed AS SELECT id, v, 0 AS seq, _change_type AS op, _commit_version AS n"
        " FROM STREAM feed; CREATE STREAMING TABLE t;"
        "CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(renamed) KEYS (id)"
        " APPLY AS DELETE WHEN op = 'delete' SEQUENCE BY seq COLUMNS id, v"
    )
    project.refresh()
    assert project.rows("t") == [(1, "a"), (2, "a")]
