"""Who gets a free slot, and how many commits stand between a task and the next."""

import contextlib
import math
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from headwater.executors.virtual import EverReadyExecutor
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, FixedWidth, Retries, Schedule, TaskDefinition
from headwater.model.errors import UnavailableError
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.notices import Loaded
from headwater.model.queries import TriggerRun
from headwater.model.runs import Pool
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.answers import answer
from headwater.operations.trigger import trigger_run
from headwater.rules.admission import Slots
from headwater.scheduler import advancing
from headwater.scheduler.loop import Scheduler
from headwater.store import pools
from headwater.store.nudges import Nudge, leave_nudge

START = datetime(2030, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
ASSETS = (AssetDefinition("a", "a"),)

on_one_store = pytest.mark.parametrize("db_url", [None], ids=["sqlite"])


def wide(dag_id, count, **fields):
    tasks = tuple(TaskDefinition(f"t{number}", **fields) for number in range(count))
    return DagDefinition(dag_id, "all.py", tasks, max_active_tasks=1000)


def line(dag_id, count):
    tasks = [TaskDefinition(f"t{n}", upstream=(f"t{n - 1}",) if n else ()) for n in range(count)]
    return DagDefinition(dag_id, "all.py", tuple(tasks))


PRODUCER = DagDefinition(
    "producer", "all.py", (TaskDefinition("t", outlets=(ByUri("a"),)),), assets=ASSETS
)
CONSUMER = DagDefinition(
    "consumer", "all.py", (TaskDefinition("t"),), (), Schedule(None, ByUri("a")), ASSETS
)


class World(EverReadyExecutor):
    """Each task takes a second, or a minute in the DAG `slow`."""

    def __init__(self, database, home, definitions, **changes):
        super().__init__([], START, self.perform)
        self.database, self.jobs, self.killed = database, [], []
        runner = RunnerSettings(str(home), str(home))
        settings = Settings(str(home), "", runner, unpause=True, **changes)
        self.scheduler = Scheduler(
            settings, database, self, answer, id, clock=lambda: self.now, poll_seconds=math.inf
        )
        self._ready.append(Loaded(FileLoad("all.py", definitions)))
        self.run_for(0)

    def kill(self, ticket, grace_seconds):
        self.killed.append(ticket)
        super().kill(ticket, grace_seconds)

    def perform(self, ticket, job):
        self.jobs.append(job)
        events = (NewEvent(ByUri("a")),) if job.run.dag_id == "producer" else ()
        takes = SECOND * (60 if job.run.dag_id == "slow" else 1)
        fails = job.run.dag_id == "flaky" and job.instance.try_number == 1
        outcome = Outcome.FAILED if fails else Outcome.SUCCESS
        self.report(ticket, TaskReport(outcome, events=events), takes)

    def trigger(self, *dag_ids):
        with self.database.write() as tx:
            for dag_id in dag_ids:
                trigger_run(tx, TriggerRun(dag_id), self.now)

    def run_for(self, seconds):
        self.horizon = self.now
        self.scheduler.step()
        self.horizon += seconds * SECOND
        self.scheduler.step()
        while not self.at_rest:
            self.scheduler.step()

    def order(self):
        return "".join(job.run.dag_id[0] for job in self.jobs)

    def rows(self, query):
        with self.database.read() as tx:
            return [tuple(row) for row in tx.execute(sa.text(query))]


@pytest.fixture
def make(database, tmp_path):
    with contextlib.ExitStack() as stack:

        def make(*definitions, **settings):
            world = World(database, tmp_path, definitions, **settings)
            stack.callback(world.scheduler.close)
            return world

        yield make


@on_one_store
def test_a_busy_dag_of_higher_priority_does_not_starve_another(make):
    world = make(wide("slow", 40, priority=50), line("quick", 5), parallelism=4)
    world.trigger("slow")
    world.run_for(10)
    world.trigger("quick")
    world.run_for(56)
    assert world.rows("SELECT dag_id FROM dag_run WHERE state = 'success'") == [("quick",)]


@on_one_store
def test_dags_take_turns_at_a_single_slot_beginning_with_the_highest_priority(make):
    world = make(wide("a", 3), wide("b", 3, priority=9), wide("c", 2, priority=5), parallelism=1)
    world.trigger("a", "b", "c")
    world.run_for(20)
    assert world.order() == "bcabcaba"


@on_one_store
def test_a_weight_that_an_author_set_comes_before_fairness(make):
    world = make(wide("plain", 2), wide("urgent", 6, priority=2, urgency=2), parallelism=2)
    world.trigger("plain", "urgent")
    world.run_for(20)
    assert world.order() == "uuuuuupp"


@on_one_store
def test_within_a_dag_priority_comes_first_and_then_the_older_run(make):
    tasks = (TaskDefinition("low"), TaskDefinition("high", priority=2))
    world = make(DagDefinition("one", "all.py", tasks), parallelism=1)
    world.trigger("one")
    world.now += SECOND
    world.trigger("one")
    world.run_for(20)
    started = [(job.instance.task_id, job.run.id) for job in world.jobs]
    assert started == [("high", 1), ("high", 2), ("low", 1), ("low", 2)]


@on_one_store
def test_those_behind_a_full_pool_hold_nobody_up_and_are_not_looked_at(make, monkeypatch):
    pooled = [wide(f"p{number}", 1, pool="narrow", urgency=9) for number in range(50)]
    world = make(*pooled, line("free", 10))
    with world.database.write() as tx:
        pools.put_pool(tx, Pool("narrow", 1))
        leave_nudge(tx, Nudge())
    looks, obstacle = [], Slots.obstacle
    monkeypatch.setattr(Slots, "obstacle", lambda *given: looks.append(1) or obstacle(*given))
    world.trigger(*(each.dag_id for each in pooled), "free")
    world.run_for(60)
    assert world.order() == "pf" * 10 + "p" * 40
    assert len(looks) == 60


@on_one_store
@pytest.mark.parametrize("mapped", [True, False])
def test_a_wide_run_is_not_gone_through_after_each_of_its_tasks(make, monkeypatch, mapped):
    first = (wide("w", 1, width=FixedWidth(60)) if mapped else wide("w", 60)).tasks
    last = TaskDefinition("last", upstream=tuple(task.task_id for task in first))
    limits = {"max_active_tasks": 2, "tasks_limited_per_run": True}
    world = make(DagDefinition("w", "all.py", (*first, last), **limits))
    looks, obstacle = [], Slots.obstacle
    monkeypatch.setattr(Slots, "obstacle", lambda *given: looks.append(1) or obstacle(*given))
    passes, advance = [], advancing.advance
    monkeypatch.setattr(advancing, "advance", lambda *given: passes.append(1) or advance(*given))
    world.trigger("w")
    world.run_for(31)
    assert world.rows("SELECT state FROM dag_run") == [("success",)]
    assert (len(world.jobs), world.jobs[-1].instance.task_id) == (61, "last")
    assert len(passes) < 6
    assert len(looks) < 2 * 61


@on_one_store
def test_parallel_lines_and_their_retries_have_their_run_read_only_at_its_ends(make, monkeypatch):
    retries = Retries(1, SECOND / 2)
    tasks = [
        TaskDefinition(f"{name}{n}", upstream=(f"{name}{n - 1}",) if n else (), retries=retries)
        for name in "abc"
        for n in range(4)
    ]
    world = make(DagDefinition("flaky", "all.py", tuple(tasks)), parallelism=2)
    passes, advance = [], advancing.advance
    monkeypatch.setattr(advancing, "advance", lambda *given: passes.append(1) or advance(*given))
    world.trigger("flaky")
    world.run_for(30)
    assert world.rows("SELECT state FROM dag_run") == [("success",)]
    assert (len(world.jobs), len(passes)) == (24, 2)


@on_one_store
def test_a_run_at_its_own_limit_does_not_hold_up_the_next(make):
    limits = {"max_active_tasks": 2, "tasks_limited_per_run": True}
    world = make(DagDefinition("slow", "all.py", wide("slow", 5).tasks, **limits))
    world.trigger("slow")
    world.run_for(1)
    world.trigger("slow")
    world.run_for(1)
    assert [job.run.id for job in world.jobs] == [1, 1, 2, 2]


def test_one_commit_holds_the_success_the_new_run_and_its_running_task(make):
    world = make(PRODUCER, CONSUMER)
    world.trigger("producer")
    world.run_for(0)
    world.horizon += SECOND
    world.scheduler.step()
    assert world.order() == "pc"
    states = world.rows("SELECT state, try_number FROM task_instance ORDER BY id")
    assert states == [("success", 1), ("running", 1)]


@pytest.mark.parametrize("went_through", [True, False])
def test_a_hand_off_whose_commit_is_in_doubt_starts_its_task_once(make, monkeypatch, went_through):
    world = make(PRODUCER, CONSUMER)
    world.trigger("producer")
    world.run_for(0)
    write = world.database.write

    @contextlib.contextmanager
    def cut_off():
        with write() as tx:
            yield tx
            if not went_through:
                raise UnavailableError("The connection broke.")
        raise UnavailableError("The connection broke.")

    world.horizon += SECOND
    with monkeypatch.context() as patch:
        patch.setattr(world.database, "write", cut_off)
        world.scheduler.step()
    assert world.order() == "p"
    world.run_for(10)
    assert world.order() == "pc"
    assert world.killed.count(2) == (not went_through)
    assert world.rows("SELECT state, try_number FROM task_instance") == [("success", 1)] * 2


@on_one_store
def test_only_the_tasks_that_the_setting_names_share_a_process(make):
    world = make(line("etl", 2), line("tiny_1", 1), reuse_processes=("etl.t1", "tiny_*"))
    world.trigger("etl", "tiny_1")
    world.run_for(10)
    sharing = {(j.run.dag_id, j.instance.task_id) for j in world.jobs if j.shares_process}
    assert (len(world.jobs), sharing) == (3, {("etl", "t1"), ("tiny_1", "t0")})


@on_one_store
def test_no_spare_is_taken_before_the_executor_has_heard_of_a_changed_variable(make):
    """It may have been forked from an import that read the old value."""
    world, calls = make(line("etl", 1)), []
    world.secrets_changed = lambda variables, connections: calls.append(variables)
    world.take_spare = lambda *arguments: calls.append("spare")
    with world.database.write() as tx:
        leave_nudge(tx, Nudge(variable="region"))
    world.trigger("etl")
    world.run_for(10)
    assert calls[0] == {"region"}
    assert world.order() == "e"
