"""Sail's local cluster on loopback: a Spark Connect engine with a driver and two workers."""

import os
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

from examples.cluster.services import HOST, free_ports, once_up, running

SETTINGS = {"SAIL_MODE": "local-cluster", "SAIL_CLUSTER__WORKER_INITIAL_COUNT": "2"}


@contextmanager
def running_sail():
    [port] = free_ports(1)
    sail = str(Path(sys.executable).with_name("sail"))
    command = [sail, "spark", "server", "--ip", HOST, "--port", str(port)]
    with running(command, env=os.environ | SETTINGS) as process:
        once_up(process, lambda: socket.create_connection((HOST, port)).close(), OSError)
        yield f"sc://{HOST}:{port}"
