"""Records Spark's answers to the cases that have none yet. Needs `pyspark` 4 and Java.

Usage: python tests/compiler/record.py [FAMILY…]
"""

import logging
import os
import sys
import tempfile
import time
from functools import cache
from itertools import groupby

from casefiles import RAISES, families, plain, read_answers, read_cases, write_answers
from pyspark.errors import AnalysisException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.timeType.enabled": "true",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


@cache
def session():
    os.environ.update(TZ="UTC", SPARK_LOCAL_IP="127.0.0.1")
    time.tzset()
    PySparkLogger.getLogger("SQLQueryContextLogger").setLevel(logging.CRITICAL)
    builder = SparkSession.builder.master("local[1]").config(map=SETTINGS)
    return builder.config("spark.sql.warehouse.dir", tempfile.gettempdir()).getOrCreate()


def collect(frame):
    """The rows, or None if computing them raises."""
    try:
        return plain(frame.collect())
    except Exception:
        return None


def ask(query):
    try:
        frame = session().sql(query)
        types = [field.dataType.simpleString() for field in frame.schema]
    except Exception as error:
        if isinstance(error, AnalysisException):
            print(f"  Spark refuses {query[:90]}: {str(error)[:120]}")
        return RAISES
    return {"columns": frame.columns, "types": types, "rows": collect(frame)}


def answer_query(case):
    answer = ask(case.text)
    return RAISES if answer.get("rows") is None else answer


def answer_expressions(given, texts):
    """One query answers them all unless one raises; then each is asked alone, row by row."""
    answer = ask(given.select(texts))
    if answer.get("rows") is not None:
        columns = list(zip(*sorted(answer["rows"], key=lambda row: row[0]), strict=True))
        return [{"type": t, "values": v} for t, v in zip(answer["types"], columns, strict=True)][1:]
    if len(texts) > 1:
        return [answer_expressions(given, [text])[0] for text in texts]
    if answer is RAISES:
        return [RAISES]
    rows = [collect(session().sql(given.select(texts, n))) for n in range(len(given.rows))]
    return [{"type": answer["types"][1], "values": [r[0][1] if r else RAISES for r in rows]}]


def record(family):
    cases, answers = read_cases(family), read_answers(family)
    new = [case for case in cases if case.key not in answers]
    for (zone, given), members in groupby(new, lambda case: (case.zone, case.given)):
        group = list(members)
        session().conf.set("spark.sql.session.timeZone", zone)
        texts = [case.text for case in group]
        found = answer_expressions(given, texts) if given else map(answer_query, group)
        answers.update(zip((case.key for case in group), found, strict=True))
    write_answers(family, {case.key: answers[case.key] for case in cases})
    print(f"{family}: {len(new)} recorded, {len(cases)} in all", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or families():
        record(name)
