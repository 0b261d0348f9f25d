"""PostgreSQL, Redis and an S3 server on loopback, each for the length of a `with` block."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from glob import glob
from typing import Any, TypeVar

import psutil

HOST = "127.0.0.1"
_PATH = os.pathsep.join(
    [os.environ["PATH"], f"{sys.prefix}/services/bin", *glob("/usr/lib/postgresql/*/bin")]
)

T = TypeVar("T")


@contextmanager
def postgres() -> Iterator[str]:
    """Yields its URL."""
    import psycopg2

    # PostgreSQL refuses to run as root.
    user: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        data, [port] = f"{folder}/data", free_ports(1)
        create = [_program("initdb"), "--no-sync", "-A", "trust", "-E", "UTF8", "-U", "demo", data]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, cwd=folder, **user)
        serve = [_program("postgres"), "-F", "-D", data, "-h", HOST, "-p", str(port), "-k", folder]
        with running(serve, cwd=folder, **user) as process:
            url = f"postgresql://demo@{HOST}:{port}/postgres"
            once_up(process, lambda: psycopg2.connect(url).close(), psycopg2.Error)
            yield url


@contextmanager
def redis() -> Iterator[str]:
    """Yields its URL."""
    [port] = free_ports(1)
    command = [_program("redis-server"), "--bind", HOST, "--port", str(port), "--save", ""]
    with running(command) as process:
        once_up(process, lambda: socket.create_connection((HOST, port)).close(), OSError)
        yield f"redis://{HOST}:{port}"


@contextmanager
def s3(bucket: str) -> Iterator[Mapping[str, str]]:
    """SeaweedFS, or moto where that is missing. Yields the variables that lead to it."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    port, *others = free_ports(8)
    environment = {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": "demo",
        "AWS_SECRET_ACCESS_KEY": "demo-secret",
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": HOST,
    }
    client = boto3.client(
        "s3",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        region_name=environment["AWS_REGION"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )
    with tempfile.TemporaryDirectory() as folder:
        command = _s3_command(folder, port, others)
        with running(command, env=os.environ | environment, cwd=folder) as process:
            once_up(
                process, lambda: client.create_bucket(Bucket=bucket), BotoCoreError, ClientError
            )
            yield environment


def _s3_command(folder: str, port: int, others: Sequence[int]) -> list[str]:
    if not shutil.which("weed", path=_PATH):
        return [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(port)]
    parts = [
        f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = zip([*parts, "s3.port.grpc"], others, strict=True)
    return [
        *(_program("weed"), "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"),
        *(f"-s3.port={port}", "-s3.port.iceberg=0", *(f"-{name}={n}" for name, n in ports)),
        *(f"-filer.localSocket={folder}/filer.sock", f"-s3.localSocket={folder}/s3.sock"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32"),
    ]


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Ends the process, and all that it started, on leaving. A failure shows its last output."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            yield process
        except Exception:
            log.seek(0)
            last = log.read()[-1500:].decode(errors="replace")
            print(f"--- {' '.join(command[:3])}\n{last}", file=sys.stderr)
            raise
        finally:
            kill(process)


def kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        root = psutil.Process(process.pid)
        root.suspend()
        for member in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def wait_for(what: str, look: Callable[[], T], seconds: float = 240, pause: float = 0.2) -> T:
    """The first true value of `look()`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:.0f} seconds for {what}.")
        time.sleep(pause)
    return found


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def once_up(
    process: subprocess.Popen[bytes], ask: Callable[[], object], *errors: type[Exception]
) -> None:
    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError("A server stopped as it started.")
        with suppress(*errors):
            ask()
            return True
        return False

    wait_for("a server to start", answers, 90)


def _program(name: str) -> str:
    if found := shutil.which(name, path=_PATH):
        return found
    raise RuntimeError(f"{name} is not installed. Run scripts/install-services.")
