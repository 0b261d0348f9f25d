"""Lets a server go on loading a project while its `freshness.yml` is wrong."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from freshness_assets.definitions.graph import Graph
from freshness_assets.loading.project import load_graph
from freshness_assets.loading.settings import SETTINGS_FILES, SETTINGS_FOLDER
from freshness_assets.problems import DefinitionError


def load_with_backup(folder: Path, target: str | None, backup: Path | None) -> Graph:
    """Settings that load are copied to the folder `backup`, and stand in for those that do not.

    Their fault is then among the graph's problems.
    """
    if backup is None:
        return load_graph(folder, target)
    content = _settings_content(folder)
    try:
        graph = load_graph(folder, target)
    except DefinitionError as error:
        if not (backup / SETTINGS_FILES[0]).exists():
            raise
        token = SETTINGS_FOLDER.set(backup)
        try:
            graph = load_graph(folder, target)
        except DefinitionError:
            raise error from None
        finally:
            SETTINGS_FOLDER.reset(token)
        return replace(graph, problems=(error.problem, *graph.problems))
    # If it was saved again meanwhile, either version may be the one that loaded.
    if content == _settings_content(folder):
        backup.mkdir(parents=True, exist_ok=True)
        draft = backup / f"{os.getpid()}.tmp"
        draft.write_bytes(content)
        draft.replace(backup / SETTINGS_FILES[0])
    return graph


def _settings_content(folder: Path) -> bytes:
    for file in SETTINGS_FILES:
        with suppress(OSError):
            return (folder / file).read_bytes()
    return b""
