"""The Python interface to a project's folder."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.libraries import polars
from freshness_assets.loading import load_graph
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.runner import refresh_datasets
from freshness_assets.status.alerts import look_and_announce


class RefreshError(FreshnessError):
    """Some datasets failed. `results` holds every outcome, those that succeeded too."""

    results: tuple[RefreshResult, ...] = ()


@dataclass(frozen=True)
class Project:
    """A project's folder. Each call reads the definitions as they are then."""

    folder: Path
    target: str | None = None

    @classmethod
    def load(cls, folder: str | PathLike[str] = ".", target: str | None = None) -> "Project":
        """Raises `FreshnessError` if the folder, its settings or the target cannot be used."""
        return cls(load_graph(Path(folder), target).settings.root, target)

    def refresh(
        self,
        *names: str | Iterable[str],
        full: bool = False,
        allow_data_loss: bool = False,
        allow_breaking: bool = False,
    ) -> list[RefreshResult]:
        """Bring datasets (default: all) up to date, as `freshness refresh` does.

        If any fails, the others still refresh, and then `RefreshError` is raised. A `full`
        refresh drops rows that it cannot read again only with `allow_data_loss`. An edit that
        breaks a reader is committed only with `allow_breaking`.
        """
        graph = load_graph(self.folder, self.target)
        patterns = [p for name in names for p in ([name] if isinstance(name, str) else name)]
        cause = Cause(detail="Project.refresh")
        results = refresh_datasets(
            graph,
            graph.select(patterns),
            full,
            cause,
            graph.named(patterns),
            allow_data_loss,
            allow_breaking,
        )
        look_and_announce(graph)
        faults = [f"{r.dataset}: {r.reason}" for r in results if r.outcome == "failed"]
        if not patterns:
            faults += map(str, graph.stray_errors)
        if faults:
            error = RefreshError("\n".join(["The refresh failed.", *faults]))
            error.results = tuple(results)
            raise error
        return results

    def sql(self, text: str, parameters: Mapping[str, object] | None = None) -> "polars.DataFrame":
        """Run Databricks SQL, as `freshness sql` does. `parameters` fill its `:name` markers."""
        from freshness_assets.commands.execute import execute
        from freshness_assets.commands.polars_rows import to_polars

        graph = load_graph(self.folder, self.target)
        return to_polars(execute(graph, text, parameters, Cause(detail="Project.sql")))
