"""Links stepped by hand, between real stores that are served on loopback."""

import tomllib
import zlib
from contextlib import ExitStack, closing
from datetime import UTC, date, datetime

import pytest
from msgspec.structs import replace

from headwater.app.peers import duties_of
from headwater.app.stores import open_store
from headwater.model.access import Caller, Role
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.errors import InvalidError
from headwater.operations.events import post_event
from headwater.operations.explain import explain_asset
from headwater.operations.peers import link_statuses, register_peers
from headwater.operations.tokens import create_token
from headwater.project.settings import load_settings
from headwater.rules.crossings import Sighting, crossing_of, extra_with_trail
from headwater.rules.lint import lint
from headwater.rules.peer_options import read_peers
from headwater.store import assets, leases, peers
from headwater.store.listings import newest_events
from tests.support.project import free_port
from tests.support.served import serving
from tests.support.stocked import isolate


def now():
    return datetime.now(UTC)


class System:
    def __init__(self, stack, folder, name, monkeypatch, db=None):
        self.name, self.settings = name, load_settings(None, home=str(folder / name), db=db)
        self.database = stack.enter_context(closing(open_store(self.settings, True, False)))
        self.url = str(stack.enter_context(serving(self.database, self.settings)).base_url)
        with self.database.write() as tx:
            _, secret = create_token(tx, Caller("admin", Role.ADMIN), "peer", Role.OPERATOR, now())
            leases.write_lease(
                tx, leases.Lease("me", "here", 1, now().replace(year=2200), True, "", 1)
            )
        monkeypatch.setenv(f"TOKEN_{name}", secret)

    def declare(self, uri):
        with self.database.write() as tx:
            return assets.declare_asset(tx, AssetDefinition(uri, uri), now())

    def post(self, uri, extra=None, **details):
        asset = self.declare(uri)
        with self.database.write() as tx:
            post_event(tx, asset, extra or {}, now(), **details)

    def events(self, uri):
        asset = self.declare(uri)
        with self.database.read() as tx:
            return newest_events(tx, 1000, asset.id)[::-1]

    def numbers(self, uri):
        return [event.extra["n"] for event in self.events(uri)]

    def link(self, name, other, **given):
        section = {"kind": "headwater", "url": other.url, "token": f"$TOKEN_{other.name}"}
        with self.database.write() as tx:
            register_peers(tx, read_peers({name: section | given}), now())

    def statuses(self):
        with self.database.read() as tx:
            return link_statuses(tx, now())


def settle(*systems, rounds=2):
    """Every round is a restart: nothing but the stores is kept."""
    for _ in range(rounds):
        for system in systems:
            for duty in duties_of(system.database, system.settings):
                duty.step()
                duty.hang_up()


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    with ExitStack() as stack:
        patch, folder = (
            stack.enter_context(pytest.MonkeyPatch.context()),
            tmp_path_factory.mktemp("p"),
        )
        isolate(patch, folder)
        yield [System(stack, folder, name, patch) for name in "abc"]


@pytest.fixture
def uri(request, three):
    uri = f"s3://lake/{zlib.crc32(request.node.name.encode()):08x}"
    for system in three:
        system.declare(uri)
    return uri


@pytest.mark.parametrize("kind", ["headwater", "airflow2", "airflow3"])
def test_watching_and_forwarding_one_asset_gives_each_side_each_event_once(three, uri, kind):
    a, b, _ = three
    b.post(uri, {"n": 0})
    a.link(uri, b, kind=kind, watch=[uri], forward=[f"{uri}*"])
    a.post(uri, {"n": 1}, data_date=date(2024, 3, 1), version="v1")
    b.post(uri, {"n": 2}, data_date=date(2024, 3, 2), version="v2")
    settle(a, rounds=3)
    assert [status.link.problem for status in a.statuses()] == [None, None]
    assert (a.numbers(uri), b.numbers(uri)) == ([1, 2], [0, 2, 1])
    assert (a.events(uri)[1].data_date, a.events(uri)[1].version) == (date(2024, 3, 2), "v2")
    assert b.events(uri)[2].extra["headwater"]["data_date"] == "2024-03-01"


def test_a_ring_stops_also_through_a_side_that_is_treated_as_airflow(three, uri):
    a, b, c = three
    a.link(uri, b, forward=[uri])
    b.link(uri, c, kind="airflow2", forward=[uri])
    c.link(uri, a, forward=[uri], watch=[uri])
    for number, system in enumerate(three):
        system.post(uri, {"n": number})
    settle(a, b, c, rounds=3)
    assert [sorted(system.numbers(uri)) for system in three] == [[0, 1, 2]] * 3


def test_a_lost_answer_makes_no_second_event(three, uri):
    a, b, _ = three
    a.link(uri, b, forward=[uri])
    [before] = a.statuses()
    a.post(uri, {"n": 1}, version="v1")
    settle(a, rounds=1)
    with a.database.write() as tx:
        peers.put_link(tx, before.link)
    settle(a, rounds=1)
    assert [event.version for event in b.events(uri)] == ["v1"]


def test_events_wait_through_an_outage_which_why_names(three, uri):
    a, b, _ = three
    a.link(uri, b, watch=[uri], forward=[uri], url=f"http://127.0.0.1:{free_port()}")
    a.post(uri, {"n": 1})
    b.post(uri, {"n": 2})
    watcher, forwarder = duties_of(a.database, a.settings)
    assert [watcher.step(), watcher.step(), forwarder.step()] == [0.5, 1, 0.5]
    assert [(s.state, s.waiting) for s in a.statuses()] == [
        ("unreachable", None),
        ("unreachable", 1),
    ]
    found = explain_asset(a.database, uri, now())
    assert found.causes[-1].code == "peer_unreachable"
    assert "forwarded to peer" in found.notes[-1]
    a.link(uri, b, watch=[uri], forward=[uri])
    settle(a)
    assert (a.numbers(uri), b.numbers(uri)) == ([1, 2], [2, 1])
    assert [status.state for status in a.statuses()] == ["ok", "ok"]


def test_a_wrong_token_refuses_nothing_and_is_not_repeated(three, uri, monkeypatch):
    a, b, _ = three
    monkeypatch.setenv("TOKEN_b", "hw_wrong")
    a.link(uri, b, forward=[uri])
    a.post(uri)
    settle(a, rounds=1)
    [status] = a.statuses()
    assert (status.waiting, status.refused) == (1, 0)
    assert "does not accept the login" in status.link.problem
    assert "hw_wrong" not in repr(status)


@pytest.mark.parametrize("kind", ["headwater", "airflow2"])
def test_a_refused_event_is_kept_blocks_nothing_and_can_be_retried(three, uri, kind):
    a, b, _ = three
    a.link(uri, b, kind=kind, forward=[f"{uri}*"])
    a.post(unknown := f"{uri}/new", {"n": 1})
    a.post(uri, {"n": 2})
    settle(a, rounds=1)
    assert b.numbers(uri) == [2]
    b.declare(unknown)
    with a.database.write() as tx:
        [refusal] = peers.list_refusals(tx, uri, 10)
        peers.ask_for_retries(tx, uri)
    assert unknown in refusal.reason
    settle(a, rounds=1)
    assert (b.numbers(unknown), a.statuses()[0].refused) == ([1], 0)


def test_a_watcher_finds_its_place_again_in_a_restored_store(three, uri):
    a, b, _ = three
    a.link(uri, b, watch=[uri])
    b.post(uri, {"n": 1})
    settle(a, rounds=1)
    link = a.statuses()[0].link
    with a.database.write() as tx:
        peers.put_link(tx, replace(link, position=replace(link.position, event_id=10**6)))
    b.post(uri, {"n": 2})
    [watcher] = duties_of(a.database, a.settings)
    watcher.step(), watcher.step(), watcher.hang_up()
    assert a.numbers(uri) == [1, 2]


def test_a_backlog_of_several_pages_arrives_in_order_on_either_database(
    three, uri, db_url, tmp_path, monkeypatch
):
    b = three[1]
    with ExitStack() as stack:
        d = System(stack, tmp_path, "d", monkeypatch, db_url)
        d.link("b", b, kind="airflow3", watch=["s3://lake/*"])
        asset = b.declare(uri)
        with b.database.write() as tx:
            for number in range(105):
                post_event(tx, asset, {"n": number}, now())
        settle(d)
        assert d.numbers(uri) == list(range(105))
        assert d.statuses()[0].refused == 0


def test_a_task_that_copies_an_extra_makes_a_new_event():
    first = crossing_of(Sighting(id=1, timestamp=now(), version="v1"), "a")
    copy = Sighting(id=2, timestamp=now(), extra=extra_with_trail(first))
    assert crossing_of(copy, "a") == first
    own = crossing_of(replace(copy, source_dag_id="d"), "a")
    assert (own.origin[:2], own.version, own.extra) == ("2@", None, {})


def test_followed_assets_count_as_produced():
    def codes(uri):
        declared, schedule = (AssetDefinition(uri, uri),), Schedule(condition=ByUri(uri))
        dag = DagDefinition("d", "d.py", schedule=schedule, assets=declared)
        return [each.code for each in lint([dag], {}, True, now(), ["s3://raw/*", "s3://x/orders"])]

    assert codes("s3://raw/a") == codes("s3://x/orders") == []
    assert (codes("s3://x/ordres"), codes("s3://y/z")) == (["near-miss-uri"], ["no-producer"])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('token = "hush"', "must name an environment variable"),
        ('url = "http://u:hush@h"', "must not hold a login"),
        ('connection = "c"', "needs one login"),
        ('wacth = ["a"]', "watch"),
        ('watch = "a"', "must be a list"),
        ('overlap = "1m"', "only for Airflow"),
    ],
)
def test_a_wrong_section_is_named_and_no_secret_is_repeated(line, complaint):
    section = {"kind": "headwater", "url": "http://h", "token": "$T", "watch": ["a"]}
    with pytest.raises(InvalidError, match=rf"peers\.p.*{complaint}") as raised:
        read_peers({"p": section | tomllib.loads(line)})
    assert "hush" not in str(raised.value)
