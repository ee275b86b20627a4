"""The clock runs that a DAG owes, and passing over them on request. For built-in timetables."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.model.definitions import Schedule
from headwater.model.timetables import Continuous, DeltaInterval, DeltaTrigger, Interval, Span, Tick
from headwater.rules.clocks import next_tick

_LOOK_BACKS = (timedelta(hours=1), timedelta(days=2), timedelta(days=70))


def tick_date(tick: Tick) -> datetime:
    return tick.logical_date or tick.run_after


def ticks_after(schedule: Schedule, last: Tick | None, now: datetime) -> Iterator[Tick]:
    """Those that are owed, then those to come, perhaps without end."""
    while last := next_tick(schedule, last, now):
        yield last
        if isinstance(schedule.timetable, Continuous):
            return


def last_tick_before(
    schedule: Schedule, last: Tick | None, date: datetime, now: datetime
) -> Tick | None:
    """What `last` would be if every tick dated before `date` had run."""
    last = _leap(schedule, last, date, now)
    for tick in ticks_after(schedule, last, now):
        if tick_date(tick) >= date:
            break
        last = tick
    return last


def last_tick_due_before(schedule: Schedule, moment: datetime) -> Tick | None:
    """The latest tick that a DAG which is up to date at `moment` has had."""
    last, just_before = None, moment - timedelta.resolution
    for tick in ticks_after(replace(schedule, catchup_clock=False), None, just_before):
        if tick.run_after >= moment:
            break
        last = tick
    return last


def _leap(schedule: Schedule, last: Tick | None, date: datetime, now: datetime) -> Tick | None:
    """A tick shortly before `date`, so that years of a minutely clock are not stepped through."""
    first = next_tick(schedule, last, now)
    if first is None or tick_date(first) >= date:
        return last
    if isinstance(schedule.timetable, DeltaInterval | DeltaTrigger):
        span = schedule.timetable.delta
        if span != Span(span.exact):
            return first
        gap = date - tick_date(first) - timedelta.resolution
        return _shifted(first, gap // span.exact * span.exact)
    for look_back in _LOOK_BACKS:
        start = max(date - look_back, tick_date(first))
        tick = next_tick(replace(schedule, start_date=start), first, now)
        if tick is not None and tick_date(tick) < date:
            return tick
    return first


def _shifted(tick: Tick, by: timedelta) -> Tick:
    interval = tick.interval and Interval(tick.interval.start + by, tick.interval.end + by)
    return Tick(tick.run_after + by, tick_date(tick) + by, interval)
