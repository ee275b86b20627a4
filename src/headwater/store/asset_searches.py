"""Searching assets."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.events import StoredAsset
from headwater.model.runs import DagStatus
from headwater.model.searches import Criterion, Found, Search
from headwater.store.assets import ASSET_COLUMNS
from headwater.store.database import Transaction
from headwater.store.schema import alias_event, asset, asset_event, asset_link, dag
from headwater.store.searching import Expression, Field, meets, search_keys

_A, _E, _L = asset.c, asset_event.c, asset_link.c
_PRESENT = _L.dag_id.in_(sa.select(dag.c.dag_id).where(dag.c.status != DagStatus.REMOVED.value))
# As a subquery, it makes SQLite begin with the events that came by an alias, not with all.
_ALIASED_ASSET = sa.select(_E.asset_id).where(_E.id == alias_event.c.event_id).scalar_subquery()


class AssetRow(Record, frozen=True):
    asset: StoredAsset
    created_at: datetime
    updated_at: datetime
    last_event_id: int | None
    last_event_at: datetime | None


def _linked(*conditions: Expression) -> Expression:
    targets = sa.select(_L.target).where(_PRESENT, *conditions)
    by_uri, by_name = (targets.where(_L.kind == kind) for kind in ("uri", "name"))
    return sa.or_(_A.uri.in_(by_uri), _A.name.in_(by_name))


def _active(criterion: Criterion) -> Expression:
    in_use = sa.or_(_linked(), _A.id.in_(sa.select(_ALIASED_ASSET).select_from(alias_event)))
    return in_use if criterion.value else ~in_use


_FIELDS: dict[str, Field] = {
    **dict(_A.items()),
    "dag_id": lambda criterion: _linked(meets(_L.dag_id, criterion)),
    "active": _active,
}


def find_asset_rows(tx: Transaction, search: Search) -> Found[AssetRow]:
    found = search_keys(tx, _A.id, _FIELDS, search)
    last = sa.select(_E.id).where(_E.asset_id == _A.id).order_by(_E.id.desc()).limit(1)
    lasts = (last.with_only_columns(column).scalar_subquery() for column in (_E.id, _E.timestamp))
    query = sa.select(*ASSET_COLUMNS, _A.created_at, _A.updated_at, *lasts)
    rows = tx.execute(query.where(_A.id.in_(found.items)))
    return found.map({r[0]: AssetRow(StoredAsset(*r[:5]), *r[5:]) for r in rows}.__getitem__)


def get_asset(tx: Transaction, asset_id: int) -> StoredAsset | None:
    row = tx.execute(sa.select(*ASSET_COLUMNS).where(_A.id == asset_id)).first()
    return None if row is None else StoredAsset(*row)


def aliases_of(tx: Transaction, asset_ids: Sequence[int]) -> dict[int, list[str]]:
    """The aliases that have stood for each asset."""
    found: dict[int, list[str]] = {asset_id: [] for asset_id in asset_ids}
    pairs = sa.select(_ALIASED_ASSET, alias_event.c.alias).distinct()
    for asset_id, alias in tx.execute(pairs.order_by(alias_event.c.alias)):
        if asset_id in found:
            found[asset_id].append(alias)
    return found


def alias_names(tx: Transaction) -> list[str]:
    query = sa.select(_L.target).distinct().where(_L.kind == "alias", _PRESENT)
    return sorted(tx.execute(query).scalars())
