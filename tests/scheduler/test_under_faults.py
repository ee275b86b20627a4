"""The real scheduler, rules and store on a virtual clock, through failed commits and crashes."""

import contextlib
import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from headwater.executors.virtual import VirtualExecutor
from headwater.model.assets import AllOf, AnyOf, AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Retries, Schedule, TaskDefinition
from headwater.model.errors import ConflictError, UnavailableError
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.settings import RunnerSettings, Settings
from headwater.model.states import RunState
from headwater.operations.answers import answer
from headwater.operations.clear import clear_run
from headwater.operations.pause import apply_unpause, pause_dag, plan_unpause
from headwater.rules.conditions import evaluate, inputs_of
from headwater.scheduler.loop import Scheduler
from headwater.store import deliveries, events, leases, runs
from headwater.store.nudges import Nudge, leave_nudge

START = datetime(2030, 1, 1, tzinfo=UTC)
OUTSIDE = ("in0", "in1")
PARALLELISM = 3


def random_dags(rng):
    uris, made = list(OUTSIDE), []
    for number in range(4):
        inputs = tuple(map(ByUri, rng.sample(uris, rng.choice([1, 2]))))
        combine = rng.choice([AllOf, AnyOf])
        schedule = Schedule(
            condition=combine(inputs),
            batch=combine is AllOf or rng.random() < 0.5,
            dated=rng.random() < 0.5,
        )
        retries = Retries(rng.choice([0, 2]), timedelta(seconds=5))
        outlet = (ByUri(f"out{number}"),)
        tasks = (
            TaskDefinition("first", retries=retries),
            TaskDefinition("last", upstream=("first",), outlets=outlet, inert=rng.random() < 0.3),
        )
        uris.append(f"out{number}")
        assets = tuple(AssetDefinition(uri, uri) for uri in uris)
        limit = rng.choice([1, 2])
        made.append(
            DagDefinition(f"d{number}", "f.py", tasks, (), schedule, assets, max_active_runs=limit)
        )
    return made


class World:
    def __init__(self, database, home, seed):
        self.rng, self.database = random.Random(seed), database
        self.dags = {dag.dag_id: dag for dag in random_dags(self.rng)}
        runner = RunnerSettings(str(home), str(home))
        self.settings = Settings(str(home), "", runner, unpause=True, parallelism=PARALLELISM)
        self.failing = False
        self.begun = Counter()
        self.start(START)

    def __getattr__(self, name):
        """To the scheduler this is the database, whose commits it can spoil."""
        return getattr(self.database, name)

    @contextlib.contextmanager
    def write(self):
        fate = self.rng.random() if self.failing else 1
        with self.database.write() as tx:
            yield tx
            if fate < 0.08:
                raise UnavailableError("The commit failed.")
        if fate < 0.12:
            raise UnavailableError("The commit went through, but its answer was lost.")

    def start(self, now):
        failing, self.failing = self.failing, False
        load = FileLoad("f.py", tuple(self.dags.values()))
        self.executor = VirtualExecutor([load], now, self.perform)
        self.scheduler = Scheduler(
            self.settings,
            self,
            self.executor,
            answer,
            lambda happening: None,
            clock=lambda: self.executor.now,
            poll_seconds=math.inf,
        )
        self.scheduler.step()
        self.failing = failing

    def crash(self):
        self.scheduler._seat.close()
        self.start(self.executor.now + timedelta(seconds=1))

    def perform(self, ticket, job):
        self.begun[job.instance.id, job.instance.try_number] += 1
        task = next(t for t in self.dags[job.run.dag_id].tasks if t.task_id == job.instance.task_id)
        outcome = self.rng.choices([Outcome.SUCCESS, Outcome.FAILED, Outcome.SKIPPED], [8, 1, 1])[0]
        report = TaskReport(outcome, events=tuple(NewEvent(outlet) for outlet in task.outlets))
        if self.failing and self.rng.random() < 0.05:
            self.executor.kill(ticket, 0)
        else:
            self.executor.report(ticket, report, timedelta(seconds=self.rng.randint(0, 20)))

    def meddle(self):
        now, dag_id, roll = self.executor.now, self.rng.choice(list(self.dags)), self.rng.random()
        with self.database.write() as tx:
            if roll < 0.7:
                new = NewEvent(ByUri(self.rng.choice(OUTSIDE)))
                leave_nudge(tx, Nudge(event_id=events.record_events(tx, [new], now)[0].event.id))
            elif roll < 0.75:
                pause_dag(tx, dag_id)
            elif roll < 0.9:
                apply_unpause(tx, plan_unpause(tx, dag_id, None, now), now)
            elif stored := runs.runs_in_state(tx, *RunState):
                clear_run(tx, self.rng.choice(stored), now)

    def rows(self, query):
        with self.database.read() as tx:
            return [tuple(row) for row in tx.execute(sa.text(query))]

    def check_limits(self):
        running = "SELECT dag_id, count(*) FROM dag_run WHERE state = 'running' GROUP BY dag_id"
        assert all(count <= self.dags[d].max_active_runs for d, count in self.rows(running))
        busy = "SELECT id FROM task_instance WHERE state IN ('queued', 'running')"
        assert len(self.rows(busy)) <= PARALLELISM

    def settle(self):
        self.failing = False
        with self.database.write() as tx:
            for dag_id in self.dags:
                apply_unpause(tx, plan_unpause(tx, dag_id, None, START), START)
        self.executor.horizon = self.executor.now + timedelta(days=1)
        self.scheduler.step()
        while not self.executor.at_rest:
            self.scheduler.step()


@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_lost_doubled_or_stuck(database, tmp_path, seed):
    world = World(database, tmp_path, seed)
    world.failing = True
    for _ in range(150):
        world.executor.horizon = world.executor.now + timedelta(seconds=3)
        if world.rng.random() < 0.25:
            world.meddle()
        if world.rng.random() < 0.03:
            world.crash()
        world.scheduler.step()
        world.check_limits()
    world.settle()
    world.scheduler.close()

    assert set(world.begun.values()) == {1}, "a try ran twice"
    assert world.rows("SELECT id FROM dag_run WHERE state IN ('queued', 'running')") == []
    sent = world.rows("SELECT e.id, a.uri FROM asset_event e JOIN asset a ON a.id = e.asset_id")
    owed = [
        (event_id, dag.dag_id)
        for event_id, uri in sent
        for dag in world.dags.values()
        if ByUri(uri) in inputs_of(dag.schedule.condition)
    ]
    assert sorted(world.rows("SELECT event_id, dag_id FROM delivery")) == sorted(owed)
    succeeded = "SELECT dag_run_id FROM task_instance WHERE task_id = 'last' AND state = 'success'"
    assert set(world.rows(succeeded)) <= set(
        world.rows("SELECT source_dag_run_id FROM asset_event")
    )
    with database.read() as tx:
        for run in runs.runs_in_state(tx, *RunState):
            come = {ByUri(event.asset.uri) for event in deliveries.triggering_events(tx, run.id)}
            assert evaluate(world.dags[run.dag_id].schedule.condition, come).met
        for dag in world.dags.values():
            left = {ByUri(each.uri) for each in deliveries.pending_inputs(tx, dag.dag_id)}
            assert not evaluate(dag.schedule.condition, left).met


def test_a_scheduler_that_lost_its_lease_changes_nothing(database, tmp_path):
    world = World(database, tmp_path, 0)
    with database.write() as tx:
        leases.write_lease(tx, leases.Lease("another", "host", 1, START, True, "", 32))
        for uri in OUTSIDE:
            [recorded] = events.record_events(tx, [NewEvent(ByUri(uri))], START)
            leave_nudge(tx, Nudge(event_id=recorded.event.id))
    with pytest.raises(ConflictError, match="taken over"):
        world.scheduler.step()
    world.scheduler.close()
    assert world.rows("SELECT id FROM dag_run") == []
    assert world.rows("SELECT holder FROM lease") == [("another",)]
