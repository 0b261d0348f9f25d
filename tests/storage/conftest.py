import uuid
from datetime import timedelta

import boto3
import pytest

from freshness_assets.storage import clients
from freshness_assets.storage.paths import locate
from tests.s3_server import running_s3


@pytest.fixture(scope="session")
def s3_process():
    with running_s3() as server:
        yield server


@pytest.fixture
def s3(s3_process, monkeypatch):
    for name, value in s3_process.environment.items():
        monkeypatch.setenv(name, value)
    quick = {"init_backoff": timedelta(milliseconds=1)}
    monkeypatch.setitem(clients._RETRIES, "backoff", quick)
    s3_process.faults.clear()
    s3_process.page_size = 1000
    return s3_process


@pytest.fixture(scope="session")
def s3_client(s3_process):
    return boto3.client(
        "s3",
        endpoint_url=s3_process.environment["AWS_ENDPOINT_URL"],
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
    )


@pytest.fixture
def bucket(s3, s3_client):
    name = uuid.uuid4().hex
    s3_client.create_bucket(Bucket=name)
    return locate(f"s3://{name}")
