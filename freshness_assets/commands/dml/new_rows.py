"""Makes rows fit to be stored: cast, completed with defaults and generated values, and checked."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from freshness_assets.commands.dml.identity import IdentitySequence
from freshness_assets.commands.dml.work import StatementAttempt
from freshness_assets.compiler.analysis import analyze_expression
from freshness_assets.compiler.parsing.literals import quote_name, spelled
from freshness_assets.compiler.plan import Column, Node, Scalar, reference
from freshness_assets.compiler.scalars.casts import cast, cast_by_name
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.padding import padded
from freshness_assets.definitions.datasets import Dataset, DeclaredColumn
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import BOOLEAN, Field, Schema
from freshness_assets.duck.text import Sql, all_of, identifier, joined, literal, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import DECLARED_TYPE, fields
from freshness_assets.tables.delta.log import DeltaSnapshot

_LENGTH = re.compile(r"(?:var)?char\((\d+)\)")


@dataclass(frozen=True)
class Rules:
    """What a table asks of its rows."""

    schema: Schema
    field_metadata: Mapping[str, Mapping[str, object]]
    properties: Mapping[str, str]
    nested_invariants: tuple[str, ...] = ()
    replace_where: str | None = None
    """The condition of an INSERT that replaces rows, which its own rows must meet."""
    definitions: tuple[Query, ...] = ()
    """Of a streaming table's defaults and formulas, which may call the project's functions."""

    @classmethod
    def of(cls, table: DeltaSnapshot, dataset: Dataset | None = None) -> "Rules":
        """A streaming table's defaults and generated columns are in its definition, `dataset`."""
        nested = (noted for path, noted in fields(table.metadata.schema_document()) if path[1:])
        invariants = tuple(filter(None, (noted.get(protocol.INVARIANT) for noted in nested)))
        declared = {c.name.lower(): _notes(c) for c in dataset.columns} if dataset else {}
        metadata = {
            name: {**noted, **declared.get(name.lower(), {})}
            for name, noted in table.field_metadata.items()
        }
        columns = dataset.columns if dataset else ()
        queries = tuple(query for c in columns if (query := c.generated or c.default))
        return cls(table.schema, metadata, table.properties, invariants, definitions=queries)

    def analyzed(self, work: StatementAttempt, text: str, columns: Sequence[Column] = ()) -> Scalar:
        """A default or a generated column's formula."""
        for query in (query for query in self.definitions if query.text.strip() == text):
            return analyze_expression(query, columns, work)
        return work.expression(text, columns)

    def note(self, column: Field, key: str) -> str:
        return str(self.field_metadata.get(column.name, {}).get(key) or "")

    def generation(self, column: Field) -> str:
        return self.note(column, protocol.GENERATION)

    def default(self, column: Field) -> str:
        return self.note(column, protocol.DEFAULT) or "NULL"

    def identity(self, column: Field) -> IdentitySequence | None:
        return IdentitySequence.of(self.field_metadata.get(column.name, {}))

    def fills_itself(self, column: Field) -> bool:
        return bool(self.generation(column) or self.identity(column))

    def constraints(self) -> Iterator[tuple[str, str]]:
        """Each rule that the log holds as an expression: in words, and that expression."""
        for key, condition in self.properties.items():
            if key.startswith(protocol.CONSTRAINT_PREFIX):
                name = key.removeprefix(protocol.CONSTRAINT_PREFIX)
                yield f"the CHECK constraint {name} ({condition})", condition
        invariants = (self.note(column, protocol.INVARIANT) for column in self.schema)
        for invariant in filter(None, (*invariants, *self.nested_invariants)):
            condition = json.loads(invariant)["expression"]["expression"]
            yield f"the invariant {condition}", condition

    def conditions(self) -> Iterator[tuple[str, str]]:
        """Each rule in words, and the condition that must be true."""
        yield from self.constraints()
        for column in self.schema:
            name = quote_name(column.name)
            if not column.nullable:
                yield f'NOT NULL on the column "{column.name}"', f"{name} IS NOT NULL"
            if limit := _LENGTH.fullmatch(self.note(column, DECLARED_TYPE)):
                fits = f"{name} IS NULL OR length(rtrim({name})) <= {limit[1]}"
                yield f'the length of the column "{column.name}", {limit[0]}', fits


def _notes(column: DeclaredColumn) -> dict[str, str]:
    if column.generated:
        return {protocol.GENERATION: column.generated.text.strip()}
    if column.identity:
        complaint = f'Only a refresh numbers the identity column "{column.name}". Give it a value.'
        return {protocol.DEFAULT: f"raise_error({spelled(complaint)})"}
    return {protocol.DEFAULT: column.default.text.strip()} if column.default else {}


def new_rows(
    work: StatementAttempt,
    rules: Rules,
    node: Node,
    given: Mapping[str, Column],
    carried: Sequence[Sql] = (),
    are_stored: bool = False,
    by_position: bool = False,
    defaulted: Collection[str] = (),
) -> Sql:
    """A SELECT of the table's columns by name, then `carried`, which are ids of `node`.

    `given` says which of the node's columns fills which of the table's. Rows that carry
    something, or `are_stored`, are in the table already and keep their identities. The fields
    of structs match by name, unless `by_position`. The generated columns that are `defaulted`
    are computed where they are NULL.
    """
    columns = [Column(sql("new{}", n), f.name, f.type) for n, f in enumerate(rules.schema)]
    plain: list[Sql] = []
    values: list[Sql] = []
    checks = [
        _checked(words, cast(work.expression(condition, columns), BOOLEAN).sql)
        for words, condition in rules.conditions()
    ]
    if replaced := rules.replace_where:
        holds = cast(work.value(replaced, columns), BOOLEAN).sql
        checks.append(_checked(f"the condition of REPLACE WHERE ({replaced})", holds))
    for field, column in zip(rules.schema, columns, strict=True):
        source, formula = given.get(field.name), rules.generation(field)
        value = reference(source) if source else rules.analyzed(work, rules.default(field))
        plain.append(sql("{} AS {}", _fitted(value, field, rules, by_position), column.id))
        generated = (
            _fitted(rules.analyzed(work, formula, columns), field, rules) if formula else column.id
        )
        kept = (
            sql("coalesce({}, {})", column.id, generated) if field.name in defaulted else column.id
        )
        values.append(sql("{} AS {}", kept if source else generated, column.id))
        if source and formula:
            agrees = sql("{} IS NOT DISTINCT FROM {}", column.id, generated)
            checks.append(_checked(f'the generated column "{field.name}" ({formula})', agrees))
    rows = sql("SELECT {} FROM ({})", joined([*plain, *carried]), work.select(node))
    if not (carried or are_stored):
        rows = _with_identities(work, rules, rows, columns)
    named = (sql("{} AS {}", column.id, identifier(column.name)) for column in columns)
    return sql(
        "SELECT {} FROM (SELECT {} FROM ({})) WHERE {}",
        joined([*named, *carried]),
        joined([*values, *carried]),
        rows,
        all_of(checks),
    )


def _with_identities(
    work: StatementAttempt, rules: Rules, rows: Sql, columns: Sequence[Column]
) -> Sql:
    """`rows`, which has `columns`, with a number for each row that lacks one."""
    pairs = zip(rules.schema, columns, strict=True)
    sequences = {column: found for field, column in pairs if (found := rules.identity(field))}
    if not sequences:
        return rows
    kept = work.keep(rows)
    numbered = (
        sql("{} AS {}", sequence.numbered(work, column.name, column.id, kept), column.id)
        for column, sequence in sequences.items()
    )
    return sql("SELECT * REPLACE ({}) FROM {}", joined(numbered), kept)


def _fitted(value: Scalar, field: Field, rules: Rules, by_position: bool = False) -> Sql:
    """A string loses the spaces beyond its declared length, and a CHAR gains any it lacks."""
    try:
        value = (cast if by_position else cast_by_name)(value, field.type)
    except DefinitionError as error:
        raise DefinitionError(f'Column "{field.name}": {error.problem.message}') from None
    if limit := _LENGTH.fullmatch(rules.note(field, DECLARED_TYPE)):
        template = "left({0}, {1}) || rtrim(substring({0}, {1} + 1), ' ')"
        value = build(field.type, template, value, int(limit[1]))
    return (padded(value, field.width) if field.width else value).sql


def _checked(rule: str, condition: Sql) -> Sql:
    complaint = literal(f"A row breaks {rule}.\nNothing was changed.")
    return sql("CASE WHEN {} THEN TRUE ELSE error({}) END", condition, complaint)
