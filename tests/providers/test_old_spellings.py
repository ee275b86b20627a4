"""What was written with an asset's URI still holds after a provider has respelt it."""

from datetime import UTC, datetime

import pytest

from headwater.api.posting import postable_asset
from headwater.model.access import Caller, Role
from headwater.model.assets import AssetDefinition, ByAlias
from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.errors import ForbiddenError, NotFoundError
from headwater.model.loading import FileLoad
from headwater.rules import sections
from headwater.store.assets import declare_asset

OLD, NEW = "mysql://db/shop/orders", "mysql://db:3306/shop/orders"
ORDERS = AssetDefinition(NEW, "orders", spellings=(OLD,))


def test_a_section_still_holds():
    written = sections.sections_of({"assets": {OLD: {"external": True}}})
    task = TaskDefinition("t", outlets=(ByAlias("any"),))
    dag = DagDefinition("d", "d.py", (task,), assets=(ORDERS,))
    load = sections.apply_sections(FileLoad("d.py", dags=(dag,)), written)
    assert load.dags[0].assets[0].policy.external
    assert list(sections.unknown_sections(written, [load])) == []
    assert sections.assets_behind_aliases(written, [load]) == ()


def test_a_token_for_either_spelling_posts_by_both(database):
    with database.write() as tx:
        declare_asset(tx, ORDERS, datetime.now(UTC))
        for prefix in ("mysql://db:3306/shop", "mysql://db/shop"):
            caller = Caller("token:shop", Role.POSTER, prefixes=(prefix,))
            for uri in (OLD, NEW):
                assert postable_asset(tx, caller, uri).uri == NEW
        with pytest.raises(NotFoundError):
            postable_asset(tx, caller, "mysql://db/shop/absent")
        outsider = Caller("token:other", Role.POSTER, prefixes=("mysql://db/other",))
        for uri in (OLD, NEW, "mysql://db/shop/absent"):
            with pytest.raises(ForbiddenError):
                postable_asset(tx, outsider, uri)
