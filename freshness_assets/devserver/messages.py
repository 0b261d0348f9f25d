"""Requests to the pool of workers, from whichever process launches or cancels a run."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_TIMEOUT_SECONDS = 10
_ACCEPTED = b"y"


def send(address: Path, *words: str) -> bool:
    """Whether a pool listens at `address` and has taken the request."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_TIMEOUT_SECONDS)
            connection.connect(str(address))
            connection.sendall(" ".join(words).encode() + b"\n")
            return connection.recv(1) == _ACCEPTED
    except OSError:
        return False


def listen(address: Path) -> socket.socket:
    address.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(address))
    listener.listen(128)
    return listener


def answer(listener: socket.socket, handle: Callable[[list[str]], bool]) -> None:
    """Take one request. A sender that has gone away is not an error."""
    connection, _ = listener.accept()
    connection.settimeout(_TIMEOUT_SECONDS)
    with connection, connection.makefile() as lines, suppress(OSError):
        if handle(lines.readline().split()):
            connection.sendall(_ACCEPTED)
