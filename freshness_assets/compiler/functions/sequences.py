"""`sequence`: evenly spaced numbers, dates or timestamps."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import build, converted, each, fail, share
from freshness_assets.compiler.scalars.intervals import is_year_month, length_of
from freshness_assets.compiler.scalars.kinds import DATETIMES
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_SHORTEST_MONTH = 28 * 86_400_000_000


@function("sequence", ANY, ANY, optional(ANY))
def _sequence(start: Scalar, stop: Scalar, step: Scalar | None = None) -> Scalar:
    start, stop = unify([start, stop])
    if start.type in t.INTEGRAL and (step is None or step.type in (*t.INTEGRAL, t.VOID)):
        return share(_numbers, *unify([start, stop, *filter(None, [step])]))
    if start.type not in DATETIMES or (step and not isinstance(step.type, t.IntervalType)):
        raise DefinitionError(
            "sequence takes whole numbers, or dates or timestamps with an interval as the step."
        )
    day = "to_days(CASE WHEN {} <= {} THEN 1 ELSE -1 END)"
    return share(_times, start, stop, step or build(t.IntervalType("day", "day"), day, start, stop))


def _numbers(start: Scalar, stop: Scalar, step: Scalar | None = None) -> Scalar:
    step = step or build(t.INT, "CASE WHEN {} <= {} THEN 1 ELSE -1 END", start, stop)
    template = "generate_series({}, {}, coalesce(nullif({}, 0), 1))"
    return _checked(
        converted(t.ArrayType(start.type), template, start, stop, step), start, stop, step
    )


def _times(start: Scalar, stop: Scalar, step: Scalar) -> Scalar:
    """Each is start + n * step, so that the 31st comes back after a short month."""
    kind = t.TIMESTAMP_NTZ if start.type == t.DATE else start.type
    first, last, length = cast(start, kind), cast(stop, kind), length_of(step)
    shortest = build(
        t.BIGINT, "{} * {}", length, _SHORTEST_MONTH if is_year_month(step.type) else 1
    )
    # Two more than can fit, for days that daylight saving shortens.
    count = "(epoch_us({}) - epoch_us({})) // nullif({}, 0) + 2"
    counts = build(t.BIGINT, count, last, first, shortest)
    steps = build(t.ArrayType(t.BIGINT), "range(coalesce({}, 1))", counts)
    times = each(steps, lambda n: build(kind, "{} + {} * {}", first, step, n))
    within = "list_filter({0}, lambda e: CASE WHEN {1} > 0 THEN e <= {2} ELSE e >= {2} END)"
    return _checked(
        converted(t.ArrayType(start.type), within, times, length, last), start, stop, length
    )


def _checked(values: Scalar, start: Scalar, stop: Scalar, step: Scalar) -> Scalar:
    return build(
        values.type,
        "CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL"
        " WHEN {0} < {1} AND {2} <= 0 OR {0} > {1} AND {2} >= 0 THEN {3} ELSE {4} END",
        start,
        stop,
        step,
        fail("The step of sequence does not lead from ", start, " to ", stop, "."),
        values,
    )
