"""People and programs that use the real operations, and edit the DAG files."""

from datetime import timedelta

from headwater.model.errors import HeadwaterError, UnavailableError
from headwater.model.queries import TriggerRun
from headwater.model.runs import Pool
from headwater.model.states import RunState, TaskState
from headwater.operations import backfill, cascade, clear, mark, pause, replay
from headwater.operations.changes import apply_changes
from headwater.operations.events import post_event
from headwater.operations.lookup import known_dag, require_asset
from headwater.operations.pools import set_pool
from headwater.operations.trigger import trigger_run
from headwater.rules.clearing import Selection
from headwater.store import runs
from tools.seeded_faults import user_code
from tools.seeded_faults.connections import Connection, Crash
from tools.seeded_faults.projects import OUTSIDE, POOL
from tools.seeded_faults.timeline import START

POSTS_TWICE = "request comes twice"


class Users:
    def __init__(self, world):
        self._world, self._time, self._ledger = world, world.time, world.ledger
        self._rng = world.time.rng
        self._store = Connection(world, self)
        self.retrying = 0
        self.has_cascaded = False
        self.meddlings = (
            self.trigger,
            self.pause,
            self.clear,
            self.clear,
            self.mark,
            self.replay,
            self.backfill,
            self.resize_pool,
            self.edit_file,
            self.break_file,
            self.remove_file,
        )

    def __str__(self):
        return "user"

    def _request(self, what, operation, acknowledged=lambda: None):
        """Like any careful client, it sends again what got no answer."""
        self._time.note(self, "{}", what)
        try:
            with self._store.write() as tx:
                operation(tx, self._time.now)
        except (UnavailableError, Crash):
            self.retrying += 1
            self._time.after(1, self._retry, what, operation, acknowledged)
        except HeadwaterError as error:
            self._time.note(self, "is refused: {}", error)
        else:
            self._time.count("requests acknowledged")
            acknowledged()

    def _retry(self, *request):
        self.retrying -= 1
        self._request(*request)

    def _some_dag(self):
        return self._rng.choice(list(self._world.project.dags))

    def _some_instance(self):
        """Mostly one that is under way, where a change races with the scheduler."""
        ledger = self._ledger
        busy = list(ledger.holding.values()) if self._time.chance(0.7) else []
        choices = busy or list(ledger.instances.values())
        return self._rng.choice(choices) if choices else None

    def post(self):
        uri, details = self._rng.choice(OUTSIDE), user_code.details(self._world)
        key, label = user_code.partition_key(self._world), details["extra"]["label"]

        def send(tx, now):
            asset = require_asset(tx, uri)
            post_event(tx, asset, now=now, partition_key=key, idempotency_key=str(label), **details)

        request = (f"posts #{label} to {uri}", send, lambda: self._ledger.posted(label))
        self._request(*request)
        if self._time.strikes(POSTS_TWICE, self):
            self._request(*request)

    def trigger(self):
        later = self._time.now + timedelta(seconds=3) if self._time.chance(0.2) else None
        request = TriggerRun(self._some_dag(), f"by_hand_{next(self._world.labels)}", later)
        self._request(f"triggers {request.dag_id}", lambda tx, now: trigger_run(tx, request, now))

    def pause(self):
        dag_id = self._some_dag()
        self._request(f"pauses {dag_id}", lambda tx, now: pause.pause_dag(tx, dag_id))
        self._time.after(self._rng.uniform(0, 8), self.unpause, dag_id)

    def unpause(self, dag_id):
        def unpause(tx, now):
            pause.apply_unpause(tx, pause.plan_unpause(tx, dag_id, None, now), now)

        self._request(f"unpauses {dag_id}", unpause)

    def clear(self):
        if (instance := self._some_instance()) is None:
            return
        whole, cascading = self._time.chance(0.3), self._time.chance(0.2)
        selection = Selection(
            () if whole else (instance.task_id,), downstream=self._time.chance(0.6)
        )

        def apply(tx, now):
            changes = clear.plan_clear(tx, [runs.get_run(tx, instance.dag_run_id)], selection, now)
            if cascading:
                self.has_cascaded = True
                cascade.apply_cascade(tx, cascade.plan_cascade(tx, changes), now)
            else:
                apply_changes(tx, changes)

        what = "all" if whole else instance.task_id
        how = ", with a cascade" if cascading else ""
        self._request(f"clears {what} of run {instance.dag_run_id}{how}", apply)

    def mark(self):
        if (instance := self._some_instance()) is None:
            return
        state = self._rng.choice(("success", "failed"))
        if self._time.chance(0.3):
            self.mark_run(instance.dag_run_id, state)
            return

        def apply(tx, now):
            run, selection = runs.get_run(tx, instance.dag_run_id), Selection((instance.task_id,))
            apply_changes(tx, mark.plan_task_marks(tx, [run], selection, TaskState(state), now))

        self._request(f"marks {instance.task_id} of run {instance.dag_run_id} {state}", apply)

    def mark_run(self, dag_run_id, state):
        def apply(tx, now):
            run = runs.get_run(tx, dag_run_id)
            apply_changes(tx, [mark.plan_run_mark(tx, run, RunState(state), now)])

        self._request(f"marks run {dag_run_id} {state}", apply)

    def replay(self):
        if not self._ledger.deliveries:
            return
        past = self._rng.choice(list(self._ledger.deliveries.values()))
        request = replay.ReplayRequest(past.dag_id, (past.event_id,))
        self._request(
            f"replays event {past.event_id} to {past.dag_id}",
            lambda tx, now: replay.apply_replay(tx, replay.plan_replay(tx, request), now),
        )

    def backfill(self):
        dates = (START - timedelta(seconds=20), START + timedelta(seconds=5))
        request = backfill.BackfillRequest(
            self._some_dag(),
            *dates,
            max_active_runs=self._rng.choice((None, 1)),
            reprocess=self._rng.choice(("none", "completed")),
            quiet=self._time.chance(0.3),
        )

        def start(tx, now):
            known = known_dag(tx, request.dag_id)
            ticks = backfill.backfill_ticks(known, request, self._ask_timetable, now)
            backfill.start_backfill(
                tx, request, backfill.plan_backfill(tx, request, ticks, now), now
            )

        self._request(f"backfills {request.dag_id}", start)

    def _ask_timetable(self, question):
        return user_code.answer_to(self._world, question)

    def resize_pool(self, slots=None):
        slots = self._rng.randrange(4) if slots is None else slots
        pool = Pool(POOL, slots, include_deferred=self._time.chance(0.3))
        self._request(f"gives the pool {slots} slots", lambda tx, now: set_pool(tx, pool))

    def edit_file(self):
        project, dag_id = self._world.project, self._some_dag()
        project.edit(dag_id)
        self._time.fault("DAG is edited", dag_id)
        self._world.describe(project.dags[dag_id])
        self._world.reload(project.dags[dag_id].file)

    def break_file(self):
        self._spoil(self._world.project.broken, "file is broken")

    def remove_file(self):
        self._spoil(self._world.project.removed, "file is removed")

    def _spoil(self, spoilt, fault):
        file = self._rng.choice(self._world.project.files)
        spoilt.add(file)
        self._time.fault(fault, file)
        self._world.reload(file)
        self._time.after(self._rng.uniform(0, 8), self._restore, spoilt, file)

    def _restore(self, spoilt, file):
        self._time.note(file, "is restored")
        spoilt.discard(file)
        self._world.reload(file)
