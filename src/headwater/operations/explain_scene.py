"""The store as one explanation sees it. Each thing is read once, and only if it is asked for."""

import sys
from collections.abc import Sequence
from datetime import date, datetime
from functools import cached_property

from msgspec.structs import replace

from headwater.model.assets import AssetPointer, ByAlias, ByName
from headwater.model.base import Record, utc
from headwater.model.events import StoredAsset
from headwater.model.explanations import Cause
from headwater.model.queries import GetRuns, KnownDag
from headwater.model.reasons import Reason
from headwater.model.remote import Assignment, BrokerState, Worker
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import HOLDING_A_SLOT, RunState, TaskState
from headwater.model.timetables import CustomTimetable
from headwater.operations.clear import Shapes
from headwater.operations.lookup import known_dag
from headwater.rules import run_creation
from headwater.rules.admission import Slots
from headwater.rules.clocks import next_tick
from headwater.rules.gathering import Stock, is_keyed
from headwater.rules.progress import advance
from headwater.scheduler.advancing import previous_instances
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.stock import take_stock
from headwater.store import (
    assets,
    assignments,
    deliveries,
    fates,
    leases,
    pools,
    runs,
    tasks,
    workers,
)
from headwater.store.database import Transaction

DELIVERIES_READ = 2000
_QUEUED_RUNS_READ = 100
_LEAST_TELLING = (
    TaskState.UPSTREAM_FAILED,
    TaskState.SUCCESS,
    TaskState.SKIPPED,
    TaskState.REMOVED,
)

Sought = date | str | None
"""The data date, or the matched value or partition key, that a wait is about."""


class WhyIdle(Record, frozen=True):
    """Why does the DAG start no run?"""

    dag_id: str
    sought: Sought = None


class WhyRun(Record, frozen=True):
    dag_id: str
    dag_run_id: int


class WhyTask(Record, frozen=True):
    dag_id: str
    dag_run_id: int
    instance_id: int


class WhyAbsent(Record, frozen=True):
    """Why has this input not come?"""

    pointer: AssetPointer
    dag_id: str | None
    """The consumer."""
    sought: Sought = None


class WhyUnmade(Record, frozen=True):
    """Why has the task not done its work? That is to make `pointer`, or else to trigger a DAG."""

    dag_id: str
    task_id: str
    pointer: AssetPointer | None
    sought: Sought = None


Question = WhyIdle | WhyRun | WhyTask | WhyAbsent | WhyUnmade


class Because(Record, frozen=True):
    """A cause, and the questions that it raises."""

    cause: Cause
    further: Sequence["Answer"] = ()


Answer = Because | Question


def when(moment: datetime | None) -> str:
    return "an unknown time" if moment is None else f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def value_of(sought: Sought) -> str | None:
    return None if sought is None else str(sought)


def for_value(sought: Sought) -> str:
    """Words to append, with their leading space."""
    if sought is None:
        return ""
    return f" for data date {sought}" if isinstance(sought, date) else f" for {sought!r}"


def telling_instance(active: ActiveRun, task_id: str) -> TaskInstance | None:
    """Of a mapped or looping task, the instance that says most of why it is not done."""

    def dullness(instance: TaskInstance) -> int:
        if instance.state in _LEAST_TELLING:
            return 2 + _LEAST_TELLING.index(instance.state)
        return instance.state is not TaskState.FAILED

    own = (each for each in active.instances.values() if each.task_id == task_id)
    return min(own, key=lambda each: (dullness(each), -each.iteration), default=None)


def _wound(known: KnownDag, now: datetime) -> KnownDag:
    """With its next tick, if no scheduler has yet worked that out."""
    dag, schedule = known.dag, known.definition.schedule
    if dag.next_tick or dag.clock_error or isinstance(schedule.timetable, CustomTimetable):
        return known
    try:
        wound = replace(dag, next_tick=next_tick(schedule, dag.last_tick, now))
    except (ValueError, OverflowError) as error:
        wound = replace(dag, clock_error=str(error))
    return KnownDag(wound, known.definition)


class Scene:
    def __init__(
        self, tx: Transaction, now: datetime, home: str | None, effort: int | None = None
    ) -> None:
        """`effort` is how many questions may be answered, for a caller who cannot wait."""
        self.questions_left = sys.maxsize if effort is None else effort
        self.answers: dict[Question, list[Answer]] = {}
        self.tx, self.now, self.home = tx, utc(now), home
        self.shapes = Shapes(tx)
        lease = leases.current_lease(tx)
        self.scheduler = lease if lease is not None and lease.is_live(now) else None
        self._dags: dict[str, KnownDag] = {}
        self._unfinished: dict[str, list[Run]] = {}
        self._stocks: dict[str, Stock] = {}
        self._runs: dict[int, ActiveRun] = {}
        self._holds: dict[int, dict[int, Reason]] = {}

    def dag(self, dag_id: str) -> KnownDag:
        if dag_id not in self._dags:
            self._dags[dag_id] = _wound(known_dag(self.tx, dag_id), self.now)
        return self._dags[dag_id]

    def unfinished_runs(self, dag_id: str) -> list[Run]:
        """The running ones, then the first queued ones, each by date."""
        if dag_id not in self._unfinished:
            running = GetRuns(dag_id, states=(RunState.RUNNING,), ascending=True)
            queued = GetRuns(
                dag_id, states=(RunState.QUEUED,), ascending=True, limit=_QUEUED_RUNS_READ
            )
            self._unfinished[dag_id] = [
                run for wanted in (running, queued) for run in runs.search_runs(self.tx, wanted)
            ]
        return self._unfinished[dag_id]

    def running(self, dag_id: str, backfill_id: int | None = None) -> list[Run]:
        """Those that count against one limit: the DAG's own, or a backfill's."""
        unfinished = self.unfinished_runs(dag_id)
        return [
            r for r in unfinished if (r.state, r.backfill_id) == (RunState.RUNNING, backfill_id)
        ]

    def latest_run(self, dag_id: str) -> Run | None:
        return next(iter(runs.search_runs(self.tx, GetRuns(dag_id, limit=1))), None)

    def run(self, dag_run_id: int) -> ActiveRun:
        """With its structure and its task instances, whether or not it is running."""
        if dag_run_id not in self._runs:
            run = runs.get_run(self.tx, dag_run_id)
            assert run is not None
            instances = {each.id: each for each in tasks.list_instances(self.tx, run.id)}
            self._runs[run.id] = ActiveRun(run, self.shapes.of(run), instances)
        return self._runs[dag_run_id]

    def holds(self, active: ActiveRun) -> dict[int, Reason]:
        """By instance id, what the rules of progress say that each waits for."""
        if active.run.id not in self._holds:
            previous = previous_instances(self.tx, active)
            instances = active.instances.values()
            progress = advance(active.shape, active.run, instances, previous, self.now)
            self._holds[active.run.id] = progress.waiting
        return self._holds[active.run.id]

    def stock(self, dag_id: str) -> Stock:
        """Without the deliveries that the scheduler would drop at its next look."""
        if dag_id not in self._stocks:
            known = self.dag(dag_id)
            schedule = known.definition.schedule
            pending = deliveries.pending_deliveries(self.tx, dag_id, DELIVERIES_READ + 1)
            if len(pending) > DELIVERIES_READ:
                keyed = is_keyed(schedule)
                pending = fates.telling_deliveries(self.tx, dag_id, keyed, DELIVERIES_READ)
            screened = run_creation.screen(schedule, pending, self.now)
            kept = [delivery for delivery, reason in screened if reason is None]
            self._stocks[dag_id] = take_stock(self.tx, known.dag, schedule, kept)
        return self._stocks[dag_id]

    def asset(self, pointer: AssetPointer) -> StoredAsset | None:
        found = [] if isinstance(pointer, ByAlias) else assets.find_assets(self.tx, pointer)
        return found[0] if found else None

    def uri(self, pointer: AssetPointer) -> str:
        asset = self.asset(pointer) if isinstance(pointer, ByName) else None
        return asset.uri if asset else pointer.value

    @cached_property
    def made_assets(self) -> set[str]:
        return {link.pointer.value for link in assets.list_links(self.tx) if link.role == "outlet"}

    @cached_property
    def occupants(self) -> list[tuple[ActiveRun, TaskInstance]]:
        """The instances, of every DAG, that may take up a slot."""
        everywhere = (self.run(run.id) for run in runs.runs_in_state(self.tx, RunState.RUNNING))
        return [
            (active, instance)
            for active in everywhere
            for instance in active.instances.values()
            if instance.state in HOLDING_A_SLOT or instance.state is TaskState.DEFERRED
        ]

    @cached_property
    def broker(self) -> BrokerState | None:
        return workers.get_broker(self.tx)

    @cached_property
    def workers(self) -> list[Worker]:
        return workers.list_workers(self.tx)

    @cached_property
    def assignments(self) -> dict[int, Assignment]:
        return {each.instance_id: each for each in assignments.list_assignments(self.tx)}

    @cached_property
    def slots(self) -> Slots:
        parallelism = self.scheduler.parallelism if self.scheduler else sys.maxsize
        slots = Slots(parallelism, {pool.name: pool for pool in pools.list_pools(self.tx)})
        for active, instance in self.occupants:
            if instance.state is TaskState.DEFERRED:
                slots.take_deferred(active.shape.tasks[instance.task_id])
            else:
                slots.take(active.run, active.shape.tasks[instance.task_id])
        return slots
