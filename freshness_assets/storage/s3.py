"""Amazon S3 and the stores that speak its protocol, with conditional writes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import boto3
from boto3.exceptions import Boto3Error
from botocore import exceptions
from botocore.config import Config

from freshness_assets.storage.location import ListedFile, Location, StorageError

_Answer = TypeVar("_Answer")

_ATTEMPTS = 5
_FIRST_PAUSE = 0.05
_PASSING_CODES = {"RequestTimeout", "ConditionalRequestConflict", "SlowDown", "Throttling"}
_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)
_CREDENTIALS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY or AWS_PROFILE, and their rights."


class S3Location(Location):
    def read_with_entry(self) -> tuple[bytes, ListedFile]:
        def fetch() -> tuple[bytes, ListedFile]:
            answer = _client().get_object(**self._object)
            return answer["Body"].read(), _entry(self.name, answer["ContentLength"], answer)

        return self._request("read", fetch)

    def read_range(self, start: int, length: int) -> bytes:
        span = f"bytes={start}-{start + length - 1}"
        return self._request(
            "read", lambda: _client().get_object(**self._object, Range=span)["Body"].read()
        )

    def write(self, content: bytes) -> None:
        self._request("write", lambda: _client().put_object(**self._object, Body=content))

    def create(self, content: bytes) -> ListedFile:
        attempts = 0

        def put() -> ListedFile:
            nonlocal attempts
            attempts += 1
            answer = _client().put_object(**self._object, Body=content, IfNoneMatch="*")
            return ListedFile(self.name, len(content), time.time_ns(), answer["ETag"])

        try:
            return self._request("write", put)
        except FileExistsError:
            if attempts > 1:
                # An earlier attempt may have landed and only its answer been lost.
                stored, entry = self.read_with_entry()
                if stored == content:
                    return entry
            raise

    def upload(self, source: Path) -> None:
        self._request("write", lambda: _client().upload_file(str(source), **self._object))

    def stat(self) -> ListedFile | None:
        if not self._object["Key"]:
            return None
        try:
            answer = self._request("read", lambda: _client().head_object(**self._object))
        except FileNotFoundError:
            return None
        return _entry(self.name, answer["ContentLength"], answer)

    def entries(self, recursive: bool = False, after: str = "") -> Iterator[ListedFile]:
        options = {} if recursive else {"Delimiter": "/"}
        if after:
            options["StartAfter"] = self._prefix + after
        for page in self._pages(options):
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    yield _entry(item["Key"][len(self._prefix) :], item["Size"], item)

    def folders(self) -> list[str]:
        return [
            item["Prefix"][len(self._prefix) : -1]
            for page in self._pages({"Delimiter": "/"})
            for item in page.get("CommonPrefixes", ())
        ]

    def delete(self) -> None:
        self._request("delete", lambda: _client().delete_object(**self._object))

    @property
    def _object(self) -> dict[str, str]:
        bucket, _, key = self.url.removeprefix("s3://").partition("/")
        return {"Bucket": bucket, "Key": key}

    @property
    def _prefix(self) -> str:
        key = self._object["Key"].rstrip("/")
        return f"{key}/" if key else ""

    def _pages(self, options: dict[str, str]) -> Iterator[dict[str, Any]]:
        query = {"Bucket": self._object["Bucket"], "Prefix": self._prefix, **options}
        while True:
            page = self._request("list", lambda: _client().list_objects_v2(**query))
            yield page
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _request(self, action: str, send: Callable[[], _Answer]) -> _Answer:
        """Retried here and not by boto3, which does not retry a body that breaks off."""
        with self._explained(action):
            for attempt in range(_ATTEMPTS - 1):
                try:
                    return send()
                except Exception as error:
                    if not _may_pass(error):
                        raise
                time.sleep(_FIRST_PAUSE * 3**attempt)
            return send()

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        """The store's own words are left out, as they can quote keys and signatures."""
        problem = f"Cannot {action} {self.url}"
        try:
            yield
        except exceptions.ClientError as error:
            code, status = _code(error), _status(error)
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(self.url) from None
            if status == 412:
                raise FileExistsError(self.url) from None
            advice = f"\n{_CREDENTIALS}" if status in (401, 403) else ""
            raise StorageError(f"{problem}: the store answered {code}.{advice}") from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            raise StorageError(f"{problem}: no credentials were found.\n{_CREDENTIALS}") from None
        except _BROKEN_CONNECTION:
            raise StorageError(
                f"{problem}: the store did not answer.\nCheck AWS_ENDPOINT_URL and the network."
            ) from None
        except (exceptions.BotoCoreError, Boto3Error, ValueError) as error:
            raise StorageError(
                f"{problem}: {type(error).__name__}.\nCheck the bucket's name and AWS_ variables."
            ) from None


def _code(error: exceptions.ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))


def _status(error: exceptions.ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def _may_pass(error: BaseException | None) -> bool:
    if isinstance(error, exceptions.ClientError):
        return _status(error) in (429, 500, 502, 503, 504) or _code(error) in _PASSING_CODES
    if isinstance(error, Boto3Error):
        return _may_pass(error.__context__)
    return isinstance(error, _BROKEN_CONNECTION)


def _entry(path: str, size: int, answer: dict[str, Any]) -> ListedFile:
    # Whole seconds, because a listing gives milliseconds where other answers do not.
    return ListedFile(path, size, int(answer["LastModified"].timestamp()) * 10**9, answer["ETag"])


def _client() -> Any:
    environment = tuple((key, os.environ[key]) for key in os.environ if key.startswith("AWS_"))
    return _client_for(os.getpid(), environment)


@lru_cache(maxsize=2)
def _client_for(process: int, environment: tuple[tuple[str, str], ...]) -> Any:
    """One for each process, since a forked child must not share its parent's sockets."""
    variables = dict(environment)
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=10,
        max_pool_connections=32,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    session = boto3.session.Session(region_name=variables.get("AWS_REGION"))
    return session.client("s3", config=config)
