"""Sail's local cluster on loopback: a Spark Connect engine with a driver and two workers."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.servers import free_port


@contextmanager
def running_sail(environment=None):
    port = free_port()
    settings = {
        "SAIL_MODE": "local-cluster",
        "SAIL_CLUSTER__WORKER_INITIAL_COUNT": "2",
        "RUST_LOG": "error",
    }
    sail = Path(sys.executable).with_name("sail")
    process = subprocess.Popen(
        [sail, "spark", "server", "--ip", "127.0.0.1", "--port", str(port)],
        env=os.environ | settings | (environment or {}),
    )
    try:
        while not _listens(port):
            assert process.poll() is None, "Sail did not start."
            time.sleep(0.1)
        yield f"sc://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
