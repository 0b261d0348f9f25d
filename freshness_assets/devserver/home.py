"""The folder in which Dagster keeps a project's runs, and the `dagster.yaml` written there."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.storage.text import read_text

CONFIG_FILE = "dagster.yaml"
_PRIVATE = "freshness_assets.devserver.private"
_STORAGES = {
    "run_storage": "PooledRunStorage",
    "event_log_storage": "PooledEventLogStorage",
    "schedule_storage": "PooledScheduleStorage",
}
# Dagster refuses a configuration that has both a key and one of the keys that it stands for.
_REPLACES = {
    "storage": tuple(_STORAGES),
    "run_queue": ("run_coordinator",),
    "concurrency": ("run_coordinator",),
}


def write_config(home: Path, project: Path, *, warm: bool) -> None:
    """Write our settings, each overridden by the same key of the project's own `dagster.yaml`."""
    config: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1, "failure": 7, "success": 7}}},
        **(_warm_settings(home) if warm else {"run_queue": {"dequeue_interval_seconds": 1}}),
    }
    own = _own_settings(project)
    for key in own.keys() & _REPLACES.keys():
        for replaced in _REPLACES[key]:
            config.pop(replaced, None)
    if "run_coordinator" in own:
        config.pop("run_queue", None)
    write_yaml(home / CONFIG_FILE, config | own)


def write_yaml(path: Path, content: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("# Written by `freshness dev` at each start.\n")
        YAML().dump(content, file)


def _warm_settings(home: Path) -> dict[str, Any]:
    def configured(module: str, name: str, folder: str) -> dict[str, Any]:
        config = {"base_dir": str(home / folder)}
        return {"module": f"{_PRIVATE}.{module}", "class": name, "config": config}

    return {
        **{key: configured("storage", name, "storage") for key, name in _STORAGES.items()},
        "compute_logs": configured("run_logs", "RunLogFiles", "logs"),
        "run_launcher": {"module": f"{_PRIVATE}.launcher", "class": "WarmRunLauncher"},
        # The pool of workers is the queue. Dagster's own is polled once a second at best.
        "run_coordinator": {"module": f"{_PRIVATE}.launcher", "class": "DefaultRunCoordinator"},
        "sensors": {"use_threads": True, "num_workers": 32},
    }


def _own_settings(project: Path) -> dict[str, Any]:
    path = project / CONFIG_FILE
    if not path.is_file():
        return {}
    try:
        settings = YAML(typ="safe").load(read_text(path, CONFIG_FILE)) or {}
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise DefinitionError(
            f"This is not valid YAML: {getattr(error, 'problem', error)}.",
            SourceLocation(CONFIG_FILE, mark.line + 1 if mark else 1),
        ) from None
    if not isinstance(settings, dict):
        raise DefinitionError(
            "Dagster's settings are a mapping.\nWrite lines such as `telemetry: {enabled: false}`.",
            SourceLocation(CONFIG_FILE),
        )
    return settings
