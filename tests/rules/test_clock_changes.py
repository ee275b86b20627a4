from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.model.definitions import Schedule
from headwater.model.timetables import CronInterval, CronTrigger
from headwater.rules.clocks import next_tick, ticks_between
from headwater.rules.grids import CronGrid

BRUSSELS, PACIFIC = "Europe/Brussels", "America/Los_Angeles"


def local_times(expression, zone, day):
    start = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone))
    schedule = Schedule(timetable=CronTrigger((expression,), zone))
    ticks = ticks_between(schedule, start, start + timedelta(days=1, seconds=-1))
    return [f"{tick.run_after.astimezone(ZoneInfo(zone)):%H:%M%z}"[:8] for tick in ticks]


@pytest.mark.parametrize(
    ("expression", "zone", "day", "expected"),
    [
        (
            "20 */4 * * *",
            PACIFIC,
            "2023-03-12",
            "00:20-08 04:20-07 08:20-07 12:20-07 16:20-07 20:20-07",
        ),
        ("0 7-8 * * *", PACIFIC, "2020-03-08", "07:00-07 08:00-07"),
        ("30 1 * * *", PACIFIC, "2023-11-05", "01:30-08"),
        ("30 2 * * *", PACIFIC, "2023-03-12", "03:30-07"),
        ("0,30 2 * * *", PACIFIC, "2023-03-12", "03:00-07"),
        ("30 1-3 * * *", BRUSSELS, "2024-03-31", "01:30+01 03:30+02"),
        ("0 0 * * *", "America/Sao_Paulo", "2017-10-15", "01:00-02"),
        ("15 2 * * *", "Australia/Lord_Howe", "2023-10-01", "02:45+11"),
    ],
)
def test_named_hours_run_once_on_the_day_of_a_change(expression, zone, day, expected):
    assert local_times(expression, zone, day) == expected.split()


def test_quarter_hours_keep_to_their_stated_local_hours():
    expected = [f"{hour:02}:{minute:02}+01" for hour in range(6, 23) for minute in (0, 15, 30, 45)]
    assert local_times("0,15,30,45 6-22 * * *", BRUSSELS, "2023-10-29") == expected


def test_an_hourly_schedule_follows_the_real_clock():
    spring = local_times("0 * * * *", BRUSSELS, "2024-03-31")
    autumn = local_times("0 * * * *", BRUSSELS, "2023-10-29")
    assert (len(spring), spring[1:3]) == (23, ["01:00+01", "03:00+02"])
    assert (len(autumn), autumn[2:4]) == (25, ["02:00+02", "02:00+01"])


def test_a_start_inside_the_repeated_hour_keeps_that_days_run():
    start = datetime(2023, 10, 29, 0, 45, tzinfo=UTC)
    timetable = CronTrigger(("30 2 * * *",), BRUSSELS)
    tick = next_tick(Schedule(timetable=timetable, start_date=start), None, start)
    assert tick.run_after == datetime(2023, 10, 29, 1, 30, tzinfo=UTC)


def test_a_fixed_offset_is_a_zone():
    start = datetime(2024, 3, 1, tzinfo=UTC)
    assert CronGrid(["0 9 * * *"], "+05:30").after(start) == start + timedelta(hours=3.5)


CHANGES = [
    (BRUSSELS, "2023-10-29T01:00Z"),
    (BRUSSELS, "2024-03-31T01:00Z"),
    (PACIFIC, "2023-11-05T09:00Z"),
    ("America/Sao_Paulo", "2017-10-15T03:00Z"),
    ("America/Sao_Paulo", "2018-02-18T02:00Z"),
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("Australia/Lord_Howe", "2023-09-30T15:30Z"),
    ("Antarctica/Troll", "2023-10-29T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]
EXPRESSIONS = st.builds(
    "{} {} * * *".format,
    st.sampled_from(["0", "30", "*/20", "15,45", "59"]),
    st.sampled_from(["*", "0", "1", "2", "1-3", "*/2", "23", "0,23"]),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS, st.sampled_from(CHANGES), st.integers(-15_000, 15_000))
def test_ticks_are_the_same_from_wherever_they_are_sought(expression, change, seconds):
    zone, when = change[0], datetime.fromisoformat(change[1])
    moment, grid = when + timedelta(seconds=seconds), CronGrid([expression], zone)
    past, coming = grid.at_or_before(moment), grid.after(moment)
    assert past <= moment < coming
    assert grid.after(past) == coming
    assert grid.before(coming) == past


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS, st.sampled_from(CHANGES))
def test_intervals_leave_no_gap_and_do_not_overlap(expression, change):
    zone, when = change[0], datetime.fromisoformat(change[1])
    schedule, reach = Schedule(timetable=CronInterval(expression, zone)), timedelta(hours=26)
    intervals = [tick.interval for tick in ticks_between(schedule, when - reach, when + reach)]
    assert len(intervals) >= 2
    assert all(one.start < one.end == other.start for one, other in pairwise(intervals))
