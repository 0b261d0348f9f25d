"""Makes rows fit to be stored: cast, completed with defaults and generated values, and checked."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from freshness_assets.commands.dml.work import StatementAttempt
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.plan import Column, Node, Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.padding import padded
from freshness_assets.definitions.types import BOOLEAN, Field, Schema
from freshness_assets.duck.text import Sql, all_of, identifier, joined, literal, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import DECLARED_TYPE
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.errors import UnsupportedFeature

_LENGTH = re.compile(r"(?:var)?char\((\d+)\)")


@dataclass(frozen=True)
class Rules:
    """What a table asks of its rows."""

    schema: Schema
    field_metadata: Mapping[str, Mapping[str, object]]
    properties: Mapping[str, str]

    @classmethod
    def of(cls, table: DeltaSnapshot) -> "Rules":
        return cls(table.schema, table.field_metadata, table.properties)

    def note(self, column: Field, key: str) -> str:
        return str(self.field_metadata.get(column.name, {}).get(key, ""))

    def generation(self, column: Field) -> str:
        return self.note(column, protocol.GENERATION)

    def default(self, column: Field) -> str:
        return self.note(column, protocol.DEFAULT) or "NULL"

    def conditions(self) -> Iterator[tuple[str, str]]:
        """Each rule in words, and the condition that must be true."""
        for key, condition in self.properties.items():
            if key.startswith(protocol.CONSTRAINT_PREFIX):
                name = key.removeprefix(protocol.CONSTRAINT_PREFIX)
                yield f"the CHECK constraint {name} ({condition})", condition
        for column in self.schema:
            name = quote_name(column.name)
            if not column.nullable:
                yield f'NOT NULL on the column "{column.name}"', f"{name} IS NOT NULL"
            if invariant := self.note(column, "delta.invariants"):
                condition = json.loads(invariant)["expression"]["expression"]
                yield f"the invariant {condition}", condition
            if limit := _LENGTH.fullmatch(self.note(column, DECLARED_TYPE)):
                fits = f"{name} IS NULL OR length(rtrim({name})) <= {limit[1]}"
                yield f'the length of the column "{column.name}", {limit[0]}', fits


def new_rows(
    work: StatementAttempt,
    rules: Rules,
    node: Node,
    given: Mapping[str, Column],
    carried: Sequence[Sql] = (),
) -> Sql:
    """A SELECT of the table's columns by name, then `carried`, which are ids of `node`.

    `given` says which of the node's columns fills which of the table's.
    """
    _refuse_identity(rules)
    columns = [Column(sql("new{}", n), f.name, f.type) for n, f in enumerate(rules.schema)]
    plain: list[Sql] = []
    values: list[Sql] = []
    checks = [
        _checked(words, cast(work.expression(condition, columns), BOOLEAN).sql)
        for words, condition in rules.conditions()
    ]
    for field, column in zip(rules.schema, columns, strict=True):
        source, formula = given.get(field.name), rules.generation(field)
        value = _reference(source) if source else work.expression(rules.default(field))
        plain.append(sql("{} AS {}", _fitted(value, field, rules), column.id))
        generated = (
            _fitted(work.expression(formula, columns), field, rules) if formula else column.id
        )
        values.append(sql("{} AS {}", column.id if source else generated, column.id))
        if source and formula:
            agrees = sql("{} IS NOT DISTINCT FROM {}", column.id, generated)
            checks.append(_checked(f'the generated column "{field.name}" ({formula})', agrees))
    named = (sql("{} AS {}", column.id, identifier(column.name)) for column in columns)
    return sql(
        "SELECT {} FROM (SELECT {} FROM (SELECT {} FROM ({}))) WHERE {}",
        joined([*named, *carried]),
        joined([*values, *carried]),
        joined([*plain, *carried]),
        work.select(node),
        all_of(checks),
    )


def _refuse_identity(rules: Rules) -> None:
    for column in rules.schema:
        if rules.note(column, "delta.identity.step"):
            raise UnsupportedFeature(
                f'"{column.name}" is an identity column, and the Delta writer feature '
                "identityColumns is not supported.\nWrite the rows with the engine that made it."
            )


def _reference(column: Column) -> Scalar:
    return Scalar(column.id, column.type, frozenset([column]), column=column)


def _fitted(value: Scalar, field: Field, rules: Rules) -> Sql:
    """A string loses the spaces beyond its declared length, and a CHAR gains any it lacks."""
    try:
        value = cast(value, field.type)
    except DefinitionError as error:
        raise DefinitionError(f'Column "{field.name}": {error.problem.message}') from None
    if limit := _LENGTH.fullmatch(rules.note(field, DECLARED_TYPE)):
        template = "left({0}, {1}) || rtrim(substring({0}, {1} + 1), ' ')"
        value = build(field.type, template, value, int(limit[1]))
    return (padded(value, field.width) if field.width else value).sql


def _checked(rule: str, condition: Sql) -> Sql:
    complaint = literal(f"A row breaks {rule}.\nNothing was changed.")
    return sql("CASE WHEN {} THEN TRUE ELSE error({}) END", condition, complaint)
