"""Variables, pools and stored state, on each kind of database."""

import pytest

from headwater.model.assets import AssetDefinition, ByName, ByUri
from headwater.model.errors import NotFoundError
from headwater.model.queries import StateScope
from headwater.model.runs import Pool
from headwater.model.secrets import Variable
from headwater.store import assets, pools, secrets, states
from headwater.store.nudges import Nudge, take_nudges
from tests.support.stocked import day


def test_a_variable_keeps_its_description_and_nudges_on_each_change(database):
    with database.write() as tx:
        secrets.put_variable(tx, Variable("a_%", "one", "why"))
        secrets.put_variable(tx, Variable("a_%", "two\0"))
        secrets.put_variable(tx, Variable("abc", ""))
        assert secrets.get_variable(tx, "a_%") == Variable("a_%", "two\0", "why")
        assert secrets.list_variable_keys(tx, "a_") == ["a_%"]
        take_nudges(tx)
        assert [secrets.delete_variable(tx, "abc") for _ in range(2)] == [True, False]
        assert take_nudges(tx) == [Nudge(variable="abc")]


def test_the_default_pool_exists_until_it_is_replaced(database):
    with database.write() as tx:
        assert [(pool.name, pool.slots) for pool in pools.list_pools(tx)] == [("default_pool", 128)]
        pools.put_pool(tx, Pool("api", 2, include_deferred=True))
        pools.put_pool(tx, Pool("default_pool", 4))
        assert pools.list_pools(tx) == [Pool("default_pool", 4), Pool("api", 2, "", True)]


def test_state_belongs_to_one_owner_and_expires(database):
    with database.write() as tx:
        asset = assets.declare_asset(tx, AssetDefinition("s3://a/b", "orders", named=True), day(1))
        of_asset, of_task = StateScope(asset=ByUri(asset.uri)), StateScope(asset.id)
        states.set_state(tx, of_asset, "mark", "1", day(3))
        states.set_state(tx, of_task, "mark", "2", None)
        assert states.get_state(tx, StateScope(asset=ByName("orders")), "mark", day(2)) == "1"
        assert states.get_state(tx, of_asset, "mark", day(3)) is None
        states.delete_state(tx, of_asset, None)
        assert states.get_state(tx, of_asset, "mark", day(2)) is None
        assert states.get_state(tx, of_task, "mark", day(9)) == "2"
        with pytest.raises(NotFoundError, match="'other' is not one known asset"):
            states.get_state(tx, StateScope(asset=ByName("other")), "mark", day(1))
