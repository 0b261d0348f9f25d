"""`freshness sql`"""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, ProjectOption, TargetOption
from freshness_assets.cli.output import (
    print_data,
    print_json,
    progress,
    show,
    show_table,
    tell,
    tell_problems,
)
from freshness_assets.commands import formats
from freshness_assets.commands.execute import Executor
from freshness_assets.commands.results import Result
from freshness_assets.history.entries import Cause
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, counted


class ResultFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def command(
    text: Annotated[
        str,
        typer.Argument(help="Statements with semicolons between, or - to read them from stdin."),
    ],
    output: Annotated[
        ResultFormat,
        typer.Option("--format", help="json and csv print the last statement's result."),
    ] = ResultFormat.TABLE,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="In CSV, leave text that looks like a formula as it is.")
    ] = False,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="NAME=VALUE", help="A value for :NAME. Repeat for more."),
    ] = None,
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Run Databricks SQL against the project.

    \b
    Read:    SELECT, SHOW TABLES, DESCRIBE [EXTENDED | HISTORY], EXPLAIN
    Sources: CREATE TABLE, INSERT, UPDATE, DELETE, MERGE
    Refresh: REFRESH MATERIALIZED VIEW name, REFRESH STREAMING TABLE name [FULL]
    Define:  CREATE, ALTER or DROP of a dataset, which edits the project's files
    History: system.freshness.refreshes, system.lakeflow.job_run_timeline,
             event_log(TABLE(name))
    """
    output = ResultFormat.JSON if as_json else output
    if raw and output is not ResultFormat.CSV:
        raise DefinitionError("--raw applies to CSV only.\nAdd --format csv.")
    graph = load_graph(project, target)
    executor = Executor(graph, _named_values(parameters or []), Cause(detail="freshness sql"))
    results = executor.run_each(_script(text))
    last = None
    try:
        while True:
            with progress("Running"):
                result = next(results, None)
            if result is None:
                break
            if result.message:
                (show if output is ResultFormat.TABLE else tell)(result.message)
            elif output is ResultFormat.TABLE and result.schema:
                _print_table(result, graph.settings.time_zone)
            last = result
    finally:
        tell_problems(executor.warnings)
    if last is None:
        raise DefinitionError('There is no statement to run.\nTry: freshness sql "SHOW TABLES"')
    if output is ResultFormat.JSON:
        _print_json(last)
    elif output is ResultFormat.CSV and last.schema:
        print_data(formats.csv_lines(last, raw))


def _script(text: str) -> str:
    script = sys.stdin.read() if text == "-" else text
    try:
        script.encode()
    except UnicodeEncodeError:
        raise DefinitionError("The SQL is not valid UTF-8.") from None
    return script


def _named_values(pairs: list[str]) -> dict[str, str]:
    values = {}
    for pair in pairs:
        name, equals, values[name] = pair.partition("=")
        if not name or not equals:
            raise DefinitionError(f'--param needs NAME=VALUE, not "{pair}".')
    return values


def _print_table(result: Result, time_zone: str) -> None:
    rows = formats.text_rows(result, formats.local_clock(time_zone))
    if len(result.schema) == result.rows.num_rows == 1 and "\n" in str(result.rows[0][0]):
        show(str(next(rows)[0]))  # A plan or a statement reads better as a page than as a cell.
        return
    cells = (["NULL" if cell is None else cell for cell in row] for row in rows)
    show_table([column.name for column in result.schema], cells)
    show(f"({counted(result.rows.num_rows, 'row')})")


def _print_json(result: Result) -> None:
    columns = [{"name": column.name, "type": str(column.type)} for column in result.schema]
    print_json({"columns": columns, "rows": list(formats.json_rows(result, formats.utc_clock))})
