"""The project, with each step sent to a Celery worker."""

import os

from dagster_celery import celery_executor

from freshness_assets import load_definitions

redis = {"env": "REDIS_URL"}
defs = load_definitions(
    os.environ["FRESHNESS_PROJECT"],
    executor=celery_executor.configured({"broker": redis, "backend": redis}),
    wait_seconds=3,
)
