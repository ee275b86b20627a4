"""Pausing and unpausing DAGs, and what an unpause sets off."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.definitions import Schedule
from headwater.model.errors import InvalidError
from headwater.model.events import Delivery
from headwater.model.runs import Dag
from headwater.model.timetables import Continuous, CustomTimetable, Tick
from headwater.operations.lookup import known_dag, require_dag
from headwater.operations.replay import DroppedInPause, dropped_in_pause
from headwater.rules.catching_up import last_tick_before, tick_date, ticks_after
from headwater.rules.clocks import next_tick
from headwater.rules.gathering import batches_of, groups_of
from headwater.rules.run_creation import screen
from headwater.scheduler.stock import take_stock
from headwater.store import dags, deliveries, fates, runs
from headwater.store.database import Transaction
from headwater.store.listings import RunFilter, filter_runs
from headwater.store.nudges import Nudge, leave_nudge

MAX_COUNTED_TICKS = 10_000


class Unpausing(Record, frozen=True):
    dag: Dag
    """As it will be."""
    was_paused: bool
    clock_runs: int | None
    """Up to `MAX_COUNTED_TICKS`. None for a custom timetable, which only a runner can ask."""
    first_date: datetime | None
    event_runs: int
    queued_runs: int
    skipped_deliveries: tuple[int, ...]
    dropped: DroppedInPause | None = None


def pause_dag(tx: Transaction, dag_id: str) -> None:
    dags.update_dag(tx, replace(require_dag(tx, dag_id), paused=True))
    leave_nudge(tx, Nudge(dag_id))


def plan_unpause(tx: Transaction, dag_id: str, since: datetime | None, now: datetime) -> Unpausing:
    """With `since`, ticks and pending events from before it are passed over for good."""
    known = known_dag(tx, dag_id)
    dag, schedule = known.dag, known.definition.schedule
    if since is not None:
        dag = _moved_on(dag, schedule, since, now)
    pending = deliveries.pending_deliveries(tx, dag_id)
    kept = [each for each in pending if since is None or each.event.timestamp >= since]
    due = takewhile(lambda tick: tick.run_after <= now, _upcoming(dag, schedule, now))
    owed = [tick_date(tick) for tick in islice(due, MAX_COUNTED_TICKS)]
    taken = (
        {run.logical_date for run in filter_runs(tx, RunFilter(dag_id, earliest=owed[0]))}
        if owed
        else set()
    )
    if len(owed) < MAX_COUNTED_TICKS:
        owed = [date for date in owed if date not in taken]
    return Unpausing(
        dag=replace(dag, paused=False),
        was_paused=dag.paused,
        clock_runs=None if isinstance(schedule.timetable, CustomTimetable) else len(owed),
        first_date=owed[0] if owed else None,
        event_runs=_event_runs(tx, dag, schedule, kept, now),
        queued_runs=sum(runs.count_queued_runs(tx, dag_id).values()),
        skipped_deliveries=tuple(e.id for e in pending if since and e.event.timestamp < since),
        dropped=dropped_in_pause(tx, dag_id, since) if dag.paused else None,
    )


def _event_runs(
    tx: Transaction, dag: Dag, schedule: Schedule, kept: list[Delivery], now: datetime
) -> int:
    if not kept or schedule.gated:
        return 0
    usable = [each for each, reason in screen(schedule, kept, now) if reason is None]
    groups = groups_of(schedule, take_stock(tx, dag, schedule, usable), now)
    return sum(1 for _ in batches_of(schedule, groups, now))


def apply_unpause(tx: Transaction, plan: Unpausing, now: datetime) -> None:
    dags.update_dag(tx, plan.dag)
    if plan.was_paused:
        fates.note_unpause(tx, plan.dag.dag_id, now)
    reason = "it came before the date that the DAG was unpaused from"
    deliveries.drop_deliveries(tx, plan.skipped_deliveries, reason, now)
    leave_nudge(tx, Nudge(plan.dag.dag_id))


def upcoming_ticks(tx: Transaction, dag_id: str, count: int, now: datetime) -> list[Tick]:
    """Of a custom timetable, only the one that the scheduler has asked for."""
    known = known_dag(tx, dag_id)
    return list(islice(_upcoming(known.dag, known.definition.schedule, now), count))


def _upcoming(dag: Dag, schedule: Schedule, now: datetime) -> Iterator[Tick]:
    if isinstance(schedule.timetable, CustomTimetable):
        return iter([dag.next_tick] if dag.next_tick else [])
    return ticks_after(schedule, dag.last_tick, now)


def _moved_on(dag: Dag, schedule: Schedule, since: datetime, now: datetime) -> Dag:
    if isinstance(schedule.timetable, CustomTimetable | Continuous):
        raise InvalidError(
            f"The timetable of DAG {dag.dag_id!r} is custom or continuous, so it cannot be moved "
            "on to a date. Set its start_date, or catchup=False."
        )
    last = last_tick_before(schedule, dag.last_tick, since, now)
    return replace(dag, last_tick=last, next_tick=next_tick(schedule, last, now))
