"""The long-running processes of `freshness dev`, each started as `python -m … NAME`.

Two that create Dagster's databases at once would clash. So the daemon does, and the others wait
for the pool that it opens afterwards.
"""

import logging
import os
import runpy
import sys
import threading
import time
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from freshness_assets.devserver.environment import (
    LOCATION_MODULE,
    LOCATION_NAME,
    DevEnvironment,
)
from freshness_assets.devserver.pool import Pool
from freshness_assets.devserver.processes import exit_with_parent

if TYPE_CHECKING:
    import dagster as dg

UNSUPPORTED_DAGSTER = 3
"""The daemon's exit status when Dagster's private API is not what `internals` expects."""
WRONG_SETTINGS = 4
_PRUNE_SECONDS = 600
_QUIET = ("--log-level", "warning")


def code(dev: DevEnvironment) -> None:
    import dagster  # noqa: F401  (takes a second, so it is done before the wait)

    _wait_for(dev.pool_socket)
    # A sensor that waits for a change occupies one of the threads.
    _run_module(
        "dagster",
        *("code-server", "start", "--socket", str(dev.code_socket), "--max-workers", "48"),
        *("--module-name", LOCATION_MODULE, "--location-name", LOCATION_NAME, *_QUIET),
    )


def web(dev: DevEnvironment) -> None:
    import dagster_webserver.cli  # noqa: F401  (takes seconds, so it is done before the wait)

    _wait_for(dev.pool_socket, dev.code_socket)
    _run_module(
        "dagster_webserver",
        *("--host", "127.0.0.1", "--port", str(dev.port)),
        *("--workspace", str(dev.workspace_file), "--dagster-log-level", "warning"),
    )


def daemon(dev: DevEnvironment) -> None:
    """Dagster's daemon, with the pool of workers and the pruning of old runs beside it."""
    import dagster as dg

    from freshness_assets.orchestration.runs import WORKING

    try:
        from freshness_assets.devserver import internals

        internals.hasten_sensors()
    except (ImportError, AttributeError):
        sys.exit(UNSUPPORTED_DAGSTER)
    try:
        instance = dg.DagsterInstance.get()
    except dg.DagsterInvalidConfigError as error:
        print(*[problem.message for problem in error.errors] or [error], sep="\n", file=sys.stderr)
        sys.exit(WRONG_SETTINGS)
    if isinstance(instance.run_launcher, internals.WarmRunLauncher):
        for run in instance.get_runs(dg.RunsFilter(statuses=WORKING)):
            internals.close_run(instance, run.run_id, "The server stopped during this run.")
    pool = Pool(dev.pool_socket, partial(internals.close_run, instance))
    threading.Thread(target=_serve_then_exit, args=[pool], daemon=True).start()
    threading.Thread(target=_keep_pruning, args=[instance], daemon=True).start()
    _wait_for(dev.code_socket)
    internals.run_daemon(["--workspace", str(dev.workspace_file), *_QUIET])


def standard(dev: DevEnvironment) -> None:
    _run_module(
        "dagster",
        *("dev", "--host", "127.0.0.1", "--port", str(dev.port)),
        *("--workspace", str(dev.workspace_file), *_QUIET),
    )


def _serve_then_exit(pool: Pool) -> None:
    # The daemon's own shutdown would wait for sensors that are waiting for a change.
    try:
        pool.serve()
    except Exception:
        logging.exception("The pool of workers failed")
        os._exit(1)
    os._exit(0)


def _keep_pruning(instance: "dg.DagsterInstance") -> None:
    from freshness_assets.devserver.retention import prune

    while True:
        try:
            prune(instance)
        except Exception:
            logging.exception("Old runs could not be deleted")
        time.sleep(_PRUNE_SECONDS)


def _wait_for(*sockets: Path) -> None:
    while not all(path.exists() for path in sockets):
        time.sleep(0.05)


def _run_module(module: str, *arguments: str) -> None:
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    exit_with_parent()
    warnings.simplefilter("ignore")
    service = {run.__name__: run for run in (code, web, daemon, standard)}[sys.argv[1]]
    service(DevEnvironment.inherited())
