"""What the readers of jobs and pipelines share: the project's folder, and what they find."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import FreshnessError, Problem, SourceLocation, did_you_mean

CLOUD_ONLY = "These keys only matter on Databricks, and have no effect here"
_NOTEBOOK_SUFFIXES = ("", ".py", ".sql", ".ipynb")


@dataclass
class BundleReader:
    settings: Settings
    problems: list[Problem] = field(default_factory=list)
    extensions: list[Problem] = field(default_factory=list)
    scripts: set[str] = field(default_factory=set)
    notebook_sql: dict[str, str] = field(default_factory=dict)
    broken_jobs: dict[str, Problem] = field(default_factory=dict)
    _cloud_only: dict[str, SourceLocation] = field(default_factory=dict)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """A fault inside is recorded, and the rest of the project still loads."""
        try:
            yield
        except FreshnessError as error:
            self.problems.append(error.problem)

    def warn(self, message: str, origin: SourceLocation) -> Problem:
        self.problems.append(Problem(message, origin, "warning"))
        return self.problems[-1]

    def extension(self, message: str, origin: SourceLocation) -> None:
        self.extensions.append(Problem(message, origin, "warning"))

    def keys(
        self, node: ConfigNode, used: Collection[str], cloud_only: Collection[str] = ()
    ) -> ConfigNode:
        """Refuse a misspelt key. One like no other may be newer than we are, so it only warns."""
        for key, child in node.mapping().items():
            if key in cloud_only:
                self.cloud_only(key, child.origin)
            elif key not in used:
                unknown = f'"{key[:100]}" is not a key of "{node.name}"'
                if hint := did_you_mean(key[:100], [*used, *cloud_only]):
                    raise child.error(f"{unknown}.{hint}")
                self.warn(f"{unknown}, and has no effect.\nCheck its indentation.", child.origin)
        return node

    def cloud_only(self, key: str, origin: SourceLocation) -> None:
        self._cloud_only.setdefault(key, origin)

    def notice(self) -> list[Problem]:
        """The one warning that sums up every cloud-only key."""
        if not self._cloud_only:
            return []
        keys = ", ".join(sorted(self._cloud_only))
        message = f"{CLOUD_ONLY}: {keys}."
        return [Problem(message, min(self._cloud_only.values()), "warning")]

    def candidates(self, node: ConfigNode) -> list[Path]:
        """Where a path may point: beside the file that gives it, or else from the root."""
        path, root = node.text(), self.settings.root
        if "\0" in path or len(path) > 1000 or any(len(p.encode()) > 240 for p in path.split("/")):
            raise node.error(f'"{node.name}" is not a path that a file could have.\nCorrect it.')
        path = path.replace("\\", "/")
        if path.startswith(f"/Workspace{root}"):
            path = path.removeprefix("/Workspace")
        for prefix in sorted(self.settings.locations, key=len, reverse=True):
            if path.startswith(prefix):
                return [root / self.settings.locations[prefix] / path[len(prefix) :].lstrip("/")]
        return [(root / node.origin.file).parent / path, root / path]

    def find_file(self, node: ConfigNode) -> str | None:
        """Workspaces drop a notebook's extension, so a path may leave it out."""
        for path in self.candidates(node):
            for suffix in _NOTEBOOK_SUFFIXES:
                if os.path.isfile(file := os.path.normpath(path) + suffix):
                    return self.relative(file)
        return None

    def relative(self, path: Path | str) -> str:
        return Path(os.path.relpath(path, self.settings.root)).as_posix()
