"""Which run a built-in timetable asks for next, and which interval a manual run covers."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.model.base import utc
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
    Timetable,
)
from headwater.rules.grids import DAWN, NEVER, CronGrid, DeltaGrid, Grid, earlier_by, later_by
from headwater.rules.zones import zone_of

Repeating = CronInterval | DeltaInterval | CronTrigger | DeltaTrigger | CronPartitions
_Triggering = CronTrigger | DeltaTrigger | CronPartitions

_INSTANT = timedelta(microseconds=1)
_FIRST_RUN_GRACE = timedelta(minutes=5)


def next_tick(
    schedule: Schedule, last: Tick | None, now: datetime, grid: Grid | None = None
) -> Tick | None:
    """The tick after `last`, which may be another timetable's; None if there will be none.

    With catch-up off it is the latest that is due, or else the first to come.
    `grid` stands in for the timetable's own instants.
    """
    timetable, now = schedule.timetable, utc(now)
    match timetable:
        case None:
            return None
        case Once():
            return None if last else _within(schedule, schedule.start_date or now)
        case Continuous():
            return _next_continuous(schedule, last, now)
        case ListedDates():
            return _next_listed(timetable, schedule, last, now)
        case CronInterval() | DeltaInterval():
            return _next_interval(grid or grid_of(timetable), schedule, last, now)
        case CustomTimetable():
            raise TypeError(f"Only a runner can ask the custom timetable {timetable.classpath}.")
    return _next_trigger(timetable, grid or grid_of(timetable), schedule, last, now)


def ticks_between(schedule: Schedule, earliest: datetime, latest: datetime) -> Iterator[Tick]:
    """The ticks whose logical date, or else partition date, is in the range, ends included."""
    timetable, earliest, latest = schedule.timetable, utc(earliest), utc(latest)
    if isinstance(timetable, Continuous):
        return
    if isinstance(timetable, CronPartitions):
        timetable = replace(timetable, offset_ticks=0)
    start = earliest
    if isinstance(timetable, CronTrigger | DeltaTrigger):
        start = later_by(earliest, timetable.interval)
    grid = grid_of(timetable) if isinstance(timetable, Repeating) else None
    replay = Schedule(timetable=timetable, start_date=start, catchup_clock=True)
    tick = next_tick(replay, None, latest, grid)
    while tick and (date := tick.logical_date or tick.run_after) <= latest:
        if date >= earliest:
            yield tick
        tick = next_tick(replay, tick, latest, grid)


def manual_interval(schedule: Schedule, run_after: datetime, grid: Grid | None = None) -> Interval:
    timetable, end = schedule.timetable, utc(run_after)
    match timetable:
        case CronInterval() | DeltaInterval():
            grid = grid or grid_of(timetable)
            aligned = grid.at_or_before(end)
            if (start := grid.before(aligned)) > DAWN:
                return Interval(start, aligned)
        case CronTrigger() | DeltaTrigger():
            return Interval(earlier_by(end, timetable.interval), end)
        case ListedDates(dates=dates, restrict_to_events=True) if dates:
            end = dates[max(bisect_right(dates, end) - 1, 0)]
    return Interval(end, end)


def grid_of(timetable: Repeating) -> Grid:
    if isinstance(timetable, DeltaInterval | DeltaTrigger):
        return DeltaGrid(timetable.delta)
    return CronGrid(_expressions(timetable), timetable.zone)


def describe_timetable(timetable: Timetable | None) -> str:
    """A few words for a table cell."""
    match timetable:
        case None:
            return "none"
        case Once():
            return "@once"
        case Continuous():
            return "@continuous"
        case DeltaInterval() | DeltaTrigger():
            return f"every {_describe_span(timetable.delta)}"
        case ListedDates(dates=dates):
            return timetable.description or _count(len(dates), "listed date")
        case CustomTimetable():
            return timetable.summary or timetable.classpath.rpartition(".")[2]
    zone = "" if timetable.zone == "UTC" else f" ({timetable.zone})"
    return " and ".join(_expressions(timetable)) + zone


def _next_interval(grid: Grid, schedule: Schedule, last: Tick | None, now: datetime) -> Tick | None:
    starts = []
    if not schedule.catchup_clock:
        starts.append(grid.latest_start(now, schedule.start_date))
    elif schedule.start_date:
        starts.append(grid.at_or_after(schedule.start_date))
    if last:
        covered = _covered(last)
        resumed = grid.at_or_before(covered.end)
        # After a change of timetable, the last run may already have that logical date.
        starts.append(resumed if resumed > covered.start else grid.after(covered.end))
    if not starts or _past_end(schedule, start := max(starts)):
        return None
    end = grid.after(start)
    return Tick(end, start, Interval(start, end)) if end < NEVER else None


def _next_trigger(
    timetable: _Triggering, grid: Grid, schedule: Schedule, last: Tick | None, now: datetime
) -> Tick | None:
    moments = [] if schedule.catchup_clock else [grid.at_or_before(now)]
    if last:
        moments.append(grid.after(_covered(last).end))
    if schedule.start_date and (not moments or schedule.start_date > max(moments)):
        moments.append(grid.at_or_after(schedule.start_date))
    if not last and not schedule.start_date:
        moments.append(_first_without_start(timetable, grid, now))
    if _past_end(schedule, moment := max(moments)):
        return None
    if isinstance(timetable, CronPartitions):
        return _partition_tick(timetable, grid, moment)
    start = earlier_by(moment, timetable.interval)
    return Tick(moment, start, Interval(start, moment))


def _first_without_start(timetable: _Triggering, grid: Grid, now: datetime) -> datetime:
    """The tick just past if it is recent enough for `run_immediately`, else the one to come."""
    past, coming = grid.at_or_before(now), grid.at_or_after(now)
    if past == DAWN or isinstance(timetable, DeltaTrigger):
        return coming
    grace = timetable.run_immediately
    if grace is True:
        return past
    if not isinstance(grace, timedelta):
        grace = max((coming - past) / 10, _FIRST_RUN_GRACE)
    return past if now - past <= grace else coming


def _partition_tick(timetable: CronPartitions, grid: Grid, moment: datetime) -> Tick:
    date = moment
    for _ in range(abs(timetable.offset_ticks)):
        date = grid.after(date) if timetable.offset_ticks > 0 else grid.before(date)
    key = date.astimezone(zone_of(timetable.zone)).strftime(timetable.key_format)
    return Tick(moment, partition_key=key, partition_date=date)


def _next_continuous(schedule: Schedule, last: Tick | None, now: datetime) -> Tick | None:
    start = schedule.start_date or now
    if last:
        covered = _covered(last)
        start = max(covered.end, covered.start + _INSTANT, schedule.start_date or DAWN)
    end = max(now, start + _INSTANT)
    return None if _past_end(schedule, end) else Tick(end, start, Interval(start, end))


def _next_listed(
    timetable: ListedDates, schedule: Schedule, last: Tick | None, now: datetime
) -> Tick | None:
    dates = timetable.dates
    index = bisect_left(dates, schedule.start_date or DAWN)
    if last:
        index = max(index, bisect_right(dates, _covered(last).end))
    if not schedule.catchup_clock:
        # Dates from before the DAG's first run are not owed; later, the latest due one is.
        index = max(index, bisect_right(dates, now) - 1 if last else bisect_left(dates, now))
    return _within(schedule, dates[index]) if index < len(dates) else None


def _within(schedule: Schedule, moment: datetime) -> Tick | None:
    return None if _past_end(schedule, moment) else Tick(moment, moment, Interval(moment, moment))


def _past_end(schedule: Schedule, moment: datetime) -> bool:
    return moment >= NEVER or (schedule.end_date is not None and moment > schedule.end_date)


def _covered(tick: Tick) -> Interval:
    return tick.interval or Interval(tick.logical_date or tick.run_after, tick.run_after)


def _expressions(timetable: CronInterval | CronTrigger | CronPartitions) -> tuple[str, ...]:
    return timetable.expressions if isinstance(timetable, CronTrigger) else (timetable.expression,)


def _describe_span(span: Span) -> str:
    hours, rest = divmod(span.exact.seconds, 3600)
    counts = {
        "month": span.months,
        "day": span.exact.days,
        "hour": hours,
        "minute": rest // 60,
        "second": rest % 60 + span.exact.microseconds / 1e6,
    }
    length = " ".join(_count(count, unit) for unit, count in counts.items() if count)
    settings = [f"{name} {value}" for name, value in span.settings]
    if span.weekday:
        settings.append(f"weekday {span.weekday[0]}")
    return ", ".join(filter(None, [length, *settings]))


def _count(count: float, unit: str) -> str:
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
