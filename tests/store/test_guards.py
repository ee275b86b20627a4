"""What the store refuses, whatever its caller believes."""

from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from headwater.model.assets import AssetDefinition, ByName, ByUri
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from headwater.model.errors import ConflictError, NotFoundError
from headwater.model.events import NewEvent
from headwater.model.runs import Dag, Run, TaskInstance
from headwater.model.states import RunState, RunType, TaskState
from headwater.rules.shapes import Shape
from headwater.scheduler.launching import launch_run
from headwater.store import assets, dags, deliveries, events, runs, tasks
from headwater.store.leases import Lease, write_lease
from headwater.store.nudges import Nudge, leave_nudge
from headwater.store.seats import take_seat
from tests.support.project import wait_for

NOW = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
DEFINITION = DagDefinition("c", "c.py", (TaskDefinition("t"),), (), Schedule(None, ByUri("a")))


@pytest.fixture
def launched(database):
    with database.write() as tx:
        version = dags.keep_version(tx, DEFINITION, dags.keep_source(tx, ""), NOW)
        dags.register_dag(tx, Dag("c", "c.py", version, paused=False), DEFINITION)
        assets.declare_asset(tx, AssetDefinition("a", "a"), NOW)
        assets.link_dag(tx, DEFINITION)
        draft = Run(0, "c", "one", RunType.MANUAL, RunState.RUNNING, version, NOW, NOW, NOW)
        return launch_run(tx, Shape(DEFINITION), draft)


def test_times_come_back_in_utc_and_read_well_in_plain_sql(database, launched):
    with database.read() as tx:
        assert runs.get_run(tx, launched[0].id).logical_date.tzinfo is UTC
        text = tx.execute(sa.text("SELECT CAST(execution_date AS TEXT) FROM dag_run")).scalar()
    assert text.startswith("2030-01-01 10:00:00")


def test_a_write_from_an_old_attempt_changes_nothing(database, launched):
    run, [instance] = launched
    with database.write() as tx:
        tasks.move_instances(tx, [(instance, replace(instance, attempt=1))])
    with pytest.raises(ConflictError), database.write() as tx:
        tasks.move_instances(tx, [(instance, replace(instance, state=TaskState.SUCCESS))])
    with database.read() as tx:
        assert tasks.list_instances(tx, run.id) == [replace(instance, attempt=1)]


def many_instances(tx, run):
    drafts = [TaskInstance(0, run.id, "t", index) for index in range(12)]
    return tasks.create_instances(tx, run, drafts, Shape(DEFINITION).tasks)


def test_many_moves_at_once_keep_their_values_and_their_order(database, launched):
    ending = {"end_date": NOW, "skips": ("é",), "loops_again": True, "reason": 'a "b"\n\\'}
    with database.write() as tx, tx.batching():
        made = many_instances(tx, launched[0])
        scheduled = [replace(each, state=TaskState.SCHEDULED) for each in made]
        running = [replace(each, state=TaskState.QUEUED, attempt=1) for each in made]
        running = [replace(each, start_date=NOW - timedelta(seconds=1.5)) for each in running]
        ended = [replace(each, state=TaskState.FAILED, **ending) for each in running]
        cleared = [replace(each, state=TaskState.NONE) for each in ended[:9]]
        for old, new in pairwise([made, scheduled, running, ended, cleared]):
            tasks.move_instances(tx, list(zip(old, new, strict=False)))
    with database.read() as tx:
        assert tasks.list_instances(tx, launched[0].id)[1:] == cleared + ended[9:]
        assert tx.execute(sa.text("SELECT max(duration) FROM task_instance")).scalar() == 1.5


def test_one_old_attempt_among_many_moves_stops_them_all(database, launched):
    with database.write() as tx:
        made = many_instances(tx, launched[0])
    known = [*made[1:], replace(made[0], attempt=5)]
    with pytest.raises(ConflictError), database.write() as tx:
        tasks.move_instances(tx, [(i, replace(i, state=TaskState.SUCCESS)) for i in known])
    with database.read() as tx:
        assert tasks.list_instances(tx, launched[0].id)[1:] == made


def test_a_run_ends_only_from_the_state_that_it_was_known_in(database, launched):
    run = launched[0]
    with pytest.raises(ConflictError, match="no longer"), database.write() as tx, tx.batching():
        runs.move_run(tx, replace(run, state=RunState.QUEUED), replace(run, state=RunState.FAILED))


@pytest.mark.parametrize("db_url", [None])
def test_sqlite_keeps_the_text_after_a_nul_in_each_of_many_rows(database, launched):
    keys = ["k\0one", "k\0two"]
    with database.write() as tx:
        sent = [NewEvent(ByUri("a"), partition_key=key) for key in keys]
        ids = [each.event.id for each in events.record_events(tx, sent, NOW)]
        assert [each.event.partition_key for each in events.list_recorded(tx, ids)] == keys


def test_a_delivery_is_consumed_once(database, launched):
    with database.write() as tx:
        events.record_events(tx, [NewEvent(ByUri("a"), extra={"text": "nul \0 and é"})], NOW)
        [pending] = deliveries.pending_deliveries(tx, "c")
        deliveries.consume_deliveries(tx, [pending.id], launched[0].id, NOW)
    with pytest.raises(ConflictError), database.write() as tx:
        deliveries.drop_deliveries(tx, [pending.id], "too late", NOW)
    with database.read() as tx:
        [event] = deliveries.triggering_events(tx, launched[0].id)
    assert event.extra == {"text": "nul \0 and é"}


def test_a_delivery_cannot_be_dropped_without_a_reason(database, launched):
    with pytest.raises(sa.exc.IntegrityError), database.write() as tx:
        events.record_events(tx, [NewEvent(ByUri("a"))], NOW)
        tx.execute(sa.text("UPDATE delivery SET state = 'dropped'"))


def test_one_unknown_asset_stops_all_of_a_tasks_events(database, launched):
    with database.write() as tx:
        with pytest.raises(NotFoundError, match="name 'b'"):
            events.record_events(tx, [NewEvent(ByUri("a")), NewEvent(ByName("b"))], NOW)
        assert deliveries.pending_deliveries(tx, "c") == []


def test_the_seat_has_one_holder_whom_a_nudge_wakes(database):
    seat = take_seat(database)
    with pytest.raises(ConflictError, match="already running"):
        take_seat(database)
    with database.write() as tx:
        write_lease(tx, Lease("me", "host", 1, NOW, True, seat.address, 32))
    assert not seat.was_rung()
    with database.write() as tx:
        leave_nudge(tx, Nudge())
    wait_for(seat.was_rung, "the bell")
    seat.close()
