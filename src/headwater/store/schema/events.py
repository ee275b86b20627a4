"""Assets, their events, and each event's deliveries."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Index, Integer, Table, Text

from headwater.model.partitions import Route
from headwater.store.columns import Encoded, Id, Moment, Prose
from headwater.store.schema.base import metadata, required, serial_id

asset = Table(
    "asset",
    metadata,
    serial_id(),
    required("uri", Text),
    required("name", Text),
    required("group", Text),
    required("extra", sa.JSON),
    required("created_at", Moment),
    required("updated_at", Moment),
    Index("asset_uri", "uri", unique=True),
    Index("asset_name", "name"),
)

asset_spelling = Table(
    "asset_spelling",
    metadata,
    Column("uri", Text, primary_key=True),
    required("asset_id", Id, ForeignKey("asset.id")),
)

# `role` is schedule, outlet or inlet; `kind` is uri, name or alias. A schedule has no task,
# and is owed every event after `after_event_id`. Only an audit reads that.
asset_link = Table(
    "asset_link",
    metadata,
    Column("dag_id", Text, ForeignKey("dag.dag_id"), primary_key=True),
    Column("role", Text, primary_key=True),
    Column("task_id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("after_event_id", Id),
    Index("asset_link_target", "target", "role"),
)

asset_event = Table(
    "asset_event",
    metadata,
    serial_id(),
    required("asset_id", Id, ForeignKey("asset.id")),
    required("timestamp", Moment),
    required("extra", sa.JSON),
    required("source_aliases", Encoded(tuple[str, ...])),
    Column("partition_key", Text),
    Column("partition_date", Moment),
    Column("source_dag_run_id", Id, ForeignKey("dag_run.id")),
    Column("source_dag_id", Text),
    Column("source_run_id", Text),
    Column("source_task_id", Text),
    required("source_map_index", Integer),
    Column("data_date", sa.Date),
    Column("version", Text),
    required("warnings", Encoded(tuple[str, ...])),
    Index("asset_event_asset", "asset_id", "id"),
    Index("asset_event_partition", "asset_id", "partition_key", "id"),
    Index("asset_event_day", "asset_id", "data_date", "id"),
    Index("asset_event_source", "source_dag_run_id"),
    Index("asset_event_sender", "source_dag_id", "id"),
    Index("asset_event_time", "timestamp"),
    sqlite_autoincrement=True,
)

alias_event = Table(
    "alias_event",
    metadata,
    Column("alias", Text, primary_key=True),
    Column("event_id", Id, ForeignKey("asset_event.id"), primary_key=True),
    Index("alias_event_event", "event_id"),
)

delivery = Table(
    "delivery",
    metadata,
    serial_id(),
    required("event_id", Id, ForeignKey("asset_event.id")),
    required("dag_id", Text, ForeignKey("dag.dag_id")),
    required("state", Text),
    Column("key", Text),
    Column("route", Encoded(Route)),
    Column("dag_run_id", Id, ForeignKey("dag_run.id")),
    Column("reason", Prose),
    required("created_at", Moment),
    Column("settled_at", Moment),
    sa.CheckConstraint(
        "(state = 'pending' AND dag_run_id IS NULL AND reason IS NULL)"
        " OR (state = 'consumed' AND dag_run_id IS NOT NULL AND reason IS NULL)"
        " OR (state = 'dropped' AND dag_run_id IS NULL AND reason IS NOT NULL)",
        name="delivery_accounted_for",
    ),
    Index("delivery_state", "dag_id", "state", "id"),
    Index("delivery_key", "dag_id", "key"),
    Index("delivery_run", "dag_run_id"),
    Index("delivery_event", "event_id"),
    sqlite_autoincrement=True,
)

# `key` is the matched value or partition key, or empty.
lull = Table(
    "lull",
    metadata,
    Column("dag_id", Text, ForeignKey("dag.dag_id"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("asset_id", Id, ForeignKey("asset.id"), primary_key=True),
    required("at", Moment),
)

idempotency_key = Table(
    "idempotency_key",
    metadata,
    Column("key", Text, primary_key=True),
    required("event_id", Id, ForeignKey("asset_event.id")),
    required("fingerprint", Text),
    required("created_at", Moment),
    Index("idempotency_key_age", "created_at"),
    Index("idempotency_key_event", "event_id"),
)
