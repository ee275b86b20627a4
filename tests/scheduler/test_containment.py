"""What the scheduler cannot store or decide harms only the task, run or DAG that it is about."""

import contextlib
import hashlib
import math
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from headwater.executors.virtual import VirtualExecutor
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Retries, Schedule, TaskDefinition
from headwater.model.errors import ConflictError
from headwater.model.events import NewEvent
from headwater.model.happenings import RunStarted, Trouble
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.notices import Loaded, NotForked
from headwater.model.options import AssetPolicy, Bound
from headwater.model.queries import GetRuns, TriggerRun
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.answers import answer
from headwater.operations.trigger import trigger_run
from headwater.scheduler.loop import Scheduler
from headwater.store import dags

START = datetime(2030, 1, 1, tzinfo=UTC)
ASSETS = (AssetDefinition("a", "a"),)
PRODUCER = DagDefinition("p", "p.py", (TaskDefinition("t", outlets=(ByUri("a"),)),), assets=ASSETS)
SUCCESS = TaskReport(Outcome.SUCCESS)
MADE_A = TaskReport(Outcome.SUCCESS, events=(NewEvent(ByUri("a")),))
SECOND = timedelta(seconds=1)

the_store_plays_no_part = pytest.mark.parametrize("db_url", [None], ids=["sqlite"])


def consumer(dag_id, task=None, **more):
    tasks = (task or TaskDefinition("t"),)
    return DagDefinition(dag_id, "c.py", tasks, (), Schedule(None, ByUri("a")), ASSETS, **more)


class World(VirtualExecutor):
    def __init__(self, database, home):
        super().__init__([], START, self.perform)
        self.database, self.heard, self.refusals = database, [], []
        settings = Settings(str(home), "", RunnerSettings(str(home), str(home)), unpause=True)
        self.scheduler = Scheduler(
            settings,
            database,
            self,
            answer,
            lambda happening: self.hear(happening),
            clock=lambda: self.now,
            poll_seconds=math.inf,
        )
        self.load(PRODUCER)

    def hear(self, happening):
        self.heard.append(happening)

    def perform(self, ticket, job):
        self.report(ticket, MADE_A if job.run.dag_id == "p" else SUCCESS, SECOND)

    def fork(self, ticket, code=None):
        if code and code.source is not None:
            self._ready.append(NotForked(ticket, "A helper is gone.", file_broken=True))
        elif self.refusals:
            self._ready.append(NotForked(ticket, self.refusals.pop()))
        else:
            super().fork(ticket, code)

    def load(self, *definitions):
        self._ready.append(Loaded(FileLoad(definitions[0].file, definitions)))
        self.settle()

    def trigger(self, dag_id):
        with self.database.write() as tx:
            trigger_run(tx, TriggerRun(dag_id), self.now)

    def settle(self):
        self.scheduler.step()
        self.horizon = self.now + timedelta(minutes=1)
        for _ in range(100):
            self.scheduler.step()
            if self.at_rest:
                return
        raise AssertionError("The scheduler never came to rest.")

    def play(self, dag_id="p"):
        self.trigger(dag_id)
        self.settle()
        return self.rows("SELECT dag_id, state FROM dag_run ORDER BY dag_id, id")

    def rows(self, query):
        with self.database.read() as tx:
            return [tuple(row) for row in tx.execute(sa.text(query))]


@pytest.fixture
def world(database, tmp_path):
    made = World(database, tmp_path)
    with contextlib.closing(made.scheduler):
        yield made


@pytest.mark.parametrize(
    "odd",
    [
        consumer("odd", TaskDefinition("t", retries=Retries(10**20))),
        consumer("odd", run_timeout=timedelta.max),
    ],
    ids=["on storing its run", "on advancing its run"],
)
def test_a_dag_that_fails_the_turn_stops_alone_and_its_event_waits(world, odd):
    world.load(odd, consumer("plain"))
    assert world.play() == [("p", "success"), ("plain", "success")]
    with world.database.read() as tx:
        [error] = dags.get_file(tx, "c.py").errors
    assert error.message.startswith("DAG 'odd' cannot be scheduled.")
    assert world.rows("SELECT status FROM dag WHERE dag_id = 'odd'") == [("broken",)]

    world.load(consumer("odd"), consumer("plain"))
    assert world.rows("SELECT state FROM dag_run WHERE dag_id = 'odd'") == [("success",)]


@pytest.mark.parametrize(
    "odd",
    [
        consumer("odd", TaskDefinition("t", execution_timeout=timedelta.max)),
        consumer("odd", run_timeout=timedelta.max),
    ],
    ids=["on starting its task", "on advancing it"],
)
@the_store_plays_no_part
def test_a_stored_run_that_fails_the_turn_fails_alone(world, odd):
    world.load(replace(odd, schedule=Schedule()))
    world.trigger("odd")
    assert world.play() == [("odd", "failed"), ("p", "success")]
    [(reason,)] = world.rows("SELECT reason FROM dag_run WHERE dag_id = 'odd'")
    assert reason.startswith("it cannot be scheduled. OverflowError")
    assert world.scheduler.is_idle


def test_a_result_that_cannot_be_stored_fails_its_task_with_the_cause(world):
    world.load(consumer("plain"))
    poison = replace(MADE_A, result_length=10**20)
    world._perform = lambda ticket, job: world.report(ticket, poison)
    assert world.play() == [("p", "failed")]
    assert world.rows("SELECT reason FROM task_instance")[0][0].startswith("Its result cannot be")
    assert world.rows("SELECT id FROM asset_event") == []


def test_a_key_too_long_for_an_index_is_not_an_outage(world):
    key = hashlib.shake_128().hexdigest(10_000)
    world._perform = lambda ticket, job: world.report(ticket, replace(SUCCESS, xcoms={key: "1"}))
    assert world.play() == [("p", "success" if world.database.sqlite_file else "failed")]


def test_a_question_with_too_many_values_is_not_an_outage(world):
    def perform(ticket, job):
        def go_on(reply):
            replies.append(reply)
            world.report(ticket, SUCCESS)

        world.ask(ticket, GetRuns("p", run_ids=("x",) * count), SECOND, go_on)

    count, replies, world._perform = 70_000, [], perform
    if world.database.sqlite_file:
        # Its limit depends on how it was built.
        limit = (sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, count - 1)
        sa.event.listen(world.database.engine, "connect", lambda new, _: new.setlimit(*limit))
        world.database.close()
    assert world.play() == [("p", "success")]
    [refusal] = replies
    assert "past a limit of the store" in str(refusal)


@the_store_plays_no_part
def test_a_file_that_cannot_be_stored_leaves_no_claim_behind(world):
    unstorable = replace(consumer("c"), params=(object(),))
    world._ready.append(Loaded(FileLoad("z.py", (replace(consumer("c"), file="z.py"),))))
    world.load(unstorable)
    assert world.rows("SELECT file, status FROM dag WHERE dag_id = 'c'") == [("z.py", "loaded")]
    assert world.play() == [("c", "success"), ("p", "success")]


@the_store_plays_no_part
def test_a_failure_after_the_commit_does_not_repeat_the_turn(world):
    def hear(happening):
        if isinstance(happening, RunStarted):
            raise ValueError("It cannot be shown.")

    def perform(ticket, job):
        if job.run.dag_id == "p":
            world.ask(ticket, TriggerRun("c"), SECOND, lambda _: world.report(ticket, SUCCESS))
        else:
            world.report(ticket, SUCCESS)

    world.load(consumer("c"))
    world.hear, world._perform = hear, perform
    assert world.play() == [("c", "success"), ("p", "success")]


@the_store_plays_no_part
def test_a_row_changed_by_hand_does_not_stop_the_scheduler(world):
    def perform(ticket, job):
        with world.database.write() as tx:
            tx.execute(sa.text("UPDATE task_instance SET state = 'failed'"))
        world.report(ticket, SUCCESS)

    world._perform = perform
    assert world.play() == [("p", "failed")]


@the_store_plays_no_part
def test_a_process_that_cannot_be_started_is_told_of_once_and_costs_no_try(world):
    world.refusals = ["There is no room."] * 5
    assert world.play() == [("p", "success")]
    troubles = [each.message for each in world.heard if isinstance(each, Trouble)]
    assert troubles == ["Task t of DAG p waits to start. There is no room."]
    assert world.rows("SELECT try_number, reason FROM task_instance") == [(1, None)]


@the_store_plays_no_part
def test_a_task_and_its_callback_give_up_on_a_stored_text_that_no_longer_loads(world):
    before = consumer("c", TaskDefinition("old", reports_failure=True))
    world.load(before)
    world.trigger("c")
    world.load(consumer("c"))
    assert world.rows("SELECT task_id, state FROM task_instance") == [("old", "failed")]
    assert world.rows("SELECT id FROM callback") == []
    assert world.heard[-1].message.endswith("failed: A helper is gone.")


def test_a_seat_kept_for_a_lost_connection_is_waited_for(world):
    lost, world.scheduler._seat = world.scheduler._seat, None
    world.scheduler.step()
    assert "still holds a lost connection" in world.heard[-1].message
    with world.database.write() as tx:
        [holder] = tx.execute(sa.text("SELECT holder FROM lease")).one()
        tx.execute(sa.text("UPDATE lease SET holder = 'another'"))
    with pytest.raises(ConflictError, match="taken over"):
        world.scheduler.step()
    with world.database.write() as tx:
        tx.execute(sa.text("UPDATE lease SET holder = :holder"), {"holder": holder})
    lost.close()
    assert world.play() == [("p", "success")]


@the_store_plays_no_part
def test_a_task_without_a_process_is_retried_when_its_outlet_fails_a_check(world):
    task = TaskDefinition("t", outlets=(ByUri("a"),), inert=True, retries=Retries(1, SECOND))
    checked = AssetDefinition("a", "a", policy=AssetPolicy(bounds=(Bound("rows", 1),)))
    world.load(replace(PRODUCER, tasks=(task,), assets=(checked,)))
    assert world.play() == [("p", "failed")]
    [(tries, reason)] = world.rows("SELECT try_number, reason FROM task_instance")
    assert (tries, reason[:24]) == (2, "Asset 'a' failed a check")
