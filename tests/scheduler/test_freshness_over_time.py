"""The real scheduler and store on a virtual clock, stopped and started at will."""

import math
from datetime import UTC, datetime, timedelta

import pytest

from headwater.executors.virtual import VirtualExecutor
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition
from headwater.model.errors import CheckFailedError, ConflictError
from headwater.model.findings import LoadError
from headwater.model.jobs import JobReport, SendAlert
from headwater.model.loading import FileLoad
from headwater.model.options import AssetPolicy
from headwater.model.settings import RunnerSettings, Settings
from headwater.operations.answers import answer
from headwater.operations.events import post_event
from headwater.operations.freshness import asset_health
from headwater.rules.asset_options import with_asset_options
from headwater.scheduler.loop import Scheduler
from headwater.store.assets import find_assets

URI = "s3://shop/orders"
DEFAULT = "json://localhost/default"


def hour(number):
    return datetime(2024, 3, 1, tzinfo=UTC) + timedelta(hours=number)


def file(name="a.py", **options):
    asset = AssetDefinition(URI, URI, policy=with_asset_options(AssetPolicy(), options))
    return FileLoad(name, dags=(DagDefinition(name[0], name, assets=(asset,)),))


class Post(VirtualExecutor):
    def __init__(self, loads, now, world):
        super().__init__(loads, now, None)
        self.world = world

    def send(self, ticket, message):
        assert isinstance(message, SendAlert)
        down = message.url in self.world.down
        if not down:
            self.world.received.append((message.url, message.alert.change.state))
        self.report(ticket, JobReport("It is down." if down else None))


class World:
    def __init__(self, database, home):
        self.database, self.received, self.down = database, [], set()
        self.settings = Settings(home, "", RunnerSettings(home, home), alerts=(DEFAULT,))

    def run(self, start, end, *loads):
        """A scheduler that lives from one hour to another."""
        executor = Post(loads, hour(start), self)
        executor.horizon = hour(end)
        options = {"clock": lambda: executor.now, "poll_seconds": math.inf}
        scheduler = Scheduler(self.settings, self.database, executor, answer, [].append, **options)
        try:
            while not executor.at_rest:
                scheduler.step()
        finally:
            scheduler.close()

    def post(self, at, extra=None, key=None):
        with self.database.write() as tx:
            [asset] = find_assets(tx, ByUri(URI))
            return post_event(tx, asset, extra or {}, hour(at), idempotency_key=key).event

    @property
    def health(self):
        with self.database.read() as tx:
            return asset_health(tx, find_assets(tx, ByUri(URI))[0])

    @property
    def history(self):
        return [(change.state, change.at) for change in reversed(self.health.history)]


@pytest.fixture
def world(database, tmp_path):
    return World(database, str(tmp_path))


def test_each_change_alerts_once_through_restarts_and_downtime(world):
    watched = file(freshness="2h")
    world.run(0, 1, watched)
    assert (world.health.freshness.state, world.received) == ("fresh", [])
    world.run(1.5, 9, watched)
    world.run(10, 11, watched)
    assert world.history == [("late", hour(2))]

    for moment in (12, 13, 14.5):
        world.post(moment)
    world.run(16, 16.1, watched)
    assert world.health.freshness.state == "fresh"
    world.post(20)
    world.run(30, 31, watched)
    changes = ["late", "recovered", "late", "recovered", "late"]
    assert world.history == list(zip(changes, map(hour, (2, 12, 16.5, 20, 22)), strict=True))
    assert world.received == [(DEFAULT, state) for state in changes]


def test_a_place_that_is_down_gets_its_alerts_later_in_order_and_holds_up_no_other(world):
    up, down = "json://localhost/up", "json://localhost/down"
    watched = file(freshness="10h", alerts=[down, up])
    world.down.add(down)
    world.run(0, 10.01, watched)
    world.post(10.02)
    world.run(10.02, 10.03, watched)
    assert world.received == [(up, "late"), (up, "recovered")]
    waiting = [each for each in world.health.alerts if each.state == "pending"]
    assert [(each.attempts, each.error) for each in waiting] == [(0, None), (6, "It is down.")]

    world.down.clear()
    world.run(11, 12, watched)
    assert world.received[2:] == [(down, "late"), (down, "recovered")]


def test_a_policy_follows_the_files_that_declare_it(world):
    bare, broken = file("b.py"), FileLoad("a.py", errors=(LoadError("a.py", "SyntaxError"),))
    world.run(0, 0.5, file(freshness="1h", min={"rows": 1}), bare)
    world.run(2, 3, broken, bare)
    assert world.history == [("late", hour(1))]
    with pytest.raises(CheckFailedError):
        world.post(3, {"rows": 0})

    world.run(4, 5, file(freshness="6h"), bare)
    assert world.history[1:] == [("recovered", hour(4))]
    assert world.health.policy == AssetPolicy(freshness=timedelta(hours=6))

    world.run(8, 20, bare)
    assert (world.health.policy, world.health.freshness) == (AssetPolicy(), None)
    assert len(world.received) == 2


def test_moving_a_rule_to_another_file_does_not_repeat_its_alert(world):
    world.run(0, 2, file(freshness="1h"), file("b.py"))
    world.run(3, 9, file(), file("b.py", freshness="1h"))
    assert world.health.freshness.state == "late"
    assert world.received == [(DEFAULT, "late")]


def test_a_key_gives_its_first_event_for_a_week(world):
    world.run(0, 0, file())
    first = world.post(1, {"rows": 0, "day": 1}, "k")
    world.run(2, 2, file(min={"rows": 1}))
    assert world.post(7 * 24, {"day": 1, "rows": 0}, "k") == first
    with pytest.raises(ConflictError, match=f"was used for event {first.id}"):
        world.post(7 * 24, {"rows": 5}, "k")
    assert world.post(7 * 24 + 1, {"rows": 5}, "k").id == first.id + 1

    with pytest.raises(CheckFailedError):
        world.post(200, {"rows": 0}, "refused")
    assert world.post(200, {"rows": 1}, "refused").id == first.id + 2
