"""Re-running what lies downstream of runs that are cleared or backfilled, in order."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from msgspec.structs import replace

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.base import Record
from headwater.model.errors import ConflictError, InvalidError
from headwater.model.runs import DagStatus, Run
from headwater.model.states import RunState
from headwater.operations.changes import RunChange, apply_changes, requeued
from headwater.operations.clear import Shapes, plan_whole_run
from headwater.rules.conditions import pointers_to
from headwater.rules.data_dates import data_dates_of
from headwater.rules.gathering import pointers_of
from headwater.store import assets, dags, gates, kinship, runs
from headwater.store.database import Transaction
from headwater.store.listeners import listeners_of
from headwater.store.nudges import Nudge, leave_nudge

MAX_CASCADE_RUNS = 20_000

RunName = tuple[str, str]
"""A DAG id and a run id. A backfill's new runs have no other id while they are planned."""


class Gate(Record, frozen=True):
    dag_id: str
    run_id: str
    assets: tuple[str, ...]
    """What the awaited run makes that the waiting one reads."""


class Rerun(Record, frozen=True):
    run: Run
    after: tuple[Gate, ...]


class Cascade(Record, frozen=True):
    reruns: tuple[Rerun, ...] = ()
    """Each comes after all that it waits for."""
    woken: tuple[str, ...] = ()
    """Consumers that have no run to repeat for some event, and so hear of it as usual."""


def plan_cascade(tx: Transaction, changes: Sequence[RunChange]) -> Cascade:
    """For a clear: the runs that consumed the cleared tasks' events, and so on down."""
    planner = _Planner(tx, by_date=False)
    for change in changes:
        planner.follow(change.before, {(old.task_id, old.map_index) for old, _ in change.moves})
    return planner.finish()


def plan_backfill_cascade(tx: Transaction, filled: Iterable[Run]) -> Cascade:
    """As for a clear. A consumer that took no event of a run repeats those of its data date."""
    planner = _Planner(tx, by_date=True)
    for run in filled:
        planner.follow(run, None)
    return planner.finish()


def apply_cascade(tx: Transaction, cascade: Cascade, now: datetime, quiet: bool = False) -> None:
    """In the transaction that planned it, after the clear or the backfill itself."""
    for rerun in cascade.reruns:
        change = plan_whole_run(tx, _stored(tx, _name(rerun.run)), now)
        # Only a queued run is held by a gate, so one that is running is stopped.
        running = change.before.state is RunState.RUNNING
        queued = requeued(change.before, now) if running else change.after
        apply_changes(tx, [replace(change, after=replace(queued, quiet=quiet))])
        for gate in rerun.after:
            awaited = _stored(tx, (gate.dag_id, gate.run_id))
            if not gates.may_be_awaited(awaited):
                runs.move_run(tx, awaited, replace(awaited, clear_number=1))
                leave_nudge(tx, Nudge(awaited.dag_id, awaited.id))
            gates.gate_run(tx, queued.id, awaited.id, gate.assets)


def release_run(tx: Transaction, run: Run) -> list[Run]:
    """Let a run of a cascade start now. Gives the runs that it no longer waits for."""
    awaited = gates.awaited_runs(tx, run.id) if run.state is RunState.QUEUED else []
    if not awaited:
        raise ConflictError(
            f"Run {run.run_id!r} of {run.dag_id!r} is {run.state}, and no cascade holds it. "
            f"`headwater why {run.dag_id}` says what does."
        )
    gates.lift_gates(tx, run.id)
    leave_nudge(tx, Nudge(run.dag_id, run.id))
    return awaited


def _name(run: Run) -> RunName:
    return run.dag_id, run.run_id


def _stored(tx: Transaction, name: RunName) -> Run:
    run = runs.find_run(tx, *name)
    if run is None:
        raise ConflictError(f"DAG {name[0]!r} has no run {name[1]!r} for the cascade to follow.")
    return run


class _Planner:
    def __init__(self, tx: Transaction, by_date: bool) -> None:
        self._tx, self._by_date = tx, by_date
        self._shapes = Shapes(tx)
        self._followers: dict[RunName, Run] = {}
        self._gates: dict[RunName, dict[RunName, set[str]]] = {}
        self._unfollowed: deque[Run] = deque()
        self._woken: set[str] = set()
        self._listeners: dict[frozenset[AssetPointer], list[str]] = {}
        self._present = {d.dag_id for d in dags.list_dags(tx) if d.status is not DagStatus.REMOVED}

    def follow(self, run: Run, cleared: Collection[tuple[str, int]] | None) -> None:
        """`cleared` holds task ids with map indexes; None is the whole run."""
        served: dict[str, set[str]] = {}
        for taker, names in self._takers(run, cleared):
            served.setdefault(taker.dag_id, set()).update(names)
            self._add(taker, run, names)
        dates = data_dates_of(run, self._shapes.of(run).definition.schedule)
        for pointers in self._outlets(run, cleared):
            names = {each.value for each in pointers}
            for dag_id in self._listening(pointers):
                if not names.isdisjoint(served.get(dag_id, ())):
                    continue
                same_day = [
                    other
                    for day in (dates if self._by_date else ())
                    for other in kinship.runs_for(self._tx, dag_id, day)
                    if _name(other) != _name(run)
                ]
                for other in _last_of_each_value(same_day):
                    self._add(other, run, names)
                if not same_day:
                    self._woken.add(dag_id)

    def finish(self) -> Cascade:
        while self._unfollowed:
            self.follow(self._unfollowed.popleft(), None)
        self._keep_the_past_first()
        reruns = [
            Rerun(
                self._followers[name],
                tuple(Gate(*one, tuple(sorted(uris))) for one, uris in self._gates[name].items()),
            )
            for name in self._in_order()
            if self._gates.get(name)
        ]
        return Cascade(tuple(reruns), tuple(sorted(self._woken)))

    def _keep_the_past_first(self) -> None:
        """A later run would otherwise start, and take a place, only to wait for the earlier."""
        looking_back = (run for run in self._followers.values() if self._shapes.of(run).looks_back)
        by_date = sorted(looking_back, key=lambda run: (run.dag_id, run.order_date, run.id))
        for earlier, later in pairwise(by_date):
            if earlier.dag_id == later.dag_id:
                self._add(later, earlier, set())

    def _in_order(self) -> list[RunName]:
        try:
            return list(TopologicalSorter(self._gates).static_order())
        except CycleError as error:
            ring = " -> ".join(dag_id for dag_id, _ in error.args[1])
            raise InvalidError(
                f"These DAGs' runs would each wait for the one before: {ring}. "
                "Re-run them one DAG at a time, with --quiet and without --cascade."
            ) from None

    def _add(self, follower: Run, awaited: Run, names: set[str]) -> None:
        if _name(follower) not in self._followers:
            self._followers[_name(follower)] = follower
            self._unfollowed.append(follower)
        if len(self._followers) > MAX_CASCADE_RUNS:
            raise InvalidError(
                f"The cascade takes in more than {MAX_CASCADE_RUNS:,} runs. Choose fewer."
            )
        self._gates.setdefault(_name(follower), {}).setdefault(_name(awaited), set()).update(names)

    def _takers(
        self, run: Run, cleared: Collection[tuple[str, int]] | None
    ) -> Iterator[tuple[Run, set[str]]]:
        """Each run to repeat, with the ways to name the asset that it took."""
        took: dict[tuple[AssetPointer, ...], list[Run]] = {}
        for event in kinship.emitted_events(self._tx, run.id):
            if cleared is None or (event.source_task_id, event.source_map_index) in cleared:
                found = kinship.runs_that_took(self._tx, event.id)
                took.setdefault(pointers_of(event), []).extend(found)
        for pointers, takers in took.items():
            present = (taker for taker in takers if taker.dag_id in self._present)
            names = {pointer.value for pointer in pointers}
            yield from ((taker, names) for taker in _last_of_each_value(present))

    def _outlets(
        self, run: Run, cleared: Collection[tuple[str, int]] | None
    ) -> Iterator[frozenset[AssetPointer]]:
        """For each outlet, every way in which a consumer can name it."""
        tasks = self._shapes.of(run).tasks
        chosen = tasks.keys() if cleared is None else tasks.keys() & {name for name, _ in cleared}
        for outlet in {outlet for task_id in chosen for outlet in tasks[task_id].outlets}:
            known = [] if isinstance(outlet, ByAlias) else assets.find_assets(self._tx, outlet)
            yield frozenset([outlet, *(p for a in known for p in pointers_to(a.uri, a.name))])

    def _listening(self, pointers: frozenset[AssetPointer]) -> list[str]:
        if pointers not in self._listeners:
            found = (listener.dag_id for listener in listeners_of(self._tx, pointers))
            self._listeners[pointers] = [dag_id for dag_id in found if dag_id in self._present]
        return self._listeners[pointers]


def _last_of_each_value(candidates: Iterable[Run]) -> list[Run]:
    """A correction supersedes the earlier runs of its value, which hold stale events."""
    last = {
        (run.dag_id, run.match_value or run.partition_key or run.id): run
        for run in sorted(candidates, key=lambda run: run.id)
    }
    return list(last.values())
