"""The scheduler's copy of the live part of the store.

It is written together with the store, and read again where a nudge says that someone else wrote.
When a transaction fails the whole board is thrown away, so nothing in it needs undoing.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from headwater.model.assets import AssetPointer
from headwater.model.events import Event
from headwater.model.freshness import Freshness, FreshnessChange
from headwater.model.notices import ProcessId
from headwater.model.options import AssetPolicy
from headwater.model.runs import Dag, Pool, Run, TaskInstance
from headwater.model.states import FINISHED, TaskState
from headwater.model.waits import DagWait, Wait
from headwater.rules.gathering import Group
from headwater.rules.hold_ups import Flow
from headwater.rules.ripples import Ripples
from headwater.rules.shapes import Shape
from headwater.scheduler.outposts import Outposts
from headwater.scheduler.ready import ReadyTasks
from headwater.scheduler.timers import Timers
from headwater.store.callbacks import Callback


@dataclass(slots=True)
class ActiveRun:
    run: Run
    shape: Shape
    instances: dict[int, TaskInstance]
    waits: dict[int, Wait] = field(default_factory=dict)
    """Of its deferred instances, by id."""
    hand_off_from: datetime | None = None
    """The newest event that started it, until its first task starts."""
    events: tuple[Event, ...] = ()
    """Its events as they were read at `events_read_at`, to spare the next tasks the query."""
    events_read_at: datetime | None = None
    ripples: Ripples | None = None
    """Without them, only settling the whole run can move it."""
    alarms: Timers[int] = field(default_factory=Timers)
    """Of its sleeping instances, by id."""

    def put(self, instances: Sequence[TaskInstance]) -> None:
        for instance in instances:
            self.instances[instance.id] = instance
        if self.ripples is not None:
            self.ripples.note(instances)

    @property
    def waits_for_the_past(self) -> bool:
        """Once it is settled, nothing else keeps a run going that has no task under way."""
        return self.shape.looks_back and all(
            each.state is TaskState.NONE or each.state in FINISHED
            for each in self.instances.values()
        )


@dataclass(slots=True)
class Board:
    dags: dict[str, Dag] = field(default_factory=dict)
    dags_by_file: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    shapes: dict[str, Shape] = field(default_factory=dict)
    """Of each DAG's latest version."""
    listeners: dict[AssetPointer, set[str]] = field(default_factory=lambda: defaultdict(set))
    shelves: dict[str, list[Group]] = field(default_factory=dict)
    """Of each DAG that has keys or debounces, the groups that were waiting at the last look."""
    sated: dict[str, set[tuple[AssetPointer, ...]]] = field(default_factory=dict)
    """Of each waiting DAG, the inputs of which one more event cannot bring its run any nearer."""
    with_watchers: set[str] = field(default_factory=set)
    pools: dict[str, Pool] = field(default_factory=dict)

    policies: dict[str, AssetPolicy] = field(default_factory=dict)
    """By URI, of the assets that have one."""
    reads_extras: bool = False
    has_check_functions: bool = False
    freshness: dict[str, Freshness] = field(default_factory=dict)
    flow: Flow | None = None
    """Made when an asset is late or back, and kept until a file loads or an alias is used."""

    runs: dict[int, ActiveRun] = field(default_factory=dict)
    """Those that are running."""
    runs_by_dag: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    may_have_queued: set[str] = field(default_factory=set)
    with_room: set[str] = field(default_factory=set)
    """The DAGs that had room for more runs than they wanted, so that the end of one is no news."""
    ready: ReadyTasks = field(default_factory=ReadyTasks)

    awaited: dict[tuple[str, datetime | str], dict[DagWait, set[tuple[int, int]]]] = field(
        default_factory=dict
    )
    """By the DAG and the date or run id sought: each wait's (run, instance) ids."""
    gated: dict[int, set[str]] = field(default_factory=dict)
    """By the id of a run, the DAGs with a queued run that waits for it to succeed."""
    callbacks: dict[int, Callback] = field(default_factory=dict)
    outposts: Outposts = field(default_factory=Outposts)
    noted_processes: set[ProcessId] = field(default_factory=set)
    """Known to have a row, which one that tasks share needs only once."""

    quiet_until: dict[tuple[str, type], datetime] = field(default_factory=dict)
    """When a DAG may next be asked a kind of question that went unanswered."""
    waiting_to_ask: dict[str, None] = field(default_factory=dict)

    question_timers: Timers[str] = field(default_factory=Timers)
    dag_timers: Timers[str] = field(default_factory=Timers)
    run_timers: Timers[int] = field(default_factory=Timers)
    callback_timers: Timers[int] = field(default_factory=Timers)
    freshness_timers: Timers[str] = field(default_factory=Timers)
    outbox_alarm: datetime | None = None
    triggers_alarm: datetime | None = None

    # What has yet to be looked at. Dictionaries stand in for sets, to keep the order.
    dirty_dags: dict[str, None] = field(default_factory=dict)
    dirty_runs: dict[int, None] = field(default_factory=dict)
    stirred_runs: dict[int, dict[int, None]] = field(default_factory=dict)
    """With the ids of instances that ended or woke. In a run that is dirty, more has happened."""
    changed_runs: dict[int, Run] = field(default_factory=dict)
    due_callbacks: dict[int, None] = field(default_factory=dict)
    unjudged: dict[DagWait, None] = field(default_factory=dict)
    heard_events: list[Event] = field(default_factory=list)
    """On assets with a freshness."""
    overdue_assets: dict[str, None] = field(default_factory=dict)
    freshness_changes: list[FreshnessChange] = field(default_factory=list)
    triggers_changed: bool = True

    @property
    def is_dirty(self) -> bool:
        runs = self.dirty_runs or self.stirred_runs or self.changed_runs
        return bool(runs or self.dirty_dags or self.unjudged)

    def is_settled(self, dag_run_id: int) -> bool:
        return dag_run_id not in self.dirty_runs and dag_run_id not in self.stirred_runs

    def stir(self, dag_run_id: int, *instance_ids: int) -> None:
        self.stirred_runs.setdefault(dag_run_id, {}).update(dict.fromkeys(instance_ids))

    def next_alarm(self) -> datetime | None:
        timers = (self.question_timers, self.dag_timers, self.run_timers, self.callback_timers)
        alarms = (
            self.outbox_alarm,
            self.triggers_alarm,
            *(t.earliest() for t in (*timers, self.freshness_timers)),
        )
        return min(filter(None, (*alarms, self.outposts.next_round)), default=None)

    def ring_alarms(self, now: datetime) -> None:
        self.dirty_dags.update(dict.fromkeys(self.dag_timers.take_due(now)))
        self.dirty_dags.update(dict.fromkeys(self.question_timers.take_due(now)))
        for dag_run_id in self.run_timers.take_due(now):
            self.stir(dag_run_id)
        self.due_callbacks.update(dict.fromkeys(self.callback_timers.take_due(now)))

    def touch_dag(self, dag_id: str) -> None:
        """The DAG and its running runs need another look."""
        self.dirty_dags[dag_id] = None
        self.dirty_runs.update(dict.fromkeys(self.runs_by_dag.get(dag_id, ())))

    def add_run(self, active: ActiveRun) -> None:
        self.runs[active.run.id] = active
        self.runs_by_dag[active.run.dag_id].add(active.run.id)
        self.dirty_runs[active.run.id] = None

    def drop_run(self, run: Run) -> None:
        self.runs.pop(run.id, None)
        self.runs_by_dag[run.dag_id].discard(run.id)
        self.ready.drop(run)
        self.run_timers.set(run.id, None)
        if run.dag_id not in self.with_room or run.dag_id in self.may_have_queued:
            self.dirty_dags[run.dag_id] = None

    def owe(self, callback: Callback) -> None:
        self.callbacks[callback.id] = callback
        self.callback_timers.set(callback.id, callback.due_at)
