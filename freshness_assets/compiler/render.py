"""A plan as a DuckDB SELECT whose columns are named by id."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import singledispatch

from freshness_assets.compiler import plan
from freshness_assets.compiler.parser import bounded_depth
from freshness_assets.compiler.plan import Column, Node, Scalar, SortKey
from freshness_assets.compiler.recursion import bounded_recursion
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.traversal import outer_reads
from freshness_assets.duck.text import Sql, all_of, identifier, joined, sql, union_all
from freshness_assets.duck.types import cast

_ID = re.compile(r"""(\bc\d+\b|"[ev][0-9a-f]{8}(?:_\d+)?")|'[^']*'|"[^"]*\"""")
"""The id of a column or of a lambda's variable; or else quoted text, to be passed over."""
_JOINS = {
    "inner": sql("JOIN"),
    "left": sql("LEFT JOIN"),
    "full": sql("FULL JOIN"),
    "semi": sql("SEMI JOIN"),
    "anti": sql("ANTI JOIN"),
}


def render(node: Node, scan: Callable[[plan.Scan], Sql]) -> Sql:
    """`scan` gives a SELECT that has the scanned columns under their names in the source."""
    shared: dict[tuple[Sql, str], tuple[Sql, Sql]] = {}

    def select(node: Node) -> Sql:
        if isinstance(node, plan.Scan):
            named = (sql("{} AS {}", identifier(c.name), c.id) for c in node.columns)
            return sql("SELECT {} FROM ({})", joined(named), scan(node))
        if isinstance(node, plan.Shared) and not outer_reads(node):
            rows = select(node.input)
            fresh = sql("shared_{}", len(shared)), rows
            name, _ = shared.setdefault((node.name, without_ids(rows)), fresh)
            return render_over(node, [_by_position(node.input.columns, name)])
        return render_over(node, [select(child) for child in node.inputs])

    with bounded_depth(None):
        body = select(node)
    ctes = joined(sql("{} AS MATERIALIZED ({})", name, rows) for name, rows in shared.values())
    return sql("SELECT * FROM (WITH {} {})", ctes, body) if ctes else body


def sort_key(key: SortKey) -> Sql:
    direction = sql("DESC") if key.descending else sql("ASC")
    nulls = sql("FIRST") if key.nulls_first else sql("LAST")
    return sql("{} {} NULLS {}", key.value.sql, direction, nulls)


@singledispatch
def render_over(node: Node, inputs: Sequence[Sql]) -> Sql:
    """One operator over the given SELECTs, which stand for `node.inputs`."""
    raise TypeError(f"{type(node).__name__} has no SQL of its own")


@render_over.register
def _(node: plan.Values, inputs: Sequence[Sql]) -> Sql:
    return node.select


@render_over.register
def _(node: plan.Projection, inputs: Sequence[Sql]) -> Sql:
    return sql("SELECT {} FROM ({})", _computed(node.columns, _texts(node.values)), *inputs)


@render_over.register
def _(node: plan.Filter, inputs: Sequence[Sql]) -> Sql:
    condition = all_of(_texts(node.conditions))
    return sql("SELECT {} FROM ({}) WHERE {}", _ids(node.columns), *inputs, condition)


@render_over.register
def _(node: plan.Generate, inputs: Sequence[Sql]) -> Sql:
    rows = node.rows
    if node.outer:
        rows = build(rows.type, "CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END", rows)
    fields = [sql("made.{}", identifier(field.name)) for field in plan.row_fields(rows)]
    made = sql("SELECT *, unnest({}) AS made FROM ({})", rows.sql, *inputs)
    return sql("SELECT {} FROM ({})", _computed(node.columns, fields), made)


@render_over.register
def _(node: plan.Join, inputs: Sequence[Sql]) -> Sql:
    left, right = inputs
    if node.kind == "inner" and not node.conditions:
        return sql("SELECT {} FROM ({}) CROSS JOIN ({})", _ids(node.columns), left, right)
    kind, condition = _JOINS[node.kind], all_of(_texts(node.conditions))
    return sql(
        "SELECT {} FROM ({}) {} ({}) ON {}", _ids(node.columns), left, kind, right, condition
    )


@render_over.register
def _(node: plan.Apply, inputs: Sequence[Sql]) -> Sql:
    rows, subquery = inputs
    match node.kind:
        case "lateral":
            return sql("SELECT {} FROM ({}), LATERAL ({})", _ids(node.columns), rows, subquery)
        case "lateral_outer":
            template = "SELECT {} FROM ({}) LEFT JOIN LATERAL ({}) ON TRUE"
            return sql(template, _ids(node.columns), rows, subquery)
        case "scalar":
            value = sql("({})", subquery)
        case "exists":
            value = sql("EXISTS ({})", subquery)
        case "in":
            value = _membership(node, subquery)
    return sql("SELECT {} FROM ({})", _computed(node.columns, [value]), rows)


@render_over.register
def _(node: plan.Aggregate, inputs: Sequence[Sql]) -> Sql:
    keys = node.columns[: len(node.keys)]
    values = [aggregation.value.sql for aggregation in node.aggregations]
    if node.grouping_sets is None:
        outputs = _computed(node.columns, [*_texts(node.keys), *values])
        positions = joined(sql("{}", n + 1) for n in range(len(keys))) or sql("()")
        return sql("SELECT {} FROM ({}) GROUP BY {}", outputs, *inputs, positions)
    names = [sql("key_{}", n) for n in range(len(keys))]
    keyed = (sql("{} AS {}", key.sql, name) for key, name in zip(node.keys, names, strict=True))
    sets = (sql("({})", joined(names[n] for n in chosen)) for chosen in node.grouping_sets)
    # DuckDB knows only the keys that some set holds. Any other is always NULL and left out.
    used = {names[n] for chosen in node.grouping_sets for n in chosen}
    bits = (sql("CAST(grouping({}) AS BIGINT)", n) if n in used else sql("1") for n in names)
    weighted = (sql("{} * {}", bit, 2**n) for n, bit in enumerate(reversed(list(bits))))
    set_id = sql("CAST({} AS BIGINT)", joined(weighted, " + ") or 0)
    pairs = zip(names, keys, strict=True)
    shown = [name if name in used else cast(sql("NULL"), key.type) for name, key in pairs]
    # Unlike standard SQL, Spark makes no grand total of no rows.
    return sql(
        "SELECT {} FROM (SELECT {} FROM ({})) GROUP BY GROUPING SETS ({}) HAVING count(*) > 0",
        _computed(node.columns, [*shown, *values, set_id]),
        joined([sql("*"), *keyed]),
        *inputs,
        joined(sets),
    )


@render_over.register
def _(node: plan.Window, inputs: Sequence[Sql]) -> Sql:
    if node.first_only and (numbering := node.functions[0].numbering):
        outputs = _computed(node.columns, [sql("CAST(1 AS INTEGER)")])
        return sql("SELECT {} FROM ({}) QUALIFY {} = 1", outputs, *inputs, numbering)
    return sql("SELECT {} FROM ({})", _computed(node.columns, _texts(node.functions)), *inputs)


@render_over.register
def _(node: plan.UnionAll, inputs: Sequence[Sql]) -> Sql:
    branches = union_all(inputs)
    return _by_position(node.columns, sql("({})", branches))


@render_over.register
def _(node: plan.SetOperation, inputs: Sequence[Sql]) -> Sql:
    word = sql("INTERSECT") if node.kind == "intersect" else sql("EXCEPT")
    operator = sql("{} ALL", word) if node.keep_duplicates else word
    return _by_position(node.columns, sql("(({}) {} ({}))", inputs[0], operator, inputs[1]))


@render_over.register
def _(node: plan.Sort, inputs: Sequence[Sql]) -> Sql:
    clauses = [sql("SELECT {} FROM ({})", _ids(node.columns), *inputs)]
    if node.keys:
        clauses.append(sql("ORDER BY {}", joined(map(sort_key, node.keys))))
    if node.limit is not None:
        clauses.append(sql("LIMIT {}", node.limit))
    if node.offset:
        clauses.append(sql("OFFSET {}", node.offset))
    return joined(clauses, " ")


@render_over.register
def _(node: plan.Recursion, inputs: Sequence[Sql]) -> Sql:
    return bounded_recursion(node, *inputs)


@render_over.register
def _(node: plan.WorkingTable, inputs: Sequence[Sql]) -> Sql:
    return sql("SELECT {} FROM {}", _computed(node.columns, [c.id for c in node.of]), node.name)


def _membership(node: plan.Apply, subquery: Sql) -> Sql:
    if len(node.probe) == 1:
        return sql("{} IN ({})", node.probe[0].sql, subquery)
    # DuckDB compares whole rows, in which a NULL equals a NULL.
    pairs = zip(node.probe, node.subquery.columns, strict=True)
    return sql(
        "CASE WHEN EXISTS (FROM ({0}) WHERE {1}) THEN TRUE"
        " WHEN EXISTS (FROM ({0}) WHERE ({1}) IS NULL) THEN NULL ELSE FALSE END",
        subquery,
        all_of(sql("{} = {}", value.sql, column.id) for value, column in pairs),
    )


def without_ids(rows: Sql, same: Mapping[str, str] | None = None) -> str:
    """Equal for two SELECTs that differ in nothing but their ids. `same` gives ids' other names."""
    numbers: dict[str, int] = {}

    def number(found: re.Match[str]) -> str:
        name = found[1]
        while same and name in same:
            name = same[name]
        return f"#{numbers.setdefault(name, len(numbers))}" if name else found[0]

    return _ID.sub(number, rows)


def _by_position(columns: Sequence[Column], relation: Sql) -> Sql:
    return sql("SELECT {0} FROM {1} AS renamed({0})", _ids(columns), relation)


def _computed(columns: Sequence[Column], values: Sequence[Sql]) -> Sql:
    """The columns, of which the last ones are computed and the others passed on."""
    passed = len(columns) - len(values)
    pairs = zip(columns[passed:], values, strict=True)
    computed = (v if v == c.id else sql("{} AS {}", v, c.id) for c, v in pairs)
    return joined([*(column.id for column in columns[:passed]), *computed])


def _ids(columns: Iterable[Column]) -> Sql:
    return joined(column.id for column in columns)


def _texts(scalars: Iterable[Scalar]) -> list[Sql]:
    return [scalar.sql for scalar in scalars]
