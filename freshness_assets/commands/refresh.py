"""REFRESH of a materialized view or a streaming table."""

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.alterations import require_kind
from freshness_assets.loading.ddl.datasets import KINDS
from freshness_assets.problems import DefinitionError, FreshnessError, did_you_mean


def run_refresh(cursor: Cursor, context: ScriptContext) -> Result:
    """Always synchronous: an ASYNC refresh would end with the process."""
    asked = read_refresh(cursor, context)
    return refresh_now(context, *asked) if asked else Result()


def read_refresh(cursor: Cursor, context: ScriptContext) -> tuple[TableName, bool, bool] | None:
    """The dataset, FULL and ALLOW DATA LOSS. None if there is nothing to refresh."""
    origin, graph = cursor.origin, context.project
    cursor.expect("REFRESH")
    spelling = cursor.expect("MATERIALIZED VIEW", "STREAMING TABLE", "TABLE")
    name = context.session.read_name(cursor, "the dataset's name")
    full = bool(cursor.accept("FULL"))
    allow_data_loss = full and bool(cursor.accept("ALLOW DATA LOSS"))
    if cursor.accept("SYNC", "ASYNC") == "ASYNC":
        context.session.warn("ASYNC waits for the refresh too, as SYNC does.", origin)
    cursor.finish(("FULL", "SYNC", "ASYNC"))
    if name in graph.datasets and spelling in KINDS:
        require_kind(graph.datasets[name], KINDS[spelling], origin)
    if name not in graph.order and name not in graph.broken:
        if spelling == "TABLE" and context.warehouse.latest(name):
            return None  # Spark's REFRESH TABLE drops a cache, and every read here is current.
        hint = did_you_mean(str(name), map(str, graph.order))
        message = f"{name} is not a materialized view or a streaming table of this project."
        raise DefinitionError(message + hint, origin)
    return name, full, allow_data_loss


def refresh_now(
    context: ScriptContext,
    name: TableName,
    full: bool = False,
    allow_data_loss: bool = False,
    allow_breaking: bool = False,
) -> Result:
    from freshness_assets.refresh.runner import Run

    run = Run(context.project, context.cause, [name], allow_data_loss, allow_breaking)
    done = run.refresh(name, full)
    context.refreshes.append(done)
    if not done.succeeded:
        failure = DefinitionError if done.exit_status == 2 else FreshnessError
        raise failure(f"{name} was not refreshed.\n{done.reason}")
    return tabulate(
        "dataset STRING, outcome STRING, strategy STRING, reason STRING, seconds DOUBLE",
        [(done.dataset, done.outcome, done.strategy, done.reason, round(done.seconds, 3))],
    )
