"""The real scheduler, rules and store on a virtual clock, with no task code."""

import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import datetime, timedelta

from msgspec.structs import replace

from headwater.app.borrowing import Lender
from headwater.app.stage import Stage
from headwater.app.stores import open_store
from headwater.model.assets import ByUri
from headwater.model.definitions import DEFAULT_POOL
from headwater.model.errors import HeadwaterError, InvalidError
from headwater.model.events import NewEvent
from headwater.model.happenings import EventRecorded, Happening
from headwater.model.loading import FileLoad
from headwater.model.runs import Pool
from headwater.model.settings import Settings
from headwater.operations.answers import answer
from headwater.operations.lookup import require_asset
from headwater.rules import acting
from headwater.rules.catching_up import last_tick_due_before
from headwater.scheduler.loop import Scheduler
from headwater.scheduler.outside_events import record_outside_event
from headwater.store import dags, leases, pools
from headwater.store.database import Keeping
from headwater.store.nudges import Nudge, leave_nudge

_TURNS_PER_INSTANT = 20_000


class Simulation:
    """Every DAG is unpaused, and, unless `catch_up`, has had all its runs up to `start`."""

    def __init__(
        self,
        settings: Settings,
        loads: Sequence[FileLoad],
        start: datetime,
        listener: Callable[[Happening], None],
        *,
        task_time: timedelta = timedelta(minutes=1),
        catch_up: bool = False,
        keeping: Keeping = "unsynced",
    ) -> None:
        self.notes = [note for load in loads for d in load.dags for note in acting.not_played(d)]
        staged = [acting.for_the_stage(load) for load in loads]
        self.stage = Stage(staged, start, task_time, catch_up)
        self._executor = self.stage.executor
        with ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="headwater-simulate-"))
            scratch = replace(settings, home=home, db_url=f"sqlite:///{home}/headwater.db")
            store = open_store(scratch, create=True, keeping=keeping)
            self.database = stack.enter_context(closing(store))
            self._scheduler = Scheduler(
                scratch,
                self.database,
                self._executor,
                lambda tx, query: answer(tx, query, self.now),
                listener,
                clock=lambda: self.now,
                poll_seconds=math.inf,
            )
            stack.enter_context(closing(self._scheduler))
            self._scheduler.step()
            self._provide_pools(Lender(settings).pools(), staged)
            self._unpause_all(catch_up)
            self._stack = stack.pop_all()

    @property
    def now(self) -> datetime:
        return self._executor.now

    def close(self) -> None:
        self._stack.close()

    def advance_to(self, moment: datetime) -> None:
        """Play all that happens up to and including this moment."""
        if moment < self.now:
            raise InvalidError(f"The simulation is at {self.now}, and cannot go back to {moment}.")
        # What was changed from outside is seen at the time when it was changed.
        for horizon in dict.fromkeys((self.now, moment)):
            self._executor.horizon = horizon
            self._play()
        # A scheduler that never polls sends no heartbeat, and `why` would take it for stopped.
        with self.database.write() as tx:
            if lease := leases.current_lease(tx):
                leases.write_lease(tx, replace(lease, heartbeat_at=self.now))

    def _play(self) -> None:
        """Until two waits in a row find nothing, as the turn after the first may find a nudge."""
        instant, turns, rested = self.now, 0, 0
        while rested < 2:
            self._scheduler.step()
            rested = rested + 1 if self._executor.at_rest else 0
            instant, turns = self.now, turns + 1 if self.now == instant else 0
            if turns > _TURNS_PER_INSTANT:
                raise HeadwaterError(
                    f"At {instant} runs start each other without end, and no time passes. "
                    "Do the assets of tasks that take no time form a cycle?"
                )

    def post(self, new: NewEvent) -> EventRecorded:
        """As a POST would, on an asset given by its URI or its name."""
        with self.database.write() as tx:
            asset = require_asset(tx, new.asset.value)
            known = replace(new, asset=ByUri(asset.uri))
            recorded, _ = record_outside_event(tx, asset, known, None, self.now)
            leave_nudge(tx, Nudge(event_id=recorded.event.id))
        return recorded

    def _provide_pools(self, stored: Sequence[Pool], loads: Sequence[FileLoad]) -> None:
        known = {pool.name: pool for pool in stored}
        named = {task.pool for load in loads for dag in load.dags for task in dag.tasks}
        for name in sorted(named - known.keys() - {DEFAULT_POOL}):
            known[name] = Pool(name, -1)
            self.notes.append(f"Pool {name!r} does not exist, so here it has no limit.")
        with self.database.write() as tx:
            for pool in known.values():
                pools.put_pool(tx, pool)
            leave_nudge(tx, Nudge())

    def _unpause_all(self, catch_up: bool) -> None:
        with self.database.write() as tx:
            for dag in dags.list_dags(tx):
                schedule = dags.get_definition(tx, dag.version_id).schedule
                if schedule.timetable is not None and not catch_up:
                    last = last_tick_due_before(schedule, self.now)
                    dag = replace(dag, last_tick=last, next_tick=None)
                dags.update_dag(tx, replace(dag, paused=False))
                leave_nudge(tx, Nudge(dag.dag_id))
