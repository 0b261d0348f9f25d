import duckdb
import numpy
import pytest

from freshness_assets.refresh.incremental.index_runs import RunWriter
from freshness_assets.refresh.incremental.row_packing import pack, unpack

VALUES = [
    "n % 2 = 0",
    "n::TINYINT",
    "-n",
    "n / 3",
    "(n / 7)::DECIMAL(38, 9)",
    "((n - 26) * 379999999999999.99)::DECIMAL(18, 2)",
    "DATE '2026-01-01' + n::INT",
    "TIMESTAMP '2026-01-01' + to_microseconds(n)",
    "repeat('é', n % 4)",
    "encode(repeat(chr(0), n % 3))",
    "list_transform(range(n % 4), lambda i: nullif(i, 1))",
    "[]::INT[]",
    "{a: nullif(n % 3, 0), b: {c: [n::VARCHAR, NULL], d: n > 9}}",
    "MAP {n::VARCHAR: [{x: n}, NULL], 'none': NULL}",
    "[[n], [], NULL]",
]


@pytest.mark.parametrize("chosen", [[], [5], [49, 0, 7, 7, 21], range(50)])
def test_any_rows_come_back_as_they_were(chosen):
    values = (f"CASE WHEN hash(n, {i}) % 5 > 0 THEN {v} END" for i, v in enumerate(VALUES))
    [batch] = duckdb.sql(f"SELECT {', '.join(values)} FROM range(53) t(n)").to_arrow_reader()
    batch = batch.slice(3)
    places = numpy.array(chosen, int)
    assert (
        unpack(pack(batch.columns).take(places), batch.schema.types) == batch.take(places).columns
    )


def test_a_run_gives_all_the_rows_of_its_hashes_across_blocks(tmp_path):
    hashes = "CASE WHEN n < 1500 THEN 0 WHEN n < 3000 THEN ~0::UBIGINT ELSE hash(n % 700) END"
    connection = duckdb.connect()
    query = f"SELECT ({hashes})::UBIGINT AS h, n FROM range(9000) t(n)"
    with RunWriter.open(tmp_path) as writer:
        for batch in connection.sql(query).to_arrow_reader(2048):
            writer.add(batch)
        run = writer.finish([])
    rows = connection.sql(query).fetchall()
    known = sorted({h for h, _ in rows})
    for sought in (known, known[::7], known[-1:], [2**63], []):
        wanted = set(sought)
        found = run.take(tmp_path, numpy.array(sought, numpy.uint64), most=9000)
        assert sorted(found["n"].to_pylist()) == sorted(n for h, n in rows if h in wanted)
    assert run.take(tmp_path, numpy.array([0], numpy.uint64), most=1499) is None
