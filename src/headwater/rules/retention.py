"""Which of a DAG's old runs are still needed, by its own future or by other DAGs' sensors."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from headwater.model.definitions import DagDefinition, DeadlineAnchor, SensorLink
from headwater.model.runs import Dag
from headwater.model.states import RunState, RunType
from headwater.model.timetables import Once
from headwater.rules.catching_up import tick_date

_EVER = datetime.min.replace(tzinfo=UTC)
_BY_HAND = (RunType.MANUAL, RunType.OPERATOR_TRIGGERED)
_BY_EVENTS = (RunType.ASSET_TRIGGERED, RunType.DATASET_TRIGGERED)


class RunMark(NamedTuple):
    """As little of a run as retention needs."""

    id: int
    run_id: str
    run_type: str
    state: str
    version_id: int
    backfill_id: int | None
    order_date: datetime
    logical_date: datetime | None
    match_value: str | None
    is_old: bool
    """It ended before the horizon."""

    @property
    def is_unfinished(self) -> bool:
        return self.state in (RunState.QUEUED, RunState.RUNNING)


class Sought(NamedTuple):
    """The runs of a DAG whose logical dates are in this range, with its ends."""

    dag_id: str
    earliest: datetime
    latest: datetime | None


def _kinds(run: RunMark) -> Iterator[str]:
    """The series of runs in which something asks for the one before."""
    yield "any"
    if run.run_type not in _BY_HAND:
        yield "not by hand"
    if run.run_type in _BY_EVENTS:
        yield "by events"
    if run.run_type == RunType.SCHEDULED:
        yield "by the clock"
    if run.state == RunState.SUCCESS:
        yield "success"


def counted_from(runs: Sequence[RunMark], looks_back: bool) -> Iterator[int]:
    """Those that `depends_on_past` and the `prev_*` templates go by. `runs` are in order of date.

    They are the newest of each kind, and the ones before any run that may yet ask.
    """
    newest: dict[str, int] = {}
    for run in runs:
        if run.is_unfinished or (looks_back and not run.is_old):
            yield from newest.values()
        newest.update(dict.fromkeys(_kinds(run), run.id))
    yield from newest.values()


def averaged_over(definition: DagDefinition, runs: Sequence[RunMark]) -> Iterator[int]:
    """Those that a deadline's average and the count of consecutive failures are taken from."""
    finished = [run for run in reversed(runs) if not run.is_unfinished]
    yield from (run.id for run in finished[: definition.max_consecutive_failed_runs or 0])
    for deadline in definition.deadlines:
        if deadline.anchor is DeadlineAnchor.AVERAGE_RUNTIME:
            yield from [r.id for r in finished if r.state == RunState.SUCCESS][: deadline.max_runs]


def ahead_of_the_clock(
    dag: Dag, definition: DagDefinition, runs: Sequence[RunMark]
) -> Iterator[int]:
    """The clock passes over a date that has a run, so without these it would run them again."""
    if (passed := _clock_position(dag, definition)) is not None:
        end = definition.schedule.end_date
        for run in runs:
            if run.logical_date and passed < run.logical_date <= (end or run.logical_date):
                yield run.id


def _clock_position(dag: Dag, definition: DagDefinition) -> datetime | None:
    """Every run that the clock has yet to make is dated after this. None if it will make none."""
    timetable = definition.schedule.timetable
    if timetable is None or (isinstance(timetable, Once) and dag.last_tick):
        return None
    return tick_date(dag.last_tick) if dag.last_tick else _EVER


def corrections(runs: Sequence[RunMark]) -> dict[int, int]:
    """For each run that was corrected, the last of its matched value, which has the true inputs.

    Without that one, the next correction would go back to the inputs of the run that is left.
    """
    matched = sorted((run.id, run.match_value) for run in runs if run.match_value is not None)
    last = {value: run_id for run_id, value in matched}
    return {run_id: last[value] for run_id, value in matched if last[value] != run_id}


def sought_by_run(
    order_date: datetime, is_unfinished: bool, links: Sequence[SensorLink], span: timedelta
) -> Iterator[Sought]:
    """A function's dates are unknown. They are taken to be within `span` of its run's."""
    for link in links:
        if link.delta is not None:
            date = _earlier(order_date, link.delta)
            yield Sought(link.wait.dag_id, date, date)
        elif is_unfinished:
            yield Sought(link.wait.dag_id, _earlier(order_date, span), None)


def sought_by_clock(dag: Dag, definition: DagDefinition, span: timedelta) -> Iterator[Sought]:
    """By the runs that are still to come. A paused clock that will not catch up holds none."""
    passed = _clock_position(dag, definition)
    if passed is None or (dag.paused and not definition.schedule.catchup_clock):
        return
    passed = tick_date(dag.next_tick) if dag.next_tick else passed
    end = definition.schedule.end_date
    if end is None or passed <= end:
        for link in sensor_links(definition):
            back = span if link.delta is None else link.delta
            yield Sought(link.wait.dag_id, _earlier(passed, back), None)


def sensor_links(definition: DagDefinition) -> list[SensorLink]:
    return [task.link for task in definition.tasks if isinstance(task.link, SensorLink)]


def _earlier(moment: datetime, length: timedelta) -> datetime:
    try:
        return moment - length
    except OverflowError:
        return _EVER
