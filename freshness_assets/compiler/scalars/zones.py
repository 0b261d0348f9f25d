"""Between instants and wall clocks, as java.time does it."""

import re

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, fail, share
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, sql

# DuckDB settles this test before it runs a query, so UTC never pays for a zone's calendar.
_IN_UTC = sql("current_setting('TimeZone') = 'UTC'")
_OFFSET = r"(?:UTC|GMT|UT)?([+-])(\d\d?)(?::(\d\d?)(?::(\d\d))?|(\d\d)(\d\d)?)?"
_NAMED = (
    "Z|UTC?|GMT|UCT|[CEMP]ST|[CEMW]ET|[ABHIJNSV]ST|A[CEGR]T|BET|[CE]AT|CNT|CTT|ECT|IET|MIT|NET"
    "|P[LNR]T|(?:Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Etc"
    "|Europe|Indian|Mexico|Pacific|US)/.+"
)
_FIXED = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "EST": -18000, "MST": -25200, "HST": -36000}


def wall_clock(value: Scalar, zone: Scalar | None = None) -> Scalar:
    """A date or timestamp as a TIMESTAMP_NTZ, in the zone given or else the session's."""
    if value.type == t.TIMESTAMP_NTZ:
        return value
    if value.type == t.DATE:
        return build(t.TIMESTAMP_NTZ, "CAST({} AS TIMESTAMP)", value)
    if zone is None:
        template = (
            "CASE WHEN {1} THEN make_timestamp(epoch_us({0})) ELSE CAST({0} AS TIMESTAMP) END"
        )
        return build(t.TIMESTAMP_NTZ, template, value, _IN_UTC)
    return share(_wall_clock_in, value, zone)


def instant(local: Scalar, zone: Scalar | None = None) -> Scalar:
    """The TIMESTAMP that a wall clock shows. Of an hour that occurs twice, it is the first."""
    return share(_instant_in, local, zone) if zone else share(_session_instant, local)


def known_zone(name: Scalar) -> Scalar:
    """The name, or NULL if it is no zone. TRY does not catch DuckDB's error for such a name."""
    template = "CASE WHEN regexp_full_match({0}, {1}) THEN {0} END"
    return build(t.STRING, template, name, f"|{_OFFSET}|{_NAMED}")


def at_offset(local: Scalar, seconds: Scalar | int) -> Scalar:
    template = "make_timestamptz(epoch_us({}) - CAST({} AS BIGINT) * 1000000)"
    return build(t.TIMESTAMP, template, local, seconds)


def offset_seconds(value: Scalar) -> Scalar:
    """How far the session's zone is ahead of UTC at that instant."""
    return build(t.BIGINT, "date_part('timezone', {})", value)


def keeping_offset(local: Scalar, original: Scalar) -> Scalar:
    """The instant of a wall clock derived from `original`, at its offset if that is valid."""

    def choose(clock: Scalar, source: Scalar) -> Scalar:
        same = at_offset(clock, offset_seconds(source))
        template = (
            "CASE WHEN {utc} THEN make_timestamptz(epoch_us({0})) "
            "WHEN CAST({1} AS TIMESTAMP) = {0} THEN {1} ELSE CAST({0} AS TIMESTAMPTZ) END"
        )
        return build(t.TIMESTAMP, template, clock, same, utc=_IN_UTC)

    return share(choose, local, original)


def _session_instant(local: Scalar) -> Scalar:
    regional = _first_instant(local, sql("current_setting('TimeZone')"))
    template = "CASE WHEN {} THEN make_timestamptz(epoch_us({})) ELSE {} END"
    return build(t.TIMESTAMP, template, _IN_UTC, local, regional)


def _first_instant(local: Scalar, region: Scalar | Sql) -> Scalar:
    """DuckDB takes the second of two equal wall clocks, so try the offset of 3 hours before."""
    template = (
        "invoke(lambda early: CASE WHEN timezone({1}, early) = {0} THEN early "
        "ELSE timezone({1}, {0}) END, "
        "make_timestamptz(epoch_us(timezone({1}, {0} - INTERVAL 3 HOUR)) + 10800000000))"
    )
    return build(t.TIMESTAMP, template, local, region)


def _instant_in(local: Scalar, zone: Scalar) -> Scalar:
    offset = _fixed_offset(zone)
    if isinstance(offset, int):
        return at_offset(local, offset)
    regional = _first_instant(local, zone)
    if offset is None:
        return regional
    return build(t.TIMESTAMP, "coalesce({}, {})", at_offset(local, offset), regional)


def _wall_clock_in(value: Scalar, zone: Scalar) -> Scalar:
    offset = _fixed_offset(zone)
    regional = build(t.TIMESTAMP_NTZ, "timezone({}, {})", zone, value)
    if offset is None:
        return regional
    template = "coalesce(make_timestamp(epoch_us({}) + CAST({} AS BIGINT) * 1000000), {})"
    otherwise = sql("NULL") if isinstance(offset, int) else regional
    return build(t.TIMESTAMP_NTZ, template, value, offset, otherwise)


def _fixed_offset(zone: Scalar) -> Scalar | int | None:
    """The seconds of a zone such as `+02:00`. For a region it is None, or NULL when it runs."""
    name = zone.constant and zone.constant.value
    if isinstance(name, str) and not re.fullmatch(_OFFSET, name):
        return _FIXED.get(name)
    template = (
        "CASE WHEN {0} IN ('Z', 'UT', 'UTC') THEN 0 WHEN regexp_full_match({0}, {1}) THEN "
        "invoke(lambda s: CASE WHEN abs(s) > 64800 THEN {2} ELSE s END, "
        "invoke(lambda p: CAST(p.sign || '1' AS INTEGER) * (CAST(p.h AS INTEGER) * 3600 "
        "+ CAST('0' || p.m || p.mm AS INTEGER) * 60 + CAST('0' || p.s || p.ss AS INTEGER)), "
        "regexp_extract({0}, '^' || {1} || '$', ['sign', 'h', 'm', 's', 'mm', 'ss']))) END"
    )
    return build(t.INT, template, zone, _OFFSET, fail("Not a time zone: ", zone))
