from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest

from headwater.model.definitions import Schedule
from headwater.model.timetables import CronInterval, CronTrigger, DeltaInterval, DeltaTrigger, Span
from headwater.rules.catching_up import last_tick_before, tick_date, ticks_after

START = datetime(2024, 1, 1, 0, 7, tzinfo=UTC)
NOW = datetime(2024, 6, 1, tzinfo=UTC)


@pytest.mark.parametrize("days_on", [-3, 0, 1, 90.5, 200])
@pytest.mark.parametrize(
    "timetable",
    [
        CronInterval("30 2 * * *", "Europe/Brussels"),
        CronTrigger(("0 0 1 * *",)),
        CronTrigger(("0 6 * * 1",), interval=Span(timedelta(days=3))),
        DeltaInterval(Span(timedelta(hours=12))),
        DeltaInterval(Span(months=1)),
        DeltaTrigger(Span(timedelta(hours=7))),
    ],
)
def test_leaping_ahead_lands_where_stepping_would(timetable, days_on):
    schedule = Schedule(timetable, start_date=START, catchup_clock=True)
    date = START + timedelta(days=days_on)
    stepped = list(takewhile(lambda t: tick_date(t) < date, ticks_after(schedule, None, NOW)))
    assert last_tick_before(schedule, None, date, NOW) == (stepped[-1] if stepped else None)


def test_decades_of_a_minutely_clock_are_passed_over_at_once():
    start = datetime(1990, 1, 1, tzinfo=UTC)
    schedule = Schedule(CronTrigger(("* * * * *",)), start_date=start, catchup_clock=True)
    assert last_tick_before(schedule, None, NOW, NOW).logical_date == NOW - timedelta(minutes=1)
