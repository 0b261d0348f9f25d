"""`freshness rewind`."""

from collections import Counter
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show, tell
from freshness_assets.cli.refresh import refresh_and_report, result_document
from freshness_assets.cli.table_names import table_named
from freshness_assets.history.entries import Cause
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.rewind.planning import RewindStep, streams_left_ahead
from freshness_assets.refresh.rewind.runner import plan_rewind, rewind
from freshness_assets.refresh.runner import Run
from freshness_assets.refresh.streams.sinks import is_from_sink
from freshness_assets.tables.warehouse import Warehouse

_OF_A_SINK = "Its sink keeps what it was given since, and gets again each row that is read again."
_FROM_A_SINK = (
    "A stream wrote some of those rows. It keeps its position, and does not send them again."
)


def command(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A streaming table, or a source table.")
    ],
    to: Annotated[
        str,
        typer.Option(
            "--to",
            metavar="VERSION|TIME",
            help="The last good version, or a time such as 2026-03-08T10:00.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")
    ] = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a bad load: take a table, its positions and all that is downstream back."""
    graph = load_graph(project, target)
    table, point = table_named(graph, name), _point(to, graph.settings.time_zone)
    cause, say = Cause(detail="freshness rewind"), tell if as_json else show
    steps = plan_rewind(graph, table, point) if dry_run else rewind(graph, table, point, cause)
    if not steps:
        say(f"{table} and the streams that read it are at that point already.")
    for step in steps:
        say(f"{'would rewind' if dry_run else 'rewound  '}  {_described(step)}")
        if (dataset := graph.datasets.get(step.table.name)) and dataset.sink:
            say(f"{'':11}{_OF_A_SINK}")
        if any(map(is_from_sink, step.undone)):
            say(f"{'':11}{_FROM_A_SINK}")
    for reader in streams_left_ahead(graph, steps):
        if reader in graph.broken:
            tell(
                f"warning: {reader} is broken. It goes back at its first refresh once it is mended."
            )
        else:
            tell(f"warning: {reader} keeps undone rows of a former source. Rewind it too.")
    below, warehouse = graph.downstream([table]), Warehouse.of(graph.settings)
    following = [n for n in graph.order if n in below and warehouse.own(n)]
    for reader in following if dry_run else ():
        say(f"would refresh {reader}")
    results = [] if dry_run else refresh_and_report(Run(graph, cause), following, False, as_json)
    if table in graph.datasets:
        say(f"The next refresh of {table} reads whatever its sources hold after that point.")
    if as_json:
        rewinds = list(map(_document, steps))
        print_json({"rewinds": rewinds, "refreshes": list(map(result_document, results))})
    raise typer.Exit(max((result.exit_status for result in results), default=0))


def _point(text: str, time_zone: str) -> int | datetime:
    try:
        if text.strip().isdecimal():
            return int(text)
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise DefinitionError(
            f'--to cannot be "{text}".\nGive a version, such as 12, or a time, such as '
            "2026-03-08T10:00 (in the project's time zone) or 2026-03-08T09:00Z."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(time_zone))


def _rows(step: RewindStep) -> tuple[int | None, int | None]:
    return step.table.row_count, step.earlier.row_count if step.earlier else 0


def _described(step: RewindStep) -> str:
    point = f"version {step.version}" if step.earlier else "its start"
    line = f"{step.table.name}  from version {step.table.version} to {point}"
    before, after = _rows(step)
    if before is not None and after is not None:
        line += f", {before:,} rows to {after:,}"
    counts = Counter(commit.operation for commit in step.undone)
    undone = ", ".join(f"{count:,} {operation}" for operation, count in counts.items())
    return f"{line}  (undoing {undone})" if undone else line


def _document(step: RewindStep) -> dict[str, object]:
    before, after = _rows(step)
    return {
        "dataset": str(step.table.name),
        "from_version": step.table.version,
        "to_version": step.version if step.earlier else None,
        "rows_before": before,
        "rows_after": after,
    }
