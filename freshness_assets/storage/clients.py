"""obstore's client for each bucket, with the credentials that its cloud's own tools would use."""

import os
from datetime import timedelta
from functools import lru_cache
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import from_url

from freshness_assets.storage.location import StorageError

_SCHEMES = ("s3", "gs", "az", "abfs", "abfss", "adl", "azure", "http", "https")
_RETRIES = {"max_retries": 4, "backoff": {"init_backoff": timedelta(milliseconds=50), "base": 3}}

_Environment = tuple[tuple[str, str], ...]

# Of the S3 buckets that turned out to be in another region than the configured one.
_regions: dict[str, str] = {}


def store_at(root: str) -> Any:
    """`root` is a URL that ends with its bucket."""
    return _store(root, os.getpid(), _environment(), _regions.get(root))


def find_region(root: str) -> None:
    """Asks S3 where a bucket is, for `store_at`. boto3 follows a redirect, and obstore does not."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        answer = _aws_session().client("s3").head_bucket(Bucket=root.removeprefix("s3://"))
    except ClientError as error:
        answer = error.response  # It names the region even to those who may not list the bucket.
    except BotoCoreError:
        return
    if region := answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region"):
        _regions[root] = region


def storage_options(url: str) -> dict[str, str]:
    """The same access, for deltalake. It finds that to Google's and Azure's stores itself."""
    if not url.startswith("s3://"):
        return {}
    provider, config = _aws(_environment())
    keys = {name: value for name, value in provider().items() if isinstance(value, str)}
    region = _regions.get("/".join(url.split("/")[:3]), config["region"])
    return {**config, **keys, "region": region, "allow_http": "true"}


def credentials_advice(url: str) -> str:
    if url.startswith("s3://"):
        return "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY or AWS_PROFILE, and their rights."
    return "Check the GOOGLE_ or AZURE_ variables that hold its credentials, and their rights."


def _environment() -> _Environment:
    clouds = ("AWS_", "GOOGLE_", "AZURE_")
    return tuple((key, os.environ[key]) for key in os.environ if key.startswith(clouds))


@lru_cache(maxsize=32)
def _store(root: str, process: int, environment: _Environment, region: str | None) -> Any:
    """One for each process, since a forked child must not share its parent's sockets."""
    scheme = root.partition("://")[0]
    if scheme not in _SCHEMES:
        raise StorageError(
            f"Cannot reach {root}: no store is called {scheme}://.\n"
            "Map it to a folder under `locations` in freshness.yml."
        )
    # The usual limit is on a whole request, which a large file would exceed.
    client = {"allow_http": True, "connect_timeout": "10s", "read_timeout": "60s", "timeout": "1d"}
    options: dict[str, Any] = {"client_options": client, "retry_config": _RETRIES}
    if scheme == "s3":
        options["credential_provider"], config = _aws(environment)
        options["config"] = config | {"region": region or config["region"]}
    try:
        return from_url(root, **options)
    except (BaseError, ValueError):
        raise StorageError(
            f"Cannot reach {root}: its name or its settings are wrong.\n{credentials_advice(root)}"
        ) from None


def _aws_session() -> Any:
    import boto3

    return boto3.Session(region_name=os.environ.get("AWS_REGION"))


@lru_cache(maxsize=2)
def _aws(environment: _Environment) -> tuple[Any, dict[str, str]]:
    """Credentials, region and endpoint. Only boto3 knows profiles, SSO and assumed roles."""
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = _aws_session()
        # botocore renews credentials that have ten minutes left, so they outlast this.
        provider = Boto3CredentialProvider(session, ttl=timedelta(minutes=9))
        provider()
        found = session.client("s3").meta
    except (BotoCoreError, ClientError, ValueError) as error:
        raise StorageError(
            f"No credentials for S3 were found ({type(error).__name__}).\n"
            f"{credentials_advice('s3://')} An SSO profile may need `aws sso login`."
        ) from None
    config = {"region": found.region_name.replace("aws-global", "us-east-1")}
    if not found.endpoint_url.endswith(".amazonaws.com") or ".vpce." in found.endpoint_url:
        config["endpoint"] = found.endpoint_url
    return provider, config
