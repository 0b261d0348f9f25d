"""Records Spark's answers to the TPC-H queries. Needs `pyspark` 4, Java and the generated tables.

Usage: python tests/compiler/record_tpch.py benchmarks/data/tpch-0.05
"""

import json
import sys
from hashlib import sha256
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from benchmarks import tpch
from tests.compiler.casefiles import HERE

SCALE = 0.05
ANSWERS = HERE / "tpch-answers.json"


def summary(rows):
    """Some answers have a thousand rows, so all but the first three are kept as a digest."""
    digest = sha256(json.dumps(sorted(rows, key=str)).encode()).hexdigest()
    return {"count": len(rows), "first": rows[:3], "digest": digest}


def record(folder):
    from record import ask, session

    for table in tpch.TABLES:
        session().read.parquet(f"{folder}/{table}.parquet").createOrReplaceTempView(table)
    lines = []
    for name, query in tpch.queries().items():
        answer = ask(query)
        answer["rows"] = summary(answer["rows"])
        lines.append(f'"{name}": {json.dumps(answer)}')
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1])
