"""Installing or removing a provider changes an asset's URI, and its events stay with it."""

from datetime import UTC, datetime

import sqlalchemy as sa

from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.events import NewEvent
from headwater.operations.lookup import asset_with_uri
from headwater.store import assets, events
from headwater.store.schema import asset_event

NOW = datetime(2024, 5, 6, tzinfo=UTC)
SHORT, FULL = "mysql://db/shop/orders", "mysql://db:3306/shop/orders"


def declare(tx, uri, *spellings):
    return assets.declare_asset(tx, AssetDefinition(uri, uri, spellings=spellings), NOW)


def test_the_asset_is_renamed_found_by_either_spelling_and_renamed_back(database):
    with database.write() as tx:
        before = declare(tx, SHORT)
        after = declare(tx, FULL, SHORT)
        assert (after.id, after.uri) == (before.id, FULL)
        assert asset_with_uri(tx, SHORT) == asset_with_uri(tx, FULL) == after
        assert declare(tx, FULL, SHORT) == after

        assert declare(tx, SHORT) == before
        assert assets.list_assets(tx) == [before]


def test_two_assets_that_turn_out_to_be_one_pool_their_events(database):
    with database.write() as tx:
        declare(tx, SHORT)
        kept = declare(tx, FULL)
        events.record_events(tx, [NewEvent(ByUri(SHORT)), NewEvent(ByUri(FULL))], NOW)
        declare(tx, FULL, SHORT)
        assert assets.list_assets(tx) == [kept]
        assert list(tx.execute(sa.select(asset_event.c.asset_id)).scalars()) == [kept.id] * 2
