"""Which runs a DAG is due, or why it is due none."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from headwater.model.assets import Condition
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.events import Delivery, PendingInput
from headwater.model.reasons import Reason
from headwater.model.runs import Dag, DagStatus
from headwater.model.timetables import Continuous, CustomTimetable, Tick
from headwater.rules import listening
from headwater.rules.clocks import next_tick
from headwater.rules.conditions import Evaluation, evaluate, inputs_of, pointers_to
from headwater.rules.gathering import Batch, is_expired
from headwater.rules.option_values import write_duration


def standstill(dag: Dag) -> Reason | None:
    """What stops every new run of the DAG, however many are active."""
    if dag.status is DagStatus.REMOVED:
        return Reason("removed", f"no file defines it any more (it was in {dag.file})")
    if dag.status is DagStatus.BROKEN:
        return Reason("file_broken", f"its file {dag.file} does not load")
    if dag.paused:
        return Reason("paused", f"it is paused; `headwater dags unpause {dag.dag_id}` starts it")
    return None


def run_limit(definition: DagDefinition) -> int:
    continuous = isinstance(definition.schedule.timetable, Continuous)
    return 1 if continuous else definition.max_active_runs


def at_limit(definition: DagDefinition, active_runs: int) -> Reason | None:
    limit = run_limit(definition)
    if active_runs < limit:
        return None
    counted = "1 run is" if active_runs == 1 else f"{active_runs} runs are"
    return Reason("max_active_runs", f"{counted} active, and max_active_runs is {limit}")


def due_tick(schedule: Schedule, dag: Dag, now: datetime) -> Tick | None:
    """The tick to run now. With catch-up off, a later one that is also due takes its place."""
    stored = dag.next_tick
    if stored is None or stored.run_after > now:
        return None
    if isinstance(schedule.timetable, Continuous):
        return next_tick(schedule, dag.last_tick, now)
    punctual = now - stored.run_after < timedelta(seconds=1)
    if punctual or schedule.catchup_clock or isinstance(schedule.timetable, CustomTimetable):
        return stored
    later = next_tick(schedule, stored, now)
    return later if later is not None and later.run_after <= now else stored


def takes_one_each(schedule: Schedule) -> bool:
    """Whether any one event is a run, so that the oldest few can be judged without the rest."""
    return not (schedule.batch or schedule.gated) and is_met_by_any(schedule.condition)


def is_met_by_any(condition: Condition | None) -> bool:
    if condition is None:
        return False
    return all(evaluate(condition, [each]).met for each in inputs_of(condition))


def evaluate_inputs(condition: Condition, inputs: Iterable[PendingInput]) -> Evaluation:
    return evaluate(condition, {p for i in inputs for p in pointers_to(i.uri, i.name, i.aliases)})


def has_strays(schedule: Schedule, inputs: Iterable[PendingInput]) -> bool:
    """Whether something is pending that the schedule, changed since, no longer names."""
    named = set(inputs_of(schedule.condition))
    return any(named.isdisjoint(pointers_to(i.uri, i.name, i.aliases)) for i in inputs)


def screen(
    schedule: Schedule, pending: Iterable[Delivery], now: datetime
) -> Iterator[tuple[Delivery, str | None]]:
    """Each delivery, with the reason to drop it if it has gone stale or the schedule changed."""
    named = set(inputs_of(schedule.condition))
    options = schedule.gathering
    is_stray: dict[tuple[object, ...], bool] = {}
    for delivery in pending:
        event = delivery.event
        if (about := (event.asset.uri, event.asset.name, event.aliases)) not in is_stray:
            is_stray[about] = named.isdisjoint(pointers_to(*about))
        if is_stray[about]:
            yield delivery, listening.NO_LONGER_LISTENING
        elif is_expired(options, delivery.arrived, now):
            life = write_duration(options.expire_after or timedelta())
            yield delivery, f"it expired after waiting for {life}"
        else:
            yield delivery, listening.unfit(schedule, event)


def next_start(
    schedule: Schedule, tick: Tick | None, batch: Batch | None, last_tick: Tick | None = None
) -> tuple[Tick | None, Batch | None]:
    """What the next run is made of. Of a tick and a batch, the one that has waited longer."""
    if schedule.gated and batch and batch.key is not None and last_tick and not tick:
        # A tick lets through every value that is ready. One a tick could never catch up.
        ready_at = max(batch.deliveries[-1].arrived, batch.deadline or batch.since)
        return None, batch if ready_at <= last_tick.run_after else None
    if schedule.gated:
        return (tick, batch) if tick and batch else (None, None)
    if tick and batch and batch.since < tick.run_after:
        return None, batch
    return (tick, None) if tick else (None, batch)
