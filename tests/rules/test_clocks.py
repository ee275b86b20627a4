"""Dates here are what Airflow 3.4.0's timetable classes give, unless a test says otherwise."""

from datetime import UTC, datetime, timedelta

import pytest

from headwater.model.definitions import Schedule
from headwater.model.timetables import (
    Continuous,
    CronInterval,
    CronPartitions,
    CronTrigger,
    CustomTimetable,
    DeltaInterval,
    DeltaTrigger,
    Interval,
    ListedDates,
    Once,
    Span,
    Tick,
)
from headwater.rules.clocks import describe_timetable, manual_interval, next_tick, ticks_between

DAY = Span(timedelta(days=1))
DAILY = CronTrigger(("0 0 * * *",))
DAILY_INTERVAL = CronInterval("0 0 * * *")


def at(text):
    return datetime.fromisoformat(text if text[:2] == "20" else f"2024-{text}").replace(tzinfo=UTC)


def tick(start, end=None):
    return Tick(at(end or start), at(start), Interval(at(start), at(end or start)))


def ticks(timetable, count, *, start=None, end=None, now="06-01", catchup=True, last=None):
    schedule = Schedule(
        timetable=timetable,
        start_date=start and at(start),
        end_date=end and at(end),
        catchup_clock=catchup,
    )
    found = []
    while len(found) < count and (last := next_tick(schedule, last, at(now))):
        found.append(last)
    return found


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 0 L * *", ["01-31", "02-29", "03-31"]),
        ("0 9 * * mon#2", ["01-08 09:00", "02-12 09:00", "03-11 09:00"]),
        ("0 9 * * L5", ["01-26 09:00", "02-23 09:00", "03-29 09:00"]),
        ("0 6 1,15 * fri", ["01-01 06:00", "01-05 06:00", "01-12 06:00", "01-15 06:00"]),
        ("0 12 1 MAR,oct *", ["03-01 12:00", "10-01 12:00"]),
        ("0 2 * * * 15,45", ["01-01 02:00:15", "01-01 02:00:45", "01-02 02:00:15"]),
        ("0 0 29 2 *", ["02-29", "2028-02-29"]),
        ("@midnight", ["01-01", "01-02"]),
    ],
)
def test_cron_syntax(expression, expected):
    found = ticks(CronTrigger((expression,)), len(expected), start="01-01")
    assert found == [tick(moment) for moment in expected]


def test_an_interval_runs_when_it_ends_and_the_end_date_bounds_its_start():
    found = ticks(DAILY_INTERVAL, 9, start="02-29 06:00", end="03-02")
    assert found == [tick("03-01", "03-02"), tick("03-02", "03-03")]


def test_a_trigger_is_dated_by_the_start_of_its_interval():
    timetable = CronTrigger(("0 0 * * *",), interval=Span(timedelta(hours=5)))
    assert ticks(timetable, 1, start="03-02") == [tick("03-01 19:00", "03-02")]


def test_coinciding_expressions_give_one_run():
    found = ticks(CronTrigger(("0 */12 * * *", "0 0,9 * * *")), 4, start="03-01")
    assert found == [tick("03-01"), tick("03-01 09:00"), tick("03-01 12:00"), tick("03-02")]


@pytest.mark.parametrize(
    ("timetable", "expected"),
    [
        (DAILY, tick("06-10")),
        (DAILY_INTERVAL, tick("06-09", "06-10")),
        (DeltaInterval(DAY), tick("06-09", "06-10")),
        (DeltaInterval(Span(months=1)), tick("04-15 06:00", "05-15 06:00")),
        (DeltaTrigger(DAY), tick("06-10 09:30")),
        (Once(), tick("01-15 06:00")),
    ],
)
def test_without_catch_up_only_the_latest_runs(timetable, expected):
    assert ticks(timetable, 1, start="01-15 06:00", now="06-10 09:30", catchup=False) == [expected]


@pytest.mark.parametrize(
    "timetable",
    [
        DAILY,
        DAILY_INTERVAL,
        DeltaInterval(DAY),
        DeltaTrigger(DAY),
        ListedDates((at("03-01"), at("03-02"), at("03-03"))),
    ],
)
def test_a_reload_just_after_a_tick_does_not_lose_it(timetable):
    last = tick("02-29", "03-01") if "Interval" in repr(type(timetable)) else tick("03-01")
    found = ticks(timetable, 2, start="01-01", now="03-02 00:00:03", catchup=False, last=last)
    assert at("03-02") <= found[0].run_after <= at("03-02 00:00:03")
    assert found[1].run_after >= at("03-03")


@pytest.mark.timeout(10)
@pytest.mark.parametrize(
    "timetable",
    [
        CronTrigger(("* * * * * *",), "Europe/Paris"),
        CronInterval("* * * * * *"),
        DeltaInterval(Span(timedelta(seconds=1))),
    ],
)
def test_decades_of_missed_seconds_are_not_walked_through(timetable):
    [found] = ticks(
        timetable, 1, start="2000-01-01", now="2060-01-01", catchup=False, last=tick("2000-01-01")
    )
    assert found.run_after == at("2060-01-01")


@pytest.mark.parametrize(
    ("run_immediately", "now", "first"),
    [
        (True, "03-01 23:00", "03-01"),
        (False, "03-01 02:00", "03-01"),
        (False, "03-01 03:00", "03-02"),
        (timedelta(minutes=10), "03-01 00:10", "03-01"),
        (timedelta(minutes=10), "03-01 00:11", "03-02"),
    ],
)
def test_the_first_run_without_a_start_date(run_immediately, now, first):
    timetable = CronTrigger(("0 0 * * *",), run_immediately=run_immediately)
    assert ticks(timetable, 1, now=now, catchup=False) == [tick(first)]


@pytest.mark.parametrize(
    ("timetable", "last", "expected"),
    [
        (DAILY, tick("03-01", "03-02"), tick("03-03")),
        (DAILY_INTERVAL, tick("03-02"), tick("03-03", "03-04")),
        (DAILY_INTERVAL, tick("03-01 23:00", "03-02"), tick("03-02", "03-03")),
        (DAILY_INTERVAL, tick("03-02 05:00", "03-02 06:00"), tick("03-03", "03-04")),
        (DAILY, Tick(at("03-02"), partition_key="x"), tick("03-03")),
        (DeltaInterval(DAY), tick("03-02"), tick("03-03", "03-04")),
    ],
)
def test_a_changed_timetable_never_repeats_a_logical_date(timetable, last, expected):
    assert ticks(timetable, 1, start="01-01", last=last) == [expected]


@pytest.mark.parametrize("timetable", [DAILY, DAILY_INTERVAL, DeltaTrigger(DAY), Continuous()])
def test_a_start_date_moved_forward_is_obeyed(timetable):
    assert ticks(timetable, 1, start="05-01", last=tick("03-01"))[0].logical_date == at("05-01")


@pytest.mark.parametrize(
    ("delta", "expected"),
    [
        (Span(months=1), ["01-31", "02-29", "03-29"]),
        (Span(months=1, settings=(("day", 31),)), ["01-31", "02-29", "03-31"]),
        (Span(timedelta(days=1), weekday=(4, 1)), ["01-31", "02-02", "02-09"]),
    ],
)
def test_calendar_deltas(delta, expected):
    assert ticks(DeltaTrigger(delta), 3, start="01-31") == [tick(day) for day in expected]


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize("timetable", [CronTrigger(("0 0 30 2 *",)), CronInterval("0 0 30 2 *")])
def test_a_date_that_never_comes_gives_no_tick(timetable, catchup):
    assert ticks(timetable, 1, start="01-01", catchup=catchup) == []
    assert manual_interval(Schedule(timetable=timetable), at("03-01")) == tick("03-01").interval


def test_an_expression_for_one_year_begins_and_ends():
    found = ticks(CronInterval("0 0 1 */6 * 0 2030"), 5, catchup=False)
    assert found == [tick("2030-01-01", "2030-07-01")]


@pytest.mark.parametrize("timetable", [DAILY, DAILY_INTERVAL, DeltaInterval(DAY)])
def test_the_extremes_of_datetime_are_usable_bounds(timetable):
    first, last = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    unbounded = Schedule(timetable=timetable, start_date=first, end_date=last)
    assert next_tick(unbounded, None, at("03-02 01:00")).run_after == at("03-02")
    assert next_tick(Schedule(timetable=timetable, start_date=last), None, at("03-02")) is None


def test_once_is_once():
    assert ticks(Once(), 3, now="03-01") == [tick("03-01")]
    assert ticks(Once(), 3, start="03-02", end="03-01") == []


def test_continuous_runs_cover_the_time_since_the_last():
    found = ticks(Continuous(), 3, start="03-01", now="03-02")
    assert found[0] == tick("03-01", "03-02")
    assert at("03-02") == found[1].logical_date < found[2].logical_date


def test_listed_dates():
    listed = ListedDates((at("03-01"), at("03-05"), at("03-09")))
    assert ticks(listed, 9, start="03-02") == [tick("03-05"), tick("03-09")]
    assert ticks(listed, 9, now="03-06", catchup=False) == [tick("03-09")]
    assert ticks(listed, 9, start="01-01", end="03-04") == [tick("03-01")]


def test_a_partition_tick_has_a_local_key_and_no_logical_date():
    timetable = CronPartitions("0 0 * * *", "Asia/Tokyo", -1, "%Y-%m-%d")
    assert ticks(timetable, 1, start="03-01") == [
        Tick(at("03-01 15:00"), partition_key="2024-03-01", partition_date=at("02-29 15:00"))
    ]


@pytest.mark.parametrize(
    ("timetable", "dates"),
    [
        (DAILY_INTERVAL, ["03-01", "03-02", "03-03"]),
        (CronTrigger(("0 0 * * *",), interval=DAY), ["03-01", "03-02", "03-03"]),
        (CronPartitions("0 0 * * *", offset_ticks=-1), ["03-01", "03-02", "03-03"]),
        (DeltaTrigger(Span(timedelta(days=2))), ["03-01", "03-03"]),
        (ListedDates((at("02-01"), at("03-03"), at("03-04"))), ["03-03"]),
        (Once(), ["03-01"]),
        (Continuous(), []),
        (None, []),
    ],
)
def test_a_range_includes_both_its_ends(timetable, dates):
    found = ticks_between(Schedule(timetable=timetable), at("03-01"), at("03-03"))
    assert [each.logical_date or each.partition_date for each in found] == [at(d) for d in dates]


@pytest.mark.parametrize(
    ("timetable", "start", "end"),
    [
        (None, "03-05 09:00", None),
        (DAILY, "03-05 09:00", None),
        (DAILY_INTERVAL, "03-04", "03-05"),
        (DeltaInterval(DAY), "03-04 09:00", "03-05 09:00"),
        (DeltaTrigger(DAY, DAY), "03-04 09:00", "03-05 09:00"),
        (ListedDates((at("03-01"), at("03-09")), restrict_to_events=True), "03-01", None),
        (ListedDates((at("03-09"),), restrict_to_events=True), "03-09", None),
    ],
)
def test_the_interval_of_a_manual_run(timetable, start, end):
    interval = manual_interval(Schedule(timetable=timetable), at("03-05 09:00"))
    assert interval == tick(start, end).interval


@pytest.mark.parametrize(
    ("timetable", "text"),
    [
        (CronInterval("0 7 * * *", "Europe/Paris"), "0 7 * * * (Europe/Paris)"),
        (DeltaInterval(Span(timedelta(days=1, minutes=30))), "every 1 day 30 minutes"),
        (ListedDates((at("03-01"),)), "1 listed date"),
        (CustomTimetable("plugins.work.Workdays"), "Workdays"),
    ],
)
def test_descriptions(timetable, text):
    assert describe_timetable(timetable) == text
