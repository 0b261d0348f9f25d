"""A warm worker: loads the definitions once, then executes one Dagster run after another."""

import importlib
import socket
import sys

from freshness_assets.devserver.environment import LOCATION_MODULE
from freshness_assets.devserver.processes import exit_with_parent

READY = b"."


def main(channel: socket.socket) -> None:
    exit_with_parent()
    import dagster as dg

    from freshness_assets.devserver.private.execution import execute_run

    with dg.DagsterInstance.get() as instance, channel.makefile() as run_ids:
        _warm_up()
        channel.sendall(READY)
        for run_id in run_ids:
            execute_run(instance, run_id.strip())
            channel.sendall(READY)


def _warm_up() -> None:
    try:
        importlib.import_module(LOCATION_MODULE).warm_up()
    except Exception as error:
        # A run meets the same error, and puts it in its log.
        print(error, file=sys.stderr)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
