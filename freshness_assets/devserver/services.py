"""The long-running processes of `freshness dev`, each started as `python -m … NAME`.

Two that create Dagster's databases at once would clash. So the daemon does, and the others wait.
"""

import logging
import os
import sys
import threading
import time
import warnings
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from freshness_assets.devserver.environment import (
    HAS_SOCKETS,
    LOCATION_MODULE,
    LOCATION_NAME,
    DevEnvironment,
)
from freshness_assets.devserver.pool import Pool
from freshness_assets.devserver.processes import exit_with_parent

if TYPE_CHECKING:
    import dagster as dg

WRONG_SETTINGS = 4
_PRUNE_SECONDS = 600
_QUIET = ("--log-level", "warning")


def code(dev: DevEnvironment) -> None:
    import dagster  # noqa: F401  (takes a second, so it is done before the wait)

    _wait_for(dev.ready_file)
    # A sensor that waits for a change occupies one of the threads.
    _run_script(
        "dagster",
        *("code-server", "start", "--socket", str(dev.code_socket), "--max-workers", "48"),
        *("--module-name", LOCATION_MODULE, "--location-name", LOCATION_NAME, *_QUIET),
    )


def web(dev: DevEnvironment) -> None:
    import dagster_webserver.cli  # noqa: F401  (takes seconds, so it is done before the wait)

    from freshness_assets.devserver.same_origin import guard_uvicorn

    guard_uvicorn()
    _wait_until_loadable(dev)
    _run_script(
        "dagster-webserver",
        *("--host", "127.0.0.1", "--port", str(dev.port)),
        *("--workspace", str(dev.workspace_file), "--dagster-log-level", "warning"),
    )


def daemon(dev: DevEnvironment) -> None:
    import dagster as dg

    try:
        instance = dg.DagsterInstance.get()
    except dg.DagsterInvalidConfigError as error:
        print(*[problem.message for problem in error.errors] or [error], sep="\n", file=sys.stderr)
        sys.exit(WRONG_SETTINGS)
    if dev.warm:
        _start_pool(dev, instance)
    dev.ready_file.touch()
    _wait_until_loadable(dev)
    _run_script("dagster-daemon", "run", "--workspace", str(dev.workspace_file), *_QUIET)


def _start_pool(dev: DevEnvironment, instance: "dg.DagsterInstance") -> None:
    """The warm workers, with the quick sensor loop and the pruning of old runs."""
    import dagster as dg

    from freshness_assets.devserver.private.launcher import WarmRunLauncher, close_run
    from freshness_assets.devserver.private.sensor_loop import patch_sensor_loop
    from freshness_assets.orchestration.runs import WORKING, note_shutdown

    patch_sensor_loop()
    if isinstance(instance.run_launcher, WarmRunLauncher):
        for run in instance.get_runs(dg.RunsFilter(statuses=WORKING)):
            close_run(instance, run.run_id, "The server stopped during this run.")
    pool = Pool(dev.pool_socket, partial(close_run, instance), partial(note_shutdown, instance))
    threading.Thread(target=_serve_then_exit, args=[pool], daemon=True).start()
    threading.Thread(target=_keep_pruning, args=[instance], daemon=True).start()


def _serve_then_exit(pool: Pool) -> None:
    # The daemon's own shutdown would wait for sensors that are waiting for a change.
    try:
        pool.serve()
    except Exception:
        logging.exception("The pool of workers failed")
        os._exit(1)
    os._exit(0)


def _keep_pruning(instance: "dg.DagsterInstance") -> None:
    from freshness_assets.devserver.private.retention import prune

    while True:
        try:
            prune(instance)
        except Exception:
            logging.exception("Old runs could not be deleted")
        time.sleep(_PRUNE_SECONDS)


def _wait_until_loadable(dev: DevEnvironment) -> None:
    _wait_for(dev.ready_file, *([dev.code_socket] if HAS_SOCKETS else []))


def _wait_for(*paths: Path) -> None:
    while not all(path.exists() for path in paths):
        time.sleep(0.05)


def _run_script(name: str, *arguments: str) -> None:
    sys.argv = [name, *arguments]
    entry_points(group="console_scripts")[name].load()()


if __name__ == "__main__":
    exit_with_parent()
    warnings.simplefilter("ignore")
    service = {run.__name__: run for run in (code, web, daemon)}[sys.argv[1]]
    service(DevEnvironment.inherited())
