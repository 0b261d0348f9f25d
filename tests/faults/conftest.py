import multiprocessing
import os
import random
from collections import Counter
from itertools import product

import pytest

from tests.faults import victims

# FAULT_ROUNDS=20 tests/run tests/faults repeats each seeded fault with more seeds.
ROUNDS = int(os.environ.get("FAULT_ROUNDS", "1"))

VIEWS = """
CREATE STREAMING TABLE ledger TRIGGER ON UPDATE AS SELECT * FROM STREAM(orders) WITH (SKIPCHANGECOMMITS);
CREATE MATERIALIZED VIEW clean (CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW)
  REFRESH POLICY INCREMENTAL TRIGGER ON UPDATE AS SELECT id, shop, amount FROM orders;
CREATE MATERIALIZED VIEW totals REFRESH POLICY INCREMENTAL TRIGGER ON UPDATE
  AS SELECT shop, sum(amount) AS total, max(amount) AS top FROM clean GROUP BY shop;
"""  # noqa: E501


class Shop:
    """A project of three layers, and a model in Python of what they must hold."""

    def __init__(self, project, seed, vectors=False):
        self.vectors = vectors
        project.write("freshness.yml", f"deletion_vectors: {vectors}")
        self.project, self.chance = project, random.Random(seed)
        self.orders, self.appended = [], []
        project.write("views.sql", VIEWS)
        self.add()

    def add(self, count=20):
        first = len(self.appended)
        rows = [
            (first + n, self.chance.choice("abc"), self.chance.randint(-5, 99))
            for n in range(count)
        ]
        keys = ("id", "shop", "amount")
        self.project.append("orders", [dict(zip(keys, row, strict=True)) for row in rows])
        self.orders += rows
        self.appended += rows

    def change(self):
        self.add()
        remainder = self.chance.randrange(7)
        self.project.delta("orders").delete(f"id % 7 = {remainder}")
        self.orders = [row for row in self.orders if row[0] % 7 != remainder]

    def start(self, fault=None, *arguments):
        """Start a refresh elsewhere. Returns a function that waits for its status and output."""
        reader, writer = multiprocessing.Pipe(duplex=False)
        process = victims.start_refresh(self.project.root, writer, self.vectors, fault, *arguments)
        writer.close()

        def finish():
            with reader, open(os.dup(reader.fileno())) as output:
                text = output.read()
            assert "Traceback" not in text and "Unexpected" not in text, text
            return victims.finish(process), text

        return finish

    def assert_right(self, stream=True):
        clean = [row for row in self.orders if row[2] > 0]
        amounts = {shop: [a for _, s, a in clean if s == shop] for _, shop, _ in clean}
        assert Counter(self.project.rows("clean")) == Counter(clean)
        assert self.project.rows("totals") == sorted(
            (shop, sum(found), max(found)) for shop, found in amounts.items()
        )
        if stream:
            assert Counter(row[:3] for row in self.project.rows("ledger")) == Counter(self.appended)
        self.project.verify()

    def recover(self):
        self.project.refresh()
        self.assert_right()


@pytest.fixture(params=range(ROUNDS))
def shop(project, request):
    return Shop(project, request.param)


@pytest.fixture(params=product(range(ROUNDS), ["rewriting", "vectors"]), ids=str)
def either_shop(project, request):
    """With and without deletion vectors. With them, refreshes keep indexes too."""
    seed, how = request.param
    if how == "vectors":
        request.getfixturevalue("as_if_large")
    return Shop(project, seed, how == "vectors")
