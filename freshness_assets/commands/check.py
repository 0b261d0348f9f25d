"""What `check` can say of the SQL that jobs' tasks run, without running it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from freshness_assets.commands.execute import changes_rows, find_command, is_query
from freshness_assets.commands.inert import why_inert
from freshness_assets.compiler.parser import parse_dml, parse_query
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_tasks import NotebookTask, SqlTask
from freshness_assets.loading.bundle.notebooks import read_cells
from freshness_assets.loading.ddl.parameters import fill
from freshness_assets.loading.ddl.scripts import Statement, split_script
from freshness_assets.problems import DefinitionError, Problem, SourceLocation
from freshness_assets.storage.text import read_text

_PARAMETER = re.compile(r"\$\{|\{\{|(?<![\w:`\])]):\w")
_KNOWN_ONLY_AT_RUN_TIME = ("IDENTIFIER (", "( DESCRIBE", "( DESC", "( SHOW")


def check_scripts(graph: Graph) -> Iterator[Problem]:
    """A script stops at its first error, and so does its check."""
    tasks = (task for job in graph.jobs.values() for task in job.all_tasks if not task.disabled)
    scripts = (task.action for task in tasks if isinstance(task.action, SqlTask | NotebookTask))
    for task in {script.path: script for script in scripts}.values():
        try:
            for statement in _statements(graph, task):
                yield from _check_statement(statement)
        except DefinitionError as error:
            yield error.problem


def _statements(graph: Graph, task: SqlTask | NotebookTask) -> Iterator[Statement]:
    root = graph.settings.root
    if not (root / task.path).is_file():
        return
    if isinstance(task, SqlTask):
        cells = [(read_text(root / task.path, task.path), SourceLocation(task.path))]
    else:
        cells = [(c.source, c.origin) for c in read_cells(root, task.path) if c.language == "sql"]
    for text, origin in cells:
        yield from split_script("\n" * (origin.line - 1) + text, origin.file).statements


def _check_statement(statement: Statement) -> Iterator[Problem]:
    if statement.fault:
        raise DefinitionError(statement.fault.message, statement.fault.origin)
    origin, written = statement.origin, Cursor(statement.text, statement.origin)
    is_open = any(written.fork(n).at(*_KNOWN_ONLY_AT_RUN_TIME) for n in range(written.length))
    with _unless(is_open or "${" in statement.text):
        if not (changes_rows(written) or why_inert(written)):
            find_command(written)
    with _unless(is_open or bool(_PARAMETER.search(statement.text))):
        cursor = Cursor(fill(statement.text, origin, {}).text, origin)
        if warning := why_inert(cursor):
            yield Problem(warning, origin, "warning")
        elif changes_rows(cursor):
            parse_dml(cursor.text, origin)
        elif is_query(cursor):
            parse_query(cursor.text, origin)


def _unless(is_in_doubt: bool) -> suppress:
    """With a stand-in for each parameter, a statement may look wrong though it is not."""
    return suppress(*(DefinitionError,) * is_in_doubt)
