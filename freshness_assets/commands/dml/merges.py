"""MERGE INTO. Each WHEN clause becomes one query over the target and the source."""

from collections import Counter
from dataclasses import dataclass

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.new_rows import new_rows
from freshness_assets.commands.dml.row_changes import POSITION, Edits
from freshness_assets.commands.dml.schema_evolution import by_name, evolved
from freshness_assets.commands.dml.updates import assign, by_column, require_row_values
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.dml import Assignment, Merge, MergeClause
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.loading.ddl.session import AUTO_MERGE
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.transaction import Transaction


@dataclass(frozen=True)
class _MergeSource:
    relation: str
    alias: str
    schema: Schema
    evolves: bool
    """Whether its columns and fields are matched by name, and the target gains the new ones."""


def merge(statement: Merge, work: StatementAttempt) -> Outcome:
    name = work.name_of(statement.target)
    table, alias = work.target(name, streaming_too=True), statement.alias or name.table
    evolves = statement.evolves_schema or work.context.setting(AUTO_MERGE) == "true"
    source = _kept_source(work, statement.source, statement.source_alias or "__source", evolves)
    if evolves:
        table = evolved(work, table, alias, source.schema, statement.clauses)
    if work.new_schema:
        work.require_source(name)
    edits = Edits(work, table)
    counts = _apply(edits, alias, source, statement.on, statement.clauses)
    edits.commit("MERGE")
    if work.new_schema and not counts.total():
        work.commit(name, table, Transaction("MERGE"))
    updated, deleted, inserted = counts["UPDATE"], counts["DELETE"], counts["INSERT"]
    return Outcome(
        f"Merged into {name}: {updated:,} updated, {deleted:,} deleted, {inserted:,} inserted.",
        {
            "num_affected_rows": counts.total(),
            "num_updated_rows": updated,
            "num_deleted_rows": deleted,
            "num_inserted_rows": inserted,
        },
    )


def _apply(
    edits: Edits, alias: str, source: _MergeSource, on: str, clauses: tuple[MergeClause, ...]
) -> Counter[str]:
    ours, theirs = (
        f"{edits.relation} AS {quote_name(alias)}",
        f"{source.relation} AS {quote_name(source.alias)}",
    )
    joins = {
        "MATCHED": f"{ours} JOIN {theirs}",
        "NOT MATCHED": f"{theirs} LEFT ANTI JOIN {ours}",
        "NOT MATCHED BY SOURCE": f"{ours} LEFT ANTI JOIN {theirs}",
    }
    matched = [clause for clause in clauses if clause.case == "MATCHED"]
    if matched == [MergeClause("MATCHED", None, "DELETE")]:
        # However many source rows match, the row is deleted: that is not ambiguous.
        joins["MATCHED"] = f"{ours} LEFT SEMI JOIN {theirs}"
    counts: Counter[str] = Counter()
    for position, clause in enumerate(clauses):
        earlier = (c.condition for c in clauses[:position] if c.case == clause.case)
        conditions = [*(f"({c}) IS NOT TRUE" for c in earlier), f"({clause.condition or 'TRUE'})"]
        picked = f"FROM {joins[clause.case]} ON {on} WHERE {' AND '.join(conditions)}"
        if clause.action == "DELETE":
            count = edits.delete(edits.work.plan(f"SELECT {POSITION} {picked}"))
        else:
            if clause.assignments:
                require_row_values(edits.work, clause.assignments, picked)
            assignments = _assignments(edits, alias, source, clause)
            act = assign if clause.action == "UPDATE" else _insert
            count = act(edits, alias, assignments, picked)
        counts[clause.action] += count
    return counts


def _insert(edits: Edits, alias: str, assignments: tuple[Assignment, ...], picked: str) -> int:
    values = {}
    for column, paths in by_column(edits, alias, assignments).items():
        if () not in paths:
            raise DefinitionError(f'INSERT takes a value for all of "{column}", not for a field.')
        if paths[()]:
            values[column] = f"({paths[()]})"
    node = edits.work.plan(f"SELECT {', '.join(values.values()) or 'NULL'} {picked}")
    given = dict(zip(values, node.columns, strict=False))
    return edits.insert(new_rows(edits.work, edits.rules, node, given))


def _assignments(
    edits: Edits, alias: str, source: _MergeSource, clause: MergeClause
) -> tuple[Assignment, ...]:
    """What the clause sets, with `*` written out."""
    table, rules = edits.table, edits.rules
    given = {column.name.lower(): column.type for column in source.schema}

    def taken(column: Field) -> str:
        """The source's column of that name, as the target's wants it."""
        value = f"{quote_name(source.alias)}.{quote_name(column.name)}"
        if not source.evolves:
            return value
        current = f"{quote_name(alias)}.{quote_name(column.name)}"
        kept = current if clause.action == "UPDATE" else None
        return by_name(value, given[column.name.lower()], column.type, kept)

    def fitted(path: tuple[str, ...], value: str | None) -> Assignment:
        inner = path[1:] if path[1:] and path[0].lower() == alias.lower() else path
        column = grammar.column_named(inner[0], table.schema, table.name)
        plain = (value or "").replace("`", "").strip().lower()
        is_copy = plain == f"{source.alias}.{column.name}".lower() and column.name.lower() in given
        return path, taken(column) if is_copy and not inner[1:] else value

    if clause.assignments is not None:
        return tuple(fitted(*assignment) for assignment in clause.assignments)
    known = (*table.schema, *source.schema) if source.evolves else table.schema
    skipped = {grammar.column_named(n, known, table.name).name.lower() for n in clause.excepted}
    return tuple(
        ((column.name,), taken(column))
        for column in table.schema
        if column.name.lower() not in skipped
        and (column.name.lower() in given or not (source.evolves or rules.fills_itself(column)))
    )


def _kept_source(work: StatementAttempt, text: str, alias: str, evolves: bool) -> _MergeSource:
    """Read once, so that every clause sees the same rows."""
    node = work.plan(f"SELECT * FROM {text}")
    names = frozenset(column.name.lower() for column in node.columns)
    if len(names) < len(node.columns):
        raise DefinitionError("Two columns of MERGE's source have one name.\nRename one with AS.")
    named = joined(sql("{} AS {}", c.id, identifier(c.name)) for c in node.columns)
    kept = work.keep(sql("SELECT {} FROM ({})", named, work.select(node)))
    schema = tuple(Field(c.name, c.type, width=c.width) for c in node.columns)
    return _MergeSource(
        work.offer("source", schema, sql("SELECT * FROM {}", kept)), alias, schema, evolves
    )
