"""UPDATE, DELETE and TRUNCATE."""

from collections.abc import Mapping, Sequence

from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.dml.row_changes import POSITION, Edits
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.dml import Assignment, Delete, Update
from freshness_assets.compiler.parsing.literals import quote_name, spelled
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, counted
from freshness_assets.tables.transaction import Transaction


def delete(statement: Delete, work: StatementAttempt) -> Outcome:
    name = work.name_of(statement.target)
    alias, where = statement.alias or name.table, statement.where
    edits = Edits(work, work.target(name, streaming_too=True))
    count = edits.delete(
        work.plan(f"SELECT {POSITION} FROM {edits.relation} AS {quote_name(alias)} WHERE {where}")
    )
    edits.commit("DELETE")
    return Outcome(f"Deleted {counted(count, 'row')} from {name}.", {"num_affected_rows": count})


def update(statement: Update, work: StatementAttempt) -> Outcome:
    name = work.name_of(statement.target)
    alias, where = statement.alias or name.table, statement.where
    edits = Edits(work, work.target(name, streaming_too=True))
    picked = f"FROM {edits.relation} AS {quote_name(alias)} WHERE {where}"
    require_row_values(work, statement.assignments, picked)
    count = assign(edits, alias, statement.assignments, picked)
    edits.commit("UPDATE")
    return Outcome(f"Updated {counted(count, 'row')} of {name}.", {"num_affected_rows": count})


def truncate(cursor: Cursor, work: StatementAttempt) -> Outcome:
    cursor.accept("TABLE")
    name = work.table_name(cursor)
    if cursor.at("PARTITION"):
        raise cursor.unsupported("TRUNCATE of a partition", "Use DELETE with a WHERE clause.")
    cursor.finish()
    table = work.target(name, streaming_too=True)
    if table.files:
        work.commit(name, table, Transaction("TRUNCATE", removed=table.files))
    return Outcome(f"Truncated {name}.")


def require_row_values(
    work: StatementAttempt, assignments: Sequence[Assignment], picked: str
) -> None:
    """Refuses an aggregate, a window or a generator, which a select list would take."""
    tests = "".join(f" AND ({value}) IS NULL" for _, value in assignments if value)
    try:
        work.plan(f"SELECT 1 {picked}{tests}")
    except DefinitionError as error:
        work.plan(f"SELECT 1 {picked}")
        message = error.problem.message.replace(" WHERE", " an assignment")
        raise DefinitionError(message, error.problem.origin) from None


def assign(edits: Edits, alias: str, assignments: Sequence[Assignment], picked: str) -> int:
    """Update the rows that `picked`, a FROM and a WHERE clause, finds under `alias`."""
    changed = by_column(edits, alias, assignments)
    values = {}
    for column in edits.table.schema:
        paths = changed.get(column.name, {})
        if paths and edits.rules.identity(column):
            raise DefinitionError(
                f'"{column.name}" is an identity column, which cannot be updated.'
            )
        # A column that is left out here gets its default or generated value.
        if paths != {(): None} and (paths or not edits.rules.generation(column)):
            current = f"{quote_name(alias)}.{quote_name(column.name)}"
            values[column.name] = _assigned(current, column, paths)
    node = edits.work.plan(f"SELECT {', '.join([POSITION, *values.values()])} {picked}")
    return edits.update(node, dict(zip(values, node.columns[2:], strict=True)))


def by_column(
    edits: Edits, alias: str, assignments: Sequence[Assignment]
) -> dict[str, dict[tuple[str, ...], str | None]]:
    """For each column that is assigned to, the values by their paths inside it."""
    changed: dict[str, dict[tuple[str, ...], str | None]] = {}
    for path, value in assignments:
        if len(path) > 1 and path[0].lower() == alias.lower():
            path = path[1:]
        column = column_named(path[0], edits.table.schema, edits.table.name)
        inner = tuple(part.lower() for part in path[1:])
        paths = changed.setdefault(column.name, {})
        if any(inner[: len(other)] == other[: len(inner)] for other in paths):
            raise DefinitionError(f'"{".".join(path)}" is given a value twice.')
        paths[inner] = value
    return changed


def _assigned(current: str, column: t.Field, paths: Mapping[tuple[str, ...], str | None]) -> str:
    if not paths:
        return current
    if () in paths:
        return f"({paths[()] or 'NULL'})"
    if not isinstance(column.type, t.StructType):
        raise DefinitionError(f'"{column.name}" is of type {column.type}, which has no fields.')
    for path in paths:
        column_named(path[0], column.type.fields, f'"{column.name}"')
    members = []
    for field in column.type.fields:
        inner = {path[1:]: value for path, value in paths.items() if path[0] == field.name.lower()}
        value = _assigned(f"{current}.{quote_name(field.name)}", field, inner)
        members.append(f"{spelled(field.name)}, {value}")
    return f"named_struct({', '.join(members)})"
