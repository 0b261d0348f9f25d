"""Fits a query's columns to a dataset's column list."""

from dataclasses import replace

from freshness_assets.compiler.analysis import Catalog, analyze_expression
from freshness_assets.compiler.plan import Column, Node, Projection, Scalar, reference
from freshness_assets.compiler.scalars.casts import cast, cast_by_name
from freshness_assets.compiler.scalars.expressions import derived
from freshness_assets.definitions.datasets import COLUMN_COMMENT, Dataset, DeclaredColumn, Kind
from freshness_assets.definitions.types import BIGINT, Field, Schema
from freshness_assets.duck.text import literal, sql
from freshness_assets.duck.types import cast as typed
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.tables.delta.schema import schema_document


def shape(node: Node, dataset: Dataset, catalog: Catalog) -> Node:
    """`node` with exactly the declared columns, named, typed, defaulted and generated.

    An identity column that the query does not fill is NULL, for its writer to number.
    """
    if dataset.columns:
        given = _match(node, dataset)
        plain = [c for c in dataset.columns if not c.generated or c.name in given]
        node = _project(node, plain, [_value(c, given.get(c.name), catalog) for c in plain], "o")
        if any(column.generated for column in dataset.columns):
            values = [_completed(column, node, catalog) for column in dataset.columns]
            node = _project(node, list(dataset.columns), values, "g")
    _require_distinct_names(node, dataset)
    return node


def schema_of(node: Node, dataset: Dataset) -> Schema:
    """Refuses a column that the dataset's table could not store."""
    declared = {column.name.lower(): column for column in dataset.columns}
    comments = {name.lower(): text for name, text in dataset.column_comments.items()}
    fields = []
    for column in node.columns:
        field = Field(column.name, column.type, width=column.width)
        field = replace(field, comment=comments.get(column.name.lower()))
        if listed := declared.get(column.name.lower()):
            field = replace(field, nullable=not listed.not_null)
        fields.append(field)
    try:
        schema_document(tuple(fields) if dataset.stored else ())
    except DefinitionError as error:
        raise DefinitionError(error.problem.message, dataset.origin) from None
    return tuple(fields)


def partition_columns(schema: Schema, dataset: Dataset) -> tuple[str, ...]:
    """PARTITIONED BY as the schema spells it. CLUSTER BY and keys are checked on the way."""
    names = {field.name.lower(): field.name for field in schema}
    clauses = {"PARTITIONED BY": dataset.partitioned_by, "CLUSTER BY": dataset.cluster_by}
    clauses["A key constraint"] = dataset.key_columns
    clauses[f"A {COLUMN_COMMENT}… property"] = tuple(
        key.removeprefix(COLUMN_COMMENT)
        for key in dataset.properties
        if key.startswith(COLUMN_COMMENT)
    )
    for clause, listed in clauses.items():
        for name in listed:
            if name.lower() not in names:
                hint = did_you_mean(name, names.values()) or "\nAdd it to the SELECT list."
                raise DefinitionError(
                    f'{clause} names "{name}", which is not a column of {dataset.name}.{hint}',
                    dataset.origin,
                )
    return tuple(names[name.lower()] for name in dataset.partitioned_by)


def _match(node: Node, dataset: Dataset) -> dict[str, Column]:
    """A list of bare names labels the query's columns in order. A schema takes them by name."""
    by_name = {column.name.lower(): column for column in node.columns}
    declared = {column.name.lower(): column for column in dataset.columns}
    is_schema = any(column.type for column in dataset.columns)
    stream = dataset.kind is Kind.STREAMING_TABLE
    unfilled = [c for key, c in declared.items() if key not in by_name and not _fills_itself(c)]
    named = by_name.keys() <= declared.keys() and len(by_name) == len(node.columns)
    if is_schema and named and (stream or not unfilled):
        return {declared[key].name: column for key, column in by_name.items()}
    slots = [c for c in dataset.columns if not (c.generated or c.identity)]
    if len(slots) < len(node.columns) == sum(not c.identity for c in dataset.columns):
        slots = [column for column in dataset.columns if not column.identity]
    if len(slots) != len(node.columns):
        raise DefinitionError(
            f"{dataset.name} lists {len(slots)} columns ({', '.join(c.name for c in slots)}), and "
            f"its query gives {len(node.columns)} ({', '.join(c.name for c in node.columns)}).\n"
            "Make the two lists match.",
            dataset.origin,
        )
    pairs = list(zip(slots, node.columns, strict=True))
    for slot, column in pairs:
        key = column.name.lower()
        if is_schema and key in declared and declared[key] is not slot:
            raise DefinitionError(
                f'The query\'s column "{column.name}" stands where "{slot.name}" is declared.\n'
                "Give the query's columns the declared names.",
                slot.origin,
            )
    return {slot.name: column for slot, column in pairs}


def _fills_itself(column: DeclaredColumn) -> bool:
    return bool(column.generated or column.identity or column.default)


def _value(declared: DeclaredColumn, given: Column | None, catalog: Catalog) -> Scalar:
    if given:
        return reference(given)
    if declared.default:
        return analyze_expression(declared.default, (), catalog)
    data_type = declared.type or BIGINT
    return Scalar(typed(sql("NULL"), data_type), data_type)


def _completed(declared: DeclaredColumn, node: Node, catalog: Catalog) -> Scalar:
    """A generated column that the query gives too must equal its expression, as in Delta."""
    given = next((reference(c) for c in node.columns if c.name == declared.name), None)
    if not declared.generated:
        assert given
        return given
    generated = analyze_expression(declared.generated, node.columns, catalog)
    if given is None:
        return generated
    generated = cast(generated, given.type)
    complaint = (
        f'A row breaks the generated column "{declared.name}" ({declared.generated.text.strip()}): '
        "the query gives another value.\nLeave the column out of the query."
    )
    template = "CASE WHEN {0} IS NOT DISTINCT FROM {1} THEN {0} ELSE error({2}) END"
    checked = sql(template, given.sql, generated.sql, literal(complaint))
    return derived(checked, given.type, (given, generated))


def _project(node: Node, declared: list[DeclaredColumn], values: list[Scalar], stage: str) -> Node:
    columns, fitted = [], []
    for position, (column, value) in enumerate(zip(declared, values, strict=True)):
        try:
            fitted.append(cast_by_name(value, column.type) if column.type else value)
        except DefinitionError as error:
            message = f'Column "{column.name}": {error.problem.message}'
            raise DefinitionError(message, column.origin) from None
        column_id = sql("generated{}" if stage == "g" else "declared{}", position)
        width = column.width if column.type else value.width
        columns.append(Column(column_id, column.name, fitted[-1].type, width))
    return Projection(tuple(columns), node, tuple(fitted))


def _require_distinct_names(node: Node, dataset: Dataset) -> None:
    seen = set()
    for column in node.columns:
        if column.name.lower() in seen:
            raise DefinitionError(
                f'{dataset.name} has two columns named "{column.name}".\nRename one with AS.',
                dataset.origin,
            )
        seen.add(column.name.lower())
