"""`freshness verify`."""

from dataclasses import asdict

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, progress, show, tell
from freshness_assets.cli.selection import NamesArgument
from freshness_assets.loading import load_graph
from freshness_assets.refresh.verify import Verdict, verify


def command(
    names: NamesArgument = None,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Recompute datasets from the source versions they record, and compare row for row."""
    graph = load_graph(project, target)
    chosen, verdicts = graph.select(names or ()), []
    for number, name in enumerate(chosen, 1):
        with progress(f"[{number}/{len(chosen)}] {name}"):
            verdicts.append(verify(graph, name))
        (tell if as_json else show)(_line(verdicts[-1]))
    if as_json:
        print_json({"datasets": [asdict(verdict) for verdict in verdicts]})
    if any(name in graph.broken for name in chosen):
        raise typer.Exit(2)
    raise typer.Exit(1 if any(verdict.matches is False for verdict in verdicts) else 0)


def _line(verdict: Verdict) -> str:
    if verdict.matches:
        return f"matches  {verdict.name}"
    if verdict.matches is None:
        return f"unknown  {verdict.name}  ({verdict.reason})"
    return (
        f"DIFFERS  {verdict.name}  ({verdict.reason})\n"
        f"  `freshness refresh --full {verdict.name}` rebuilds it."
    )
