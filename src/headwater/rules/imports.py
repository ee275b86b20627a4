"""What an Airflow's runs, clocks and pauses become here, so that nothing runs on both sides."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime

from msgspec.structs import replace

from headwater.model.assets import ByUri
from headwater.model.definitions import Schedule
from headwater.model.errors import InvalidError
from headwater.model.events import Event, NewEvent
from headwater.model.imports import Handover, RunName, TheirEvent, TheirRun
from headwater.model.options import AssetPolicy
from headwater.model.peers import Crossing
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, RunState, RunType, TaskState
from headwater.model.timetables import Tick
from headwater.rules.crossings import read_origin, trail_in
from headwater.rules.data_dates import data_dates_of
from headwater.rules.event_details import with_details_from_extra
from headwater.rules.policies import NO_POLICY

# A copy is known by its reason, which any clear or mark here replaces.
COPIED = "it ran on Airflow"
UNFINISHED = "it had not finished on Airflow when it was imported"


def first_recorded(event: Event) -> datetime:
    """A watcher gives an event the time of its arrival here."""
    trail = trail_in(event.extra)
    origin = read_origin(trail.origin) if trail else None
    return origin[1] if origin else event.timestamp


def is_unfinished(run: Run) -> bool:
    return run.state in (RunState.QUEUED, RunState.RUNNING)


def is_untouched_copy(run: Run) -> bool:
    return run.reason in (COPIED, UNFINISHED) and not is_unfinished(run)


def run_copy(run: Run) -> Run:
    """An unfinished run is Airflow's to finish. As a failed one, nothing here starts it again."""
    if is_unfinished(run):
        ended = run.start_date or run.queued_at
        return replace(run, state=RunState.FAILED, end_date=ended, reason=UNFINISHED)
    return replace(run, reason=COPIED)


def instance_copy(instance: TaskInstance) -> TaskInstance:
    if instance.state in FINISHED:
        return instance
    return replace(instance, state=TaskState.FAILED, reason=UNFINISHED)


def with_gates_decided(instances: Sequence[TaskInstance], gates: set[str]) -> list[TaskInstance]:
    """Airflow does not list what a loop's gate chose, but a later iteration shows it."""
    followed = {(each.task_id, each.iteration - 1) for each in instances if each.task_id in gates}
    return [replace(i, loops_again=(i.task_id, i.iteration) in followed) for i in instances]


def resumed_tick(last: Tick | None, runs: Iterable[Run], now: datetime) -> Tick | None:
    """The clock never goes back. As on Airflow, a backfill moves it and a manual run does not."""
    ticks = [last] if last else []
    for run in runs:
        due = run.interval.end if run.interval else run.run_after
        if run.run_type is RunType.SCHEDULED or (run.run_type is RunType.BACKFILL and due <= now):
            dates = run.logical_date, run.interval, run.partition_key, run.partition_date
            ticks.append(Tick(min(due, run.run_after), *dates))
    return max(ticks, key=lambda t: t.interval.end if t.interval else t.run_after, default=None)


def handover(in_service: bool, paused_there: bool, is_scheduling: bool) -> Handover:
    if in_service:
        return Handover.KEPT
    if paused_there:
        return Handover.PAUSED
    return Handover.HELD if is_scheduling else Handover.UNPAUSED


class DataDates:
    """Airflow has none, so these are the ones that its runs and events would have had here."""

    def __init__(
        self,
        sources: Mapping[RunName, TheirRun],
        schedules: Mapping[str, Schedule],
        policies: Mapping[str, AssetPolicy],
    ) -> None:
        self._sources, self._schedules, self._policies = sources, schedules, policies
        self._known: dict[RunName, tuple[date, ...]] = {}

    def stated(self, crossing: Crossing) -> Crossing:
        """With what its asset takes from its extra. It has happened, so it cannot be refused."""
        new = NewEvent(
            ByUri(crossing.uri),
            extra=crossing.extra,
            data_date=crossing.data_date,
            version=crossing.version,
        )
        with suppress(InvalidError):
            policy = self._policies.get(crossing.uri, NO_POLICY)
            new = with_details_from_extra(new, policy.from_extra)
        return replace(crossing, data_date=new.data_date, version=new.version)

    def of_event(self, event: TheirEvent) -> date | None:
        source = self._sources.get(event.source) if event.source else None
        days = self.of_run(source) if source else ()
        return self.stated(event.crossing).data_date or (days[0] if len(days) == 1 else None)

    def of_run(self, theirs: TheirRun) -> tuple[date, ...]:
        run = theirs.run
        if (name := (run.dag_id, run.run_id)) not in self._known:
            self._known[name] = ()
            inherited = tuple(sorted(set(filter(None, map(self.of_event, theirs.events)))))
            schedule = self._schedules.get(run.dag_id, Schedule())
            self._known[name] = data_dates_of(replace(run, data_dates=inherited), schedule)
        return self._known[name]
