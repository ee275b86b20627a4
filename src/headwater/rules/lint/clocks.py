"""Pairs of DAGs whose clocks do not fit together."""

import functools
import itertools
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from headwater.model.definitions import DagDefinition, Schedule, SensorLink, TaskDefinition
from headwater.model.findings import Finding
from headwater.model.options import DATA_DATE
from headwater.model.timetables import (
    CronInterval,
    CronTrigger,
    DeltaInterval,
    Span,
    Tick,
    Timetable,
)
from headwater.rules.clocks import describe_timetable, ticks_between
from headwater.rules.data_dates import local_day
from headwater.rules.lint.project import Project
from headwater.rules.option_values import write_duration
from headwater.rules.suggestions import did_you_mean

_SAMPLES = 60
_LOOK_AHEAD = timedelta(days=5 * 366)
_SAME_NIGHT = timedelta(hours=6)


def _cron_of(dag: DagDefinition) -> Timetable | None:
    """The ticks of any other clock depend on when it was started, or on the author's code."""
    timetable, start = dag.schedule.timetable, dag.schedule.start_date
    if isinstance(timetable, DeltaInterval) and start and dag.schedule.catchup_clock:
        # Catching up ties a daily or hourly timedelta to its start_date, in UTC.
        hour = {timedelta(days=1): start.hour, timedelta(hours=1): "*"}.get(timetable.delta.exact)
        steady = (
            timetable.delta == Span(timetable.delta.exact) and not start.second + start.microsecond
        )
        return CronInterval(f"{start.minute} {hour} * * *") if steady and hour is not None else None
    return timetable if isinstance(timetable, CronInterval | CronTrigger) else None


def _ticks(clock: Timetable, earliest: datetime, latest: datetime) -> Iterator[Tick]:
    return ticks_between(Schedule(clock), earliest, latest)


def _dates(clock: Timetable, now: datetime) -> Iterator[datetime]:
    ticks = itertools.islice(_ticks(clock, now, now + _LOOK_AHEAD), _SAMPLES)
    return (tick.logical_date or tick.run_after for tick in ticks)


@functools.lru_cache(maxsize=1024)
def _ever_meet(own: Timetable, other: Timetable, delta: timedelta, now: datetime) -> bool:
    """Tried from both sides, as either clock may be by far the slower."""
    pairs = itertools.chain(
        ((other, moment - delta) for moment in _dates(own, now)),
        ((own, moment + delta) for moment in _dates(other, now)),
    )
    return any(next(_ticks(clock, moment, moment), None) for clock, moment in pairs)


def _delta_that_matches(own: Timetable, other: Timetable, now: datetime) -> timedelta | None:
    """To the other's latest run that is due by the time of each of ours, if that is constant."""
    deltas = set()
    for tick in itertools.islice(_ticks(own, now, now + _LOOK_AHEAD), 10):
        latest = _latest_due(other, tick.run_after)
        if latest is None or latest.logical_date is None or tick.logical_date is None:
            return None
        deltas.add(tick.logical_date - latest.logical_date)
    return deltas.pop() if len(deltas) == 1 else None


def _latest_due(clock: Timetable, moment: datetime) -> Tick | None:
    for look_back in (
        timedelta(hours=3),
        timedelta(days=3),
        timedelta(days=70),
        timedelta(days=800),
    ):
        due = [t for t in _ticks(clock, moment - look_back, moment) if t.run_after <= moment]
        if due:
            return due[-1]
    return None


def hopeless_sensors(project: Project, now: datetime) -> Iterator[Finding]:
    for dag in project.dags.values():
        for task in dag.tasks:
            link = task.link
            if not isinstance(link, SensorLink):
                continue
            target = project.dags.get(link.wait.dag_id)
            problem = target and (
                _absent(link, target) or _mismatch(project, dag, link, target, now)
            )
            if problem:
                yield _about_sensor(dag, task, *problem)


def _about_sensor(dag: DagDefinition, task: TaskDefinition, cause: str, fix: str) -> Finding:
    message = f"Sensor {dag.dag_id}.{task.task_id} can only time out: {cause}"
    return Finding(
        "sensor-never-matches", message, fix, dag.file, task.line or dag.line, dag.dag_id
    )


def _absent(link: SensorLink, target: DagDefinition) -> tuple[str, str] | None:
    known = {task.task_id for task in target.tasks}
    for task_id in sorted(set(link.wait.task_ids) - known):
        fix = did_you_mean(task_id, known, otherwise="Name one of its tasks.").strip()
        return f"DAG {target.dag_id} has no task {task_id!r}.", fix
    groups = {group.group_id for group in target.groups}
    if link.wait.group_id is not None and link.wait.group_id not in groups:
        fix = did_you_mean(link.wait.group_id, groups, otherwise="Name one of its groups.").strip()
        return f"DAG {target.dag_id} has no task group {link.wait.group_id!r}.", fix
    return None


def _mismatch(
    project: Project, dag: DagDefinition, link: SensorLink, target: DagDefinition, now: datetime
) -> tuple[str, str] | None:
    """A DAG that another triggers may be given any date."""
    if link.delta is None or project.triggered & {dag.dag_id, target.dag_id}:
        return None
    for each in () if dag is target else (dag, target):
        if each.schedule.condition is not None and each.schedule.timetable is None:
            return (
                f"DAG {each.dag_id} is started by assets, so its runs share no date with others.",
                f"Have {target.dag_id} declare an outlet, and wait for that asset instead.",
            )
    own, other = _cron_of(dag), _cron_of(target)
    if own is None or other is None:
        return None
    # Clocks in two zones can meet in summer alone. Both halves of the year are tried, so that
    # the answer does not depend on the day of the check.
    seasons = [datetime(now.year, month, 1, tzinfo=UTC) for month in (1, 7)]
    meetings = [_ever_meet(own, other, link.delta, season) for season in seasons]
    if all(meetings) or (any(meetings) and dag.schedule.zone == target.schedule.zone):
        return None
    sought = "its own logical date" + (f" minus {write_duration(link.delta)}" if link.delta else "")
    cause = (
        f"it runs on {describe_timetable(own)} and looks for {sought}, which no run of "
        f"{target.dag_id} ({describe_timetable(other)}) has"
        f"{' for half of the year, as their zones change clocks differently' * any(meetings)}."
    )
    deltas = {_delta_that_matches(own, other, season) for season in seasons}
    delta = deltas.pop() if len(deltas) == 1 else None
    if delta is None:
        return cause, "No one execution_delta fits every run. Use execution_date_fn, or an asset."
    return cause, f"Set execution_delta={_as_code(delta)}." if delta else "Remove execution_delta."


def _as_code(delta: timedelta) -> str:
    sign, length = ("-", -delta) if delta < timedelta() else ("", delta)
    hours, rest = divmod(length.seconds, 3600)
    parts = {"days": length.days, "hours": hours, "minutes": rest // 60, "seconds": rest % 60}
    return f"{sign}timedelta({', '.join(f'{k}={v}' for k, v in parts.items() if v)})"


def differing_data_dates(project: Project, now: datetime) -> Iterator[Finding]:
    for dag in project.dags.values():
        if dag.schedule.gathering.match != DATA_DATE:
            continue
        for one, other in itertools.combinations(_daters(project, dag), 2):
            if (days := _days_apart(one, other, now) or -_days_apart(other, one, now)) != 0:
                early, late = (one, other) if days > 0 else (other, one)
                offset = write_duration(late.schedule.data_date_offset - timedelta(days=abs(days)))
                yield Finding(
                    "data-dates-differ",
                    f"DAG {dag.dag_id} matches on data_date, but at the same time of night "
                    f"{early.dag_id} ({describe_timetable(early.schedule.timetable)}) dates its "
                    f"data {abs(days)} day{'s' * (abs(days) > 1)} earlier than {late.dag_id} "
                    f"({describe_timetable(late.schedule.timetable)}) does.",
                    f"If both load the same day, give {late.dag_id} "
                    f'data_date_offset = "{offset or "0d"}".',
                    dag.file,
                    dag.line,
                    dag.dag_id,
                )
                break


def _daters(project: Project, consumer: DagDefinition) -> list[DagDefinition]:
    """The clock DAGs that the consumer's data dates are passed down from."""
    seen, queue = {consumer.dag_id: consumer}, [consumer]
    while queue:
        for maker in (m for each in project.inputs(queue.pop()) for m in project.makers(each)):
            if maker.dag_id not in seen:
                seen[maker.dag_id] = maker
                queue.append(maker)
    return [dag for dag in seen.values() if dag.schedule.condition is None and _cron_of(dag)]


def _days_apart(one: DagDefinition, other: DagDefinition, now: datetime) -> int:
    """By how many days `other` is always ahead in its runs close to those of `one`; else 0."""
    own, theirs = _cron_of(one), _cron_of(other)
    if own is None or theirs is None:
        return 0
    gaps = set()
    for tick in itertools.islice(_ticks(own, now, now + _LOOK_AHEAD), 7):
        near = _latest_due(theirs, tick.run_after + _SAME_NIGHT)
        if near is None or abs(near.run_after - tick.run_after) > _SAME_NIGHT:
            return 0
        before = _latest_due(theirs, near.run_after - timedelta.resolution)
        if before is not None and near.run_after - before.run_after < timedelta(hours=23):
            return 0
        gaps.add((_day(other, near) - _day(one, tick)).days)
    return gaps.pop() if len(gaps) == 1 else 0


def _day(dag: DagDefinition, tick: Tick) -> date:
    return local_day(tick.logical_date or tick.run_after, dag.schedule)
