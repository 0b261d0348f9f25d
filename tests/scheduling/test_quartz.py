import random
from datetime import datetime

import pytest

from freshness_assets.definitions.triggers import Cron
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.scheduling.decision import iso
from freshness_assets.scheduling.quartz import next_fire, parse

HERE = SourceLocation("job.yml", 6)


def fires(expression, after, count, zone="UTC"):
    moment, times = datetime.fromisoformat(after), []
    while len(times) < count and (moment := next_fire(Cron(expression, zone, HERE), moment)):
        times.append(iso(moment))
    return times


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 0 ? * 1", "01-04 01-11 01-18"),
        ("0 0 0 ? * fri-mon", "01-02 01-03 01-04 01-05 01-09"),
        ("0 0 0 ? * L", "01-03 01-10"),
        ("0 0 0 ? * 6L", "01-30 02-27 03-27"),
        ("0 0 0 ? * FRI#3", "01-16 02-20"),
        ("0 0 0 ? * 2#5", "03-30 06-29"),
        ("0 0 0 L * ?", "01-31 02-28 03-31"),
        ("0 0 0 L-3 * ?", "01-28 02-25"),
        ("0 0 0 LW * ?", "01-30 02-27 03-31 04-30 05-29"),
        ("0 0 0 15W * ?", "01-15 02-16 03-16"),
        ("0 0 0 1W 8 ?", "08-03"),
        ("0 0 0 31 * ?", "01-31 03-31 05-31"),
        ("0 0 0 1/10 JUL,nov-feb ?", "01-11 01-21 01-31 02-01"),
    ],
)
def test_days(expression, days):
    found = fires(expression, "2026-01-01T00:00Z", len(days.split()))
    assert [time[5:10] for time in found] == days.split()


def test_seconds_wrapping_hours_and_years():
    times = fires("10/25 0 23-0 * * ?", "2026-01-01T00:00:10Z", 4)
    assert [t[8:] for t in times] == [
        "01T00:00:35Z",
        "01T23:00:10Z",
        "01T23:00:35Z",
        "02T00:00:10Z",
    ]
    assert fires("0 0 0 29 2 ? 2027-2030", "2026-01-01T00:00Z", 3) == ["2028-02-29T00:00:00Z"]
    assert fires("0 0 0 30 2 ?", "2026-01-01T00:00Z", 1) == []


@pytest.mark.parametrize(
    ("expression", "after", "expected"),
    [
        ("0 0 6 * * ?", "2026-03-07T00:00Z", "03-07T11:00 03-08T10:00"),
        ("0 30 2 * * ?", "2026-03-07T00:00Z", "03-07T07:30 03-09T06:30"),
        ("0 30 1 * * ?", "2026-10-31T12:00Z", "11-01T06:30 11-02T06:30"),
        ("0 30 1 * * ?", "2026-11-01T05:45Z", "11-01T06:30"),
        ("0 0 * * * ?", "2026-11-01T03:30Z", "11-01T04:00 11-01T06:00 11-01T07:00"),
    ],
)
def test_daylight_saving(expression, after, expected):
    found = fires(expression, after, len(expected.split()), "America/New_York")
    assert [time[5:16] for time in found] == expected.split()


@pytest.mark.parametrize(
    ("expression", "zone", "fix"),
    [
        ("0 6 * * *", "UTC", '"0 0 6 * * ?"'),
        ("*/5 6 * * 0,1-5", "UTC", '"0 */5 6 ? * SUN,MON-FRI"'),
        ("0 0 6 * * *", "UTC", '"0 0 6 * * ?"'),
        ("0 0 6 * * MON", "UTC", '"0 0 6 ? * MON"'),
        ("0 6 1 * MON", "UTC", "Quartz takes only one"),
        ("0 0 6 ? * 0", "UTC", "1 is Sunday"),
        ("0 0 24 * * ?", "UTC", "0-23"),
        ("0 0 6 * * ?", "America/New_Yrok", '"America/New_York"'),
        ("0 0 6 * * ?", "Paris", '"Europe/Paris"'),
        ("0 0 6 * * ?", "../zone", "IANA"),
    ],
)
def test_a_mistake_gets_its_fix(expression, zone, fix):
    with pytest.raises(DefinitionError) as caught:
        parse(Cron(expression, zone, HERE))
    assert str(caught.value).startswith("job.yml:6: ")
    assert fix in str(caught.value)


def test_any_expression_gives_a_message_or_a_later_time():
    chance, parsed = random.Random(6), 0
    pieces = [*"*?/-,#LW 0157", "31", "60", "2030", "MON", "JAN", "²", "٣", "9" * 30, "\0", ""]
    start = datetime.fromisoformat("2026-03-08T06:59:59Z")
    for _ in range(3000):
        fields = chance.choice(["0 0 2 * * ?", "* * * ? * 2 *"]).split()
        for _ in range(chance.randint(1, 2)):
            fields[chance.randrange(len(fields))] = "".join(
                chance.choices(pieces, k=chance.randint(1, 3))
            )
        try:
            slot = next_fire(Cron(" ".join(fields), "America/New_York", HERE), start)
        except DefinitionError as error:
            assert "\n" in str(error)
        else:
            parsed += 1
            assert slot is None or slot > start
    assert parsed > 100
