"""MERGE INTO. Each WHEN clause becomes one query over the target and the source."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.new_rows import new_rows
from freshness_assets.commands.dml.row_changes import POSITION, Edits
from freshness_assets.commands.dml.updates import Assignment, assign, assignment, by_column
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing import queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.expressions import qualified_name
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.types import Field
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.problems import DefinitionError

_Case = Literal["MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE"]


@dataclass(frozen=True)
class _Clause:
    """Without `assignments`, it takes every column but those in `excepted` from the source."""

    case: _Case
    condition: str | None
    action: str
    assignments: tuple[Assignment, ...] | None = None
    excepted: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Source:
    relation: str
    alias: str
    columns: frozenset[str]


def merge(cursor: Cursor, work: StatementAttempt) -> Outcome:
    if cursor.sees("WITH", "SCHEMA"):
        cursor.refuse("WITH SCHEMA EVOLUTION", "Add the columns first, with ALTER TABLE.")
    cursor.expect("INTO")
    name = work.table_name(cursor)
    alias = grammar.alias(cursor) or name.table
    cursor.expect("USING")
    source_text, source_alias = _source_clause(cursor)
    cursor.expect("ON")
    on = grammar.expression_text(cursor)
    clauses = _clauses(cursor)
    edits = Edits(work, work.target(name, streaming_too=True))
    counts = _apply(edits, alias, _kept_source(work, source_text, source_alias), on, clauses)
    edits.commit("MERGE")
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
    edits: Edits, alias: str, source: _Source, on: str, clauses: list[_Clause]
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
    if matched == [_Clause("MATCHED", None, "DELETE")]:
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
            assignments = clause.assignments or _starred(edits, source, clause.excepted)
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


def _starred(edits: Edits, source: _Source, excepted: tuple[str, ...]) -> tuple[Assignment, ...]:
    table = edits.table
    skipped = {grammar.column_named(name, table.schema, table.name) for name in excepted}
    return tuple(
        ((column.name,), f"{quote_name(source.alias)}.{quote_name(column.name)}")
        for column in table.schema
        if column not in skipped
        and (column.name.lower() in source.columns or not edits.rules.generation(column))
    )


def _kept_source(work: StatementAttempt, text: str, alias: str) -> _Source:
    """Read once, so that every clause sees the same rows."""
    node = work.plan(f"SELECT * FROM {text}")
    names = frozenset(column.name.lower() for column in node.columns)
    if len(names) < len(node.columns):
        raise DefinitionError("Two columns of MERGE's source have one name.\nRename one with AS.")
    named = joined(sql("{} AS {}", c.id, identifier(c.name)) for c in node.columns)
    kept = work.keep(sql("SELECT {} FROM ({})", named, work.select(node)))
    schema = tuple(Field(column.name, column.type) for column in node.columns)
    return _Source(work.offer("source", schema, sql("SELECT * FROM {}", kept)), alias, names)


def _source_clause(cursor: Cursor) -> tuple[str, str]:
    """The text of the source with its alias, and the name by which its columns are qualified."""
    start, name = cursor.token.start, "__source"
    if cursor.take("VALUES"):
        cursor.listed(grammar.expression_text)
    elif cursor.sees("("):
        cursor.enclosed(queries.query)
    else:
        name = qualified_name(cursor)[-1]
        if cursor.sees("("):
            cursor.position = cursor.tokens.index(cursor.after_parentheses(), cursor.position)
    name = grammar.alias(cursor) or name
    if cursor.sees("("):
        cursor.enclosed_list(Cursor.name)
    return cursor.text[start : cursor.tokens[cursor.position - 1].end], name


def _clauses(cursor: Cursor) -> list[_Clause]:
    clauses: list[_Clause] = []
    while not clauses or cursor.sees("WHEN"):
        at, clause = cursor.at, _clause(cursor)
        if any(other.case == clause.case and not other.condition for other in clauses):
            raise DefinitionError(
                f"This clause can never apply: an earlier WHEN {clause.case} has no condition.", at
            )
        clauses.append(clause)
    grammar.finish(cursor)
    return clauses


def _clause(cursor: Cursor) -> _Clause:
    cursor.expect("WHEN")
    case: _Case = "NOT MATCHED" if cursor.take("NOT") else "MATCHED"
    cursor.expect("MATCHED")
    if case == "NOT MATCHED" and not cursor.take("BY", "TARGET") and cursor.take("BY", "SOURCE"):
        case = "NOT MATCHED BY SOURCE"
    condition = grammar.expression_text(cursor) if cursor.take("AND") else None
    cursor.expect("THEN")
    actions = ("INSERT",) if case == "NOT MATCHED" else ("UPDATE", "DELETE")
    action = cursor.take_any(*actions) or cursor.expected(" or ".join(actions))
    clause = _Clause(case, condition, action)
    if action == "DELETE":
        return clause
    if action == "UPDATE":
        cursor.expect("SET")
    if case != "NOT MATCHED BY SOURCE" and cursor.take("*"):
        excepted = cursor.enclosed_list(Cursor.name) if cursor.take("EXCEPT") else ()
        return replace(clause, excepted=excepted)
    if action == "UPDATE":
        return replace(clause, assignments=cursor.listed(assignment))
    columns = cursor.enclosed_list(Cursor.dotted_name)
    cursor.expect("VALUES")
    at, values = cursor.at, cursor.enclosed_list(grammar.value_text)
    if len(columns) != len(values):
        raise DefinitionError(f"INSERT lists {len(columns)} columns and {len(values)} values.", at)
    return replace(clause, assignments=tuple(zip(columns, values, strict=True)))
