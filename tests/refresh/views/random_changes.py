"""Random changes to source tables, most of them made with deltalake as another writer would."""

import pyarrow

SCHEMA = pyarrow.schema({"k": pyarrow.int32(), "g": pyarrow.string(), "v": pyarrow.int64()})


def random_rows(random, count):
    """Few distinct values, so that there are duplicates, ties and NULL keys."""
    rows = [
        {
            "k": random.choice([None, 0, 1, 2, 3, 4, 5, 1000]),
            "g": random.choice([None, "x", "y", "z"]),
            "v": random.choice([None, 0, 1, 2, 3, 4, 5, 6, 7]),
        }
        for _ in range(count)
    ]
    return pyarrow.Table.from_pylist(rows, SCHEMA)


def create(project, table, random):
    project.append(
        table,
        random_rows(random, random.randint(4, 12)),
        configuration={"delta.enableChangeDataFeed": random.choice(["true", "false"])},
        partition_by=["g"] if random.random() < 0.25 else None,
    )


def change(project, table, random):
    """Make one change, and say which."""
    delta = project.delta(table)
    condition = random.choice([f"k = {random.randint(0, 5)}", "k IS NULL", "v >= 6", "v < 2"])
    kind = random.choice(
        ["insert"] * 4 + ["delete", "update"] * 2 + ["merge", "overwrite", "restore", "compact"]
    )
    # deltalake writes no deletion vectors, so some changes are made with our own statements.
    by_statement = random.random() < 0.4
    if kind == "delete" and by_statement:
        project.sql(f"DELETE FROM {table} WHERE {condition}")
    elif kind == "update" and by_statement:
        project.sql(f"UPDATE {table} SET k = k + 1, v = 3 WHERE {condition}")
    elif kind == "insert":
        project.append(table, random_rows(random, random.randint(1, 4)))
    elif kind == "delete":
        delta.delete(condition if random.random() < 0.9 else None)
    elif kind == "update":
        values = random.choice([{"v": "v + 1"}, {"k": "k + 1"}, {"g": "'z'"}, {"v": "v"}])
        delta.update(values, predicate=condition)
    elif kind == "merge":
        merge = delta.merge(random_rows(random, 1), "s.k = t.k", "s", "t")
        merge.when_matched_update({"v": "s.v"}).when_not_matched_insert_all().execute()
    elif kind == "overwrite":
        project.append(table, random_rows(random, random.randint(0, 8)), mode="overwrite")
    elif kind == "restore" and delta.version() > 0:
        delta.restore(random.randrange(delta.version()))
    else:
        delta.optimize.compact()
    return f"{kind} {table}"
