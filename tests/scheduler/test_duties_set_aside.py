"""A fault in freshness, alerts, triggers or callbacks rests its one subject, and loses nothing."""

import contextlib
from datetime import timedelta

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from headwater.model.assets import AssetDefinition, ByUri, TriggerCall, Watcher
from headwater.model.happenings import FreshnessChanged, Trouble
from headwater.model.jobs import JobReport, RunCallback, StartTrigger
from headwater.model.options import AssetPolicy
from headwater.scheduler import duties
from tests.scheduler.test_containment import PRODUCER, SECOND, World, consumer

pytestmark = pytest.mark.parametrize("db_url", [None], ids=["sqlite"])


@pytest.fixture
def world(database, tmp_path):
    made = World(database, tmp_path)
    with contextlib.closing(made.scheduler):
        yield made


@contextlib.contextmanager
def refusing(world, action):
    """The store refuses one kind of statement, as it would with a damaged row."""
    with world.database.write() as tx:
        tx.execute(
            sa.text(f"CREATE TRIGGER bad BEFORE {action} BEGIN SELECT RAISE(ABORT, 'no'); END")
        )
    yield
    with world.database.write() as tx:
        tx.execute(sa.text("DROP TRIGGER bad"))


def sit_out_the_rest(world):
    world.now += duties.REST
    world.settle()


def set_aside(world):
    messages = (each.message for each in world.heard if isinstance(each, Trouble))
    return [each.partition(" is set aside")[0] for each in messages if " is set aside" in each]


def changes(world):
    told = (each.change for each in world.heard if isinstance(each, FreshnessChanged))
    return [(change.uri, change.state) for change in told]


def watched_for(age, *uris):
    policy = AssetPolicy(age, alerts=("json://pager",))
    return replace(PRODUCER, assets=tuple(AssetDefinition(u, u, policy=policy) for u in uris))


def test_one_assets_freshness_rests_while_the_others_and_the_runs_go_on(world):
    with refusing(world, "INSERT ON freshness_change WHEN NEW.uri = 'b'"):
        world.load(watched_for(50 * SECOND, "a", "b"))
        assert changes(world) == [("a", "late")]
        assert world.play() == [("p", "success")]
    assert set_aside(world) == ["The freshness of b"]
    sit_out_the_rest(world)
    assert changes(world).count(("b", "late")) == 1


def test_an_event_that_came_during_the_rest_counts_afterwards(world):
    world.load(watched_for(timedelta(minutes=6), "a"))
    with refusing(world, "UPDATE ON asset_freshness"):
        assert world.play() == [("p", "success")]
    world.now += duties.REST - timedelta(minutes=1, seconds=-30)
    world.scheduler.step()
    assert set_aside(world) == ["The freshness of a"]
    last_event = world.rows("SELECT timestamp FROM asset_event")
    assert world.rows("SELECT last_event_at FROM asset_freshness") == last_event
    assert changes(world) == []


def test_an_alert_rests_while_the_others_are_sent(world):
    with refusing(world, "UPDATE ON alert WHEN NEW.id = 1"):
        world.load(watched_for(50 * SECOND, "a", "b"))
        assert world.rows("SELECT state FROM alert ORDER BY id") == [("pending",), ("sent",)]
    assert set_aside(world) == ["Alert 1"]
    sit_out_the_rest(world)
    assert world.rows("SELECT DISTINCT state FROM alert") == [("sent",)]


def test_an_outbox_that_cannot_be_read_does_not_stop_the_runs(world):
    with refusing(world, "UPDATE ON alert"):
        world.load(watched_for(50 * SECOND, "b"))
    with world.database.write() as tx:
        tx.execute(sa.text("UPDATE alert SET callback = 'damaged'"))
    sit_out_the_rest(world)
    assert set_aside(world) == ["Alert 1", "The sending of alerts"]
    assert world.play() == [("p", "success")]


def test_a_callback_rests_and_then_runs_once(world):
    def perform(ticket, job):
        if isinstance(job, RunCallback):
            called.append(job.run.id)
            world.report(ticket, JobReport())
        else:
            world.perform(ticket, job)

    called, world._perform = [], perform
    world.load(replace(PRODUCER, has_success_callback=True))
    with refusing(world, "DELETE ON callback WHEN OLD.dag_run_id = 1"):
        world.play()
        assert world.play() == [("p", "success")] * 2
        assert called == [2]
    sit_out_the_rest(world)
    assert called == [2, 1]


def test_a_watcher_rests_while_the_others_run(world, monkeypatch):
    def log_of(home, uri):
        if uri == "a":
            raise ValueError("It has no log.")
        return uri

    def send(ticket, message):
        if isinstance(message, StartTrigger):
            started.append(message.asset.uri)

    started, world.send = [], send
    watchers = (Watcher("w", TriggerCall("own.Trigger", "{}")),)
    assets = tuple(AssetDefinition(uri, uri, watchers=watchers) for uri in "ab")
    of_a = replace(consumer("of_a"), assets=assets)
    of_b = replace(of_a, dag_id="of_b", schedule=replace(of_a.schedule, condition=ByUri("b")))
    with monkeypatch.context() as patch:
        patch.setattr("headwater.scheduler.triggers.watcher_log", log_of)
        world.load(of_a, of_b)
    assert (started, set_aside(world)) == (["b"], ["The watching of a"])
    sit_out_the_rest(world)
    assert started == ["b", "a"]
