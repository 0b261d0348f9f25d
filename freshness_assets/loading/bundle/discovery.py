"""Finding the files of a project that may hold definitions."""

import os
from pathlib import Path

from freshness_assets.definitions.settings import Settings

_NEVER_SEARCHED = frozenset(
    {"__pycache__", "node_modules", "site-packages", "_delta_log", "_freshness"}
)


def project_files(settings: Settings, suffixes: tuple[str, ...]) -> list[str]:
    """Relative and sorted. Hidden files, virtual environments and data folders are left out."""
    buckets = (folder for prefix, folder in settings.locations.items() if "://" in prefix)
    data = ("warehouse", "volumes", settings.warehouse, settings.volumes, *buckets)
    data += settings.data_folders
    skipped = {os.path.normpath(settings.root / folder) for folder in data}
    found = []
    for folder, folders, files in os.walk(settings.root):
        folders[:] = [name for name in folders if _searched(os.path.join(folder, name), skipped)]
        found += [
            Path(folder, name).relative_to(settings.root).as_posix()
            for name in files
            if name.lower().endswith(suffixes) and not name.startswith(".")
        ]
    return sorted(found)


def _searched(folder: str, skipped: set[str]) -> bool:
    name = os.path.basename(folder)
    return not (
        name.startswith(".")
        or name in _NEVER_SEARCHED
        or os.path.normpath(folder) in skipped
        or any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
    )
