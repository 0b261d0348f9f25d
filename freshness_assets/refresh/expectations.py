"""Expectations and NOT NULL, checked on rows before they are committed. Only TRUE passes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from freshness_assets.compiler.analysis import Catalog, analyze_expression
from freshness_assets.compiler.plan import Column, Volatility
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.types import BOOLEAN, VOID
from freshness_assets.duck import variant_tags
from freshness_assets.duck.text import Sql, all_of, identifier, joined, literal, sql
from freshness_assets.history.entries import ExpectationCount
from freshness_assets.problems import DefinitionError, FreshnessError, SourceLocation
from freshness_assets.refresh.dropped import keep_dropped
from freshness_assets.refresh.record import Checked

if TYPE_CHECKING:
    from freshness_assets.refresh.attempt import RefreshAttempt

SAMPLE_ROWS = 5
_SAMPLE_TEXT_LENGTH = 200


class ExpectationFailed(FreshnessError):
    """Rows broke a FAIL UPDATE expectation or a NOT NULL column."""

    counts: tuple[ExpectationCount, ...] = ()


@dataclass(frozen=True)
class Rule:
    name: str
    action: str
    passes: Sql
    """TRUE or FALSE, never NULL."""
    origin: SourceLocation
    text: str
    declared: bool = True
    """False for the rule behind a NOT NULL column, which has no counts of its own."""


@dataclass(frozen=True)
class Checks:
    """A dataset's rules, as SQL over `columns` named by id. It is false if there are none."""

    columns: tuple[Column, ...]
    rules: tuple[Rule, ...]
    volatility: Volatility = Volatility.NONE
    reads: frozenset[Column] = frozenset()
    """The columns whose values the expectations depend on."""

    @classmethod
    def of(cls, dataset: Dataset, columns: Sequence[Column], catalog: Catalog) -> "Checks":
        rules, volatility, reads = [], Volatility.NONE, frozenset[Column]()
        for rule in dataset.expectations:
            value = analyze_expression(rule.condition, tuple(columns), catalog)
            if value.type not in (BOOLEAN, VOID):
                raise DefinitionError(
                    f"Expectation {rule.name} is of type {value.type}, not a condition.\n"
                    "Compare it with something, as in EXPECT (amount > 0).",
                    rule.origin,
                )
            passes = sql("({} IS TRUE)", value.sql)
            rules.append(Rule(rule.name, rule.action, passes, rule.origin, rule.condition.text))
            volatility |= value.volatility
            reads |= value.reads
        dropped = sql("NOT ({})", cls(tuple(columns), tuple(rules)).kept)
        by_name = {column.name.lower(): column for column in columns}
        for declared in dataset.columns:
            if declared.not_null and (column := by_name.get(declared.name.lower())):
                passes = sql("({} IS NOT NULL OR {})", column.id, dropped)
                text = f"{column.name} IS NOT NULL"
                rules.append(Rule(column.name, "fail", passes, declared.origin, text, False))
        return cls(tuple(columns), tuple(rules), volatility, reads)

    def __bool__(self) -> bool:
        return bool(self.rules)

    @property
    def kept(self) -> Sql:
        """The condition for a row to be stored."""
        return all_of(rule.passes for rule in self.rules if rule.action == "drop")

    def apply(
        self,
        attempt: "RefreshAttempt",
        rows: Sql,
        onto: Checked | None = None,
        weight: Sql | None = None,
    ) -> Checked:
        """Add the outcome for the SELECT `rows` to `onto`, or raise `ExpectationFailed`.

        `rows` is read once if all pass, and again for samples otherwise. With the column `weight`
        it is a net change: no row is in it with both signs.
        """
        if not self.rules:
            return Checked()
        onto = onto or Checked()
        weight = weight or sql("1")
        earlier = {count.name: count for count in onto.counts}
        counts, violated, dropping = [], None, False
        total, tallies = self._tally(attempt, rows, weight)
        for rule, (gained, lost) in zip(self.rules, tallies, strict=True):
            count = ExpectationCount(rule.name, rule.action, 0, 0)
            if rule.declared:
                count = earlier.get(rule.name, count)
            samples = self._samples(attempt, rows, rule, weight, count.samples, gained, lost)
            failed = count.failed + gained - lost
            passed = count.passed + total - (gained - lost)
            count = replace(count, passed=passed, failed=failed, samples=samples[:failed])
            if rule.declared:
                counts.append(count)
            if rule.action == "fail" and gained:
                violated = violated or _violation(rule, gained, samples[0] if samples else {})
            dropping |= rule.action == "drop" and bool(gained or lost)
        if violated:
            violated.counts = tuple(counts)
            raise violated
        if not (dropping and attempt.dataset.keep_dropped_rows):
            return Checked(tuple(counts), onto.dropped)
        return Checked(tuple(counts), keep_dropped(attempt, self._dropped(rows), weight, onto))

    def _tally(
        self, attempt: "RefreshAttempt", rows: Sql, weight: Sql
    ) -> tuple[int, list[list[int]]]:
        """The net number of rows, and for each rule the failing rows gained and lost."""
        tallies = joined(
            sql(
                "[coalesce(sum({w}) FILTER ({w} > 0 AND NOT {passes}), 0),"
                " coalesce(-sum({w}) FILTER ({w} < 0 AND NOT {passes}), 0)]",
                w=weight,
                passes=rule.passes,
            )
            for rule in self.rules
        )
        query = sql("SELECT coalesce(sum({}), 0), [{}] FROM ({})", weight, tallies, rows)
        [(total, pairs)] = attempt.connection.execute(query).fetchall()
        return total, pairs

    def _samples(
        self,
        attempt: "RefreshAttempt",
        rows: Sql,
        rule: Rule,
        weight: Sql,
        earlier: tuple[dict[str, Any], ...],
        gained: int,
        lost: int,
    ) -> tuple[dict[str, Any], ...]:
        """New failing rows first, then the earlier samples that are still there."""
        shown = joined(
            sql("left({}, {})", variant_tags.shown(column.id, column.type), _SAMPLE_TEXT_LENGTH)
            for column in self.columns
        )
        names = [column.name for column in self.columns]

        def failing(condition: Sql, limit: int) -> list[dict[str, Any]]:
            query = sql(
                "SELECT [{}] AS shown FROM ({}) WHERE NOT {} AND {} LIMIT {}",
                *(shown, rows, rule.passes, condition, limit),
            )
            found = attempt.connection.execute(query).fetchall()
            return [dict(zip(names, values, strict=True)) for (values,) in found]

        if lost and earlier:
            known = joined(literal(list(sample.values())) for sample in earlier)
            gone = failing(sql("{} < 0 AND [{}] IN ({})", weight, shown, known), lost)
            earlier = tuple(sample for sample in earlier if sample not in gone)
        fresh = failing(sql("{} > 0", weight), SAMPLE_ROWS) if gained else []
        return (*fresh, *earlier)[:SAMPLE_ROWS]

    def _dropped(self, rows: Sql) -> tuple[Sql, Sql, Sql]:
        """The dropped rows' named columns, the constraints each broke, and where they are."""
        named = joined(sql("{} AS {}", c.id, identifier(c.name)) for c in self.columns)
        broken = joined(
            sql("CASE WHEN NOT {} THEN {} END", rule.passes, literal(rule.name))
            for rule in self.rules
            if rule.action == "drop"
        )
        return (
            named,
            sql("list_filter([{}], lambda broken: broken IS NOT NULL)", broken),
            sql("({}) WHERE NOT ({})", rows, self.kept),
        )


def _violation(rule: Rule, rows: int, sample: dict[str, Any]) -> ExpectationFailed:
    what = f"expectation {rule.name}" if rule.declared else f"NOT NULL on column {rule.name}"
    remedy = "ON VIOLATION DROP ROW" if rule.declared else "an expectation with DROP ROW"
    return ExpectationFailed(
        f"{rows:,} {'row fails' if rows == 1 else 'rows fail'} {what} ({rule.text.strip()}), "
        f"so the table is left as it was. For example: {json.dumps(sample, ensure_ascii=False)}\n"
        f"Correct the source's rows, or use {remedy}.",
        rule.origin,
    )
