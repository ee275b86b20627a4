"""Assets' policies, their freshness, and the outbox of alerts."""

from sqlalchemy import Column, ForeignKey, Index, Integer, Table, Text

from headwater.model.freshness import FreshnessChange, FreshnessRule
from headwater.model.options import AssetFunction, AssetPolicy
from headwater.store.columns import Encoded, Id, Moment, Prose
from headwater.store.schema.base import metadata, required, serial_id

# What one file says of one asset. `sealed_urls` has its alert URLs, encrypted, by label.
asset_policy = Table(
    "asset_policy",
    metadata,
    Column("uri", Text, primary_key=True),
    Column("file", Text, primary_key=True),
    required("policy", Encoded(AssetPolicy)),
    required("sealed_urls", Encoded(dict[str, str])),
    Index("asset_policy_file", "file"),
)

asset_freshness = Table(
    "asset_freshness",
    metadata,
    Column("uri", Text, primary_key=True),
    required("rule", Encoded(FreshnessRule)),
    required("began", Moment),
    required("state", Text),
    required("since", Moment),
    required("due_at", Moment),
    Column("last_event_at", Moment),
)

freshness_change = Table(
    "freshness_change",
    metadata,
    serial_id(),
    required("uri", Text),
    required("change", Encoded(FreshnessChange)),
    Index("freshness_change_asset", "uri", "id"),
)

alert = Table(
    "alert",
    metadata,
    serial_id(),
    required("change_id", Id, ForeignKey("freshness_change.id")),
    required("destination", Text),
    Column("sealed_url", Text),
    Column("callback", Encoded(AssetFunction)),
    required("state", Text),
    required("attempts", Integer),
    Column("next_attempt_at", Moment),
    Column("settled_at", Moment),
    Column("error", Prose),
    Index("alert_state", "state"),
    Index("alert_change", "change_id"),
    sqlite_autoincrement=True,
)
