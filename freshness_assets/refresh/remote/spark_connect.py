"""Has a Spark Connect engine run a view's query over its pinned sources, and write Parquet."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from unittest.mock import patch

from freshness_assets.compiler.portable import portable_text
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import Schema
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.remote.choice import engine_url
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.schema import schema_document

_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
# The client would otherwise try an engine that is down for ten minutes.
_RETRIES = 3
_URL_PARAMETERS = re.compile(r";\w+=[^;\s]*")


def connect(url: str, time_zone: str) -> Any:
    """A session on the server at `url`, for an engine or a notebook."""
    warnings.filterwarnings("ignore", module="pyspark")
    # Under `python -c`, the client thinks that it runs its own doctests, and exits.
    with patch.object(sys, "ps1", getattr(sys, "ps1", ""), create=True):
        from pyspark.sql.connect.client.retries import DefaultPolicy
        from pyspark.sql.connect.session import SparkSession
    spark = SparkSession(url)
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
    spark.conf.set("spark.sql.session.timeZone", time_zone)
    return spark


def write_result(attempt: RefreshAttempt, schema: Schema, folder: Location) -> None:
    """The query's columns are named and typed as `schema` says, by position."""
    assert attempt.dataset.query
    with _session(attempt) as spark:
        from pyspark.sql.types import StructType

        wanted = StructType.fromJson(schema_document(schema)).fields
        frame = _frame(attempt, spark, attempt.dataset.query)
        frame = frame.toDF(*(f"c{position}" for position in range(len(wanted))))
        columns = (frame[f"c{n}"].cast(f.dataType).alias(f.name) for n, f in enumerate(wanted))
        frame.select(*columns).write.parquet(folder.url)


def _frame(attempt: RefreshAttempt, spark: Any, root: Query) -> Any:
    def run(query: Query) -> Any:
        return spark.sql(portable_text(query, known_as, attempt.now))

    names: list[TableName] = []

    @cache
    def known_as(name: TableName) -> str:
        if (view := attempt.catalog.view(name)) and view.query:
            frame = run(view.query)
            frame = frame.toDF(*(column.name for column in view.columns)) if view.columns else frame
        else:
            frame = _pinned(attempt, spark, name)
        names.append(name)
        frame.createOrReplaceTempView(alias := f"freshness_source_{len(names)}")
        return alias

    return run(root)


def _pinned(attempt: RefreshAttempt, spark: Any, name: TableName) -> Any:
    source = attempt.catalog.snapshot(name)
    if not isinstance(source, DeltaSnapshot):
        raise FreshnessError(
            f"An engine is sent Delta tables only, and {name} is not one.\n"
            "Copy it with a materialized view, and read that.",
            attempt.dataset.origin,
        )
    reader = spark.read.format("delta").option("versionAsOf", str(source.version))
    return reader.load(source.location.url)


@contextmanager
def _session(attempt: RefreshAttempt) -> Iterator[Any]:
    dataset = attempt.dataset
    url = engine_url(attempt.settings, dataset)
    spark = None
    try:
        spark = connect(url, attempt.settings.time_zone)
        for key, value in _SETTINGS.items():
            spark.conf.set(key, value)
        yield spark
    except ImportError:
        raise FreshnessError(
            "freshness.engine needs Spark's client.\nInstall freshness-assets[spark].",
            dataset.origin,
        ) from None
    except FreshnessError:
        raise
    except Exception as error:
        # gRPC and the client raise many kinds, and a malformed URL is quoted with its token.
        cause = _URL_PARAMETERS.sub("", str(error)).partition("JVM stacktrace")[0].strip()[:2000]
        raise FreshnessError(
            f"The engine {dataset.engine} failed: {cause}\n"
            "Check that it is up, and that it can reach the tables' folders.",
            dataset.origin,
        ) from None
    finally:
        if spark:
            with suppress(Exception):
                spark.client.release_session()
            spark.client.close()
