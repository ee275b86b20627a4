"""An asset's policy with its freshness and alerts, and the outbox."""

from headwater.model.assets import AssetPointer
from headwater.model.base import Record
from headwater.model.events import StoredAsset
from headwater.model.freshness import Alert, AlertState, Freshness, FreshnessChange
from headwater.model.options import AssetPolicy
from headwater.model.queries import AssetChecks
from headwater.store import alerts, assets, freshness, policies
from headwater.store.database import Transaction


class AssetHealth(Record, frozen=True):
    policy: AssetPolicy
    """Merged over all files. Its `alerts` are labels, not URLs."""
    freshness: Freshness | None
    """As the scheduler last judged it; None if the asset has no rule."""
    history: list[FreshnessChange]
    alerts: list[Alert]


def asset_health(tx: Transaction, asset: StoredAsset, limit: int = 20) -> AssetHealth:
    """With the newest `limit` changes and alerts, newest first."""
    return AssetHealth(
        policies.get_policy(tx, asset.uri),
        freshness.list_freshness(tx, asset.uri).get(asset.uri),
        freshness.list_changes(tx, asset.uri, limit),
        alerts.list_alerts(tx, limit, asset.uri),
    )


def checks_of(tx: Transaction, pointer: AssetPointer) -> AssetChecks | None:
    asset = next(iter(assets.find_assets(tx, pointer)), None)
    return None if asset is None else AssetChecks(asset, policies.get_policy(tx, asset.uri).checks)


def list_outbox(
    tx: Transaction, limit: int, asset: StoredAsset | None = None, state: AlertState | None = None
) -> list[Alert]:
    """Newest first."""
    return alerts.list_alerts(tx, limit, asset.uri if asset else None, state)
