import asyncio
import threading
from datetime import date

import pytest
import sqlalchemy as sa

from headwater.api.posting import EventDetails, Post, post_all, post_each
from headwater.api.shuttle import Shuttle
from headwater.model.access import Caller, Role
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.errors import (
    CheckFailedError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
)
from headwater.model.options import AssetPolicy, Bound, Gathering
from headwater.model.runs import Dag
from headwater.store import assets, audit, dags, events, nudges, policies
from tests.support.stocked import day

ORDERS = "s3://shop/orders"
ALICE, BOB = Caller("alice", Role.OPERATOR), Caller("bob", Role.POSTER, prefixes=("s3://other",))


@pytest.fixture
def store(database):
    with database.write() as tx:
        assets.declare_asset(tx, AssetDefinition(ORDERS, ORDERS), day(1))
        policies.declare_policy(tx, ORDERS, "f.py", AssetPolicy(bounds=(Bound("rows", 1),)))
        for dag_id, gathering in (("by_shop", Gathering(match="shop")), ("plain", Gathering())):
            schedule = Schedule(condition=ByUri(ORDERS), gathering=gathering)
            definition = DagDefinition(dag_id, "f.py", schedule=schedule)
            version = dags.keep_version(tx, definition, dags.keep_source(tx, ""), day(1))
            dags.register_dag(tx, Dag(dag_id, "f.py", version, False), definition)
            assets.link_dag(tx, definition)
    return database


def sent(rows=1, *, by=ALICE, uri=ORDERS, key=None, shop="north", **details):
    return Post(by, uri, EventDetails(extra={"rows": rows, "shop": shop}, **details), key)


def stored(database):
    """As the scheduler reads them."""
    with database.write() as tx:
        return events.list_recorded(tx, [note.event_id for note in nudges.take_nudges(tx)])


def test_posts_that_share_a_commit_fail_alone(store):
    posts = [
        sent(1, shop="\"é'\\", data_date="2024-03-01"),
        sent(0),
        sent(by=BOB),
        sent(uri="s3://shop/absent"),
        sent(data_date="never"),
        sent(2, key="k"),
        sent(2, key="k"),
        sent(3, key="k"),
        sent(4, partition_key="p"),
    ]
    first, *refused, keyed, repeat, clash, last = post_each(store, posts)
    kinds = [CheckFailedError, ForbiddenError, NotFoundError, InvalidError, ConflictError]
    assert [type(each) for each in (*refused, clash)] == kinds
    assert repeat == keyed
    assert stored(store) == [first, keyed, last]
    assert (first.event.data_date, first.delivered_to) == (date(2024, 3, 1), ("by_shop", "plain"))


def test_a_post_that_the_database_refuses_does_not_take_the_others_along(store):
    rule = "NEW.partition_key = 'bad'"
    with store.write() as tx:
        tx.connection.exec_driver_sql(
            f"CREATE TRIGGER bad BEFORE INSERT ON asset_event WHEN {rule}"
            " BEGIN SELECT RAISE(ABORT, 'bad'); END"
            if store.sqlite_file
            else "ALTER TABLE asset_event ADD CHECK (partition_key != 'bad')"
        )
    first, bad, last = post_each(store, [sent(1), sent(2, partition_key="bad"), sent(3)])
    assert isinstance(bad, sa.exc.IntegrityError)
    assert stored(store) == [first, last]


def test_a_version_is_judged_against_earlier_events_of_the_same_batch(store):
    shops = ("north", "south", "north")
    recorded = post_all(store, [sent(shop=shop, version="v1") for shop in shops])
    assert [each.delivered_to for each in recorded] == [("by_shop", "plain"), ("by_shop",), ()]
    assert stored(store) == recorded
    with store.read() as tx:
        assert [(e.actor, e.subject) for e in audit.list_entries(tx, 9)] == [("alice", ORDERS)]


def test_a_batch_names_its_first_fault_and_leaves_nothing(store):
    with pytest.raises(CheckFailedError, match=r"events\[1\]: .* No event was recorded"):
        post_all(store, [sent(1, key="k"), sent(0), sent(by=BOB)])
    assert stored(store) == []
    assert post_each(store, [sent(2, key="k")]) == stored(store)


def test_a_request_never_joins_a_trip_that_has_left():
    trips, has_left, may_return = [], threading.Event(), threading.Event()

    def trip(requests):
        trips.append(requests)
        has_left.set()
        may_return.wait()
        return [ValueError() if each == "bad" else each.upper() for each in requests]

    async def ask():
        shuttle = Shuttle(trip)
        asked = [asyncio.create_task(shuttle.ask("early"))]
        await asyncio.to_thread(has_left.wait)
        asked += [asyncio.create_task(shuttle.ask(each)) for each in ("gone", "bad", "late")]
        await asyncio.sleep(0)
        asked[1].cancel()
        may_return.set()
        return await asyncio.gather(*asked, return_exceptions=True)

    early, _, bad, late = asyncio.run(ask())
    assert trips == [["early"], ["gone", "bad", "late"]]
    assert (early, type(bad), late) == ("EARLY", ValueError, "LATE")


def test_clients_that_come_straight_back_share_the_next_trip_and_one_that_left_holds_up_nobody():
    trips = []

    def trip(requests):
        trips.append(sorted(requests))
        return requests

    async def client(shuttle, name, posts, detours):
        for _ in range(posts):
            await shuttle.ask(name)
            for _ in range(detours):
                await asyncio.sleep(0)

    async def ask():
        shuttle = Shuttle(trip, may_block=False, linger_seconds_each=1)
        await asyncio.gather(client(shuttle, "quick", 3, 0), client(shuttle, "slow", 2, 1))

    asyncio.run(ask())
    assert trips == [["quick", "slow"], ["quick", "slow"], ["quick"]]


def test_rows_that_are_written_together_keep_what_tells_them_apart(store):
    extras = [{"rows": 1, "a": 1}, {"rows": 1, "a": True}, {"rows": 1, "a": "\\u0000 😀"}]
    versions, dates = ["007", None, "1.0"], [None, "2024-03-01", None]
    posts = [
        Post(ALICE, ORDERS, EventDetails(extra=extra, version=version, data_date=day), None)
        for extra, version, day in zip(extras, versions, dates, strict=True)
    ]
    recorded = post_all(store, posts)
    assert repr([each.event for each in stored(store)]) == repr([each.event for each in recorded])
