"""The code location of `freshness dev`, loaded by its code server and by each worker."""

import importlib
from pathlib import Path

import dagster as dg

from freshness_assets.devserver.environment import DevEnvironment
from freshness_assets.loading.settings_backup import load_with_backup
from freshness_assets.orchestration.definitions import load_definitions
from freshness_assets.refresh.startup import start_up

_dev = DevEnvironment.inherited()

defs = load_definitions(
    _dev.project,
    _dev.target,
    executor=dg.in_process_executor,
    wait_seconds=20 if _dev.warm else 0,
    settings_backup=_dev.settings_backup,
)


def warm_up() -> None:
    """Do now what a worker's first run would otherwise wait for."""
    defs.get_repository_def().get_implicit_global_asset_job_def()
    for module in ("refresh.runner", "orchestration.metadata"):
        importlib.import_module(f"freshness_assets.{module}")
    graph = load_with_backup(Path(_dev.project), _dev.target, _dev.settings_backup)
    for kind in {graph.datasets[name].kind for name in graph.order}:
        start_up(graph.settings, kind)
