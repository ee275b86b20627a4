"""The real scheduler, driven from one triggered run until all that follows from it has ended."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from headwater.app.borrowing import Borrowed, Lender
from headwater.app.signals import StopRequests
from headwater.app.stores import open_store
from headwater.executors.protocol import Executor
from headwater.model.definitions import DEFAULT_POOL
from headwater.model.errors import HeadwaterError, NotFoundError
from headwater.model.happenings import EventRecorded, Happening, RunStarted, Trouble
from headwater.model.logs import task_log
from headwater.model.queries import AnyQuery, TriggerRun
from headwater.model.runs import Pool, Run, TaskInstance
from headwater.model.settings import Settings
from headwater.model.states import RunState
from headwater.operations.answers import answer
from headwater.operations.explain import explain_dag
from headwater.operations.pools import set_pool
from headwater.operations.trigger import trigger_run
from headwater.scheduler.loop import Scheduler
from headwater.store import dags, runs, tasks
from headwater.store.database import Transaction

MAX_RUNS_PER_DAG = 1000


class Rehearsal:
    def __init__(
        self,
        settings: Settings,
        executor: Executor,
        lender: Lender,
        stops: StopRequests,
        listener: Callable[[Happening], None],
    ) -> None:
        self._executor, self._lender, self._stops = executor, lender, stops
        self._listener, self._home = listener, settings.home
        self._started: Counter[str] = Counter()
        self._has_events = False
        self._database = open_store(settings, create=True, keeping="memory")
        self._scheduler = Scheduler(
            settings, self._database, executor, self._answer, self._hear, unattended=False
        )

    def close(self) -> None:
        self._scheduler.close()
        self._database.close()

    def play(self, request: TriggerRun) -> list[tuple[Run, list[TaskInstance]]]:
        while not self._scheduler.is_loaded or not self._can_go(request.dag_id):
            self._step()
        self._provide_pools()
        self._trigger(request)
        self._step()
        while not self._scheduler.is_idle or self._awaits_a_listener():
            self._refuse_to_hang()
            self._step()
        with self._database.read() as tx:
            made = runs.runs_in_state(tx, *RunState)
            return [(run, tasks.list_instances(tx, run.id)) for run in made]

    def rendered_fields(self, instance: TaskInstance) -> dict[str, Any]:
        with self._database.read() as tx:
            return tasks.get_rendered(tx, instance.id)

    def log(self, run: Run, instance: TaskInstance) -> str:
        path = Path(task_log(self._home, run, instance))
        return path.read_text("utf-8", "replace") if path.exists() else ""

    def _answer(self, tx: Transaction, query: AnyQuery) -> object:
        return self._lender.answer(query) if isinstance(query, Borrowed) else answer(tx, query)

    def _hear(self, happening: Happening) -> None:
        if isinstance(happening, RunStarted):
            self._started[happening.run.dag_id] += 1
        self._has_events |= isinstance(happening, EventRecorded)
        self._listener(happening)

    def _step(self) -> None:
        self._scheduler.step([self._stops.descriptor])
        if self._stops.count():
            raise KeyboardInterrupt

    def _can_go(self, dag_id: str) -> bool:
        """A slow file is waited for only if it may be the one that defines the DAG."""
        with self._database.read() as tx:
            return dags.get_dag(tx, dag_id) is not None or self._executor.is_settled(float("inf"))

    def _awaits_a_listener(self) -> bool:
        """A file that is still importing may define a consumer of what has been recorded."""
        return self._has_events and not self._executor.is_settled(float("inf"))

    def _provide_pools(self) -> None:
        pools = {pool.name: pool for pool in self._lender.pools()}
        with self._database.write() as tx:
            definitions = (dags.get_definition(tx, dag.version_id) for dag in dags.list_dags(tx))
            named = {task.pool for definition in definitions for task in definition.tasks}
            for name in sorted(named - pools.keys() - {DEFAULT_POOL}):
                pools[name] = Pool(name, -1)
                message = f"Pool {name!r} does not exist. Here it has no limit; `up` would wait."
                self._listener(Trouble(datetime.now(UTC), message))
            for pool in pools.values():
                set_pool(tx, pool)

    def _trigger(self, request: TriggerRun) -> None:
        """A date in the future is run now: nobody waits for it at a terminal."""
        now = datetime.now(UTC)
        with self._database.write() as tx:
            try:
                run = trigger_run(tx, request, now).run
            except NotFoundError as error:
                broken = [e for state in dags.list_files(tx) for e in state.errors]
                causes = "".join(f"\n{e.file}:{e.line or 1}: {e.message}" for e in broken[:5])
                note = f" These files did not load:{causes}" if broken else ""
                raise NotFoundError(f"{error}{note}") from None
            if run.run_after > now:
                runs.move_run(tx, run, replace(run, run_after=now))

    def _refuse_to_hang(self) -> None:
        for dag_id, count in self._started.most_common(1):
            if count > MAX_RUNS_PER_DAG:
                raise HeadwaterError(
                    f"DAG {dag_id} was started more than {MAX_RUNS_PER_DAG:,} times, so the run "
                    "was stopped. Do its assets or triggers form a cycle?"
                )
        if self._scheduler.is_stuck and self._executor.is_settled(float("inf")):
            with self._database.read() as tx:
                dag_id = runs.runs_in_state(tx, RunState.RUNNING)[0].dag_id
            reason = explain_dag(self._database, dag_id, datetime.now(UTC)).reason
            raise HeadwaterError(f"DAG {dag_id} cannot finish. {reason}")
