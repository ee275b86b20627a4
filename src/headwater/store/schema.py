"""The tables. `dag_run`, `task_instance`, `asset` and `asset_event` keep Airflow's column names."""

from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Boolean, Column, Float, ForeignKey, Index, Integer, Table, Text

from headwater.model.definitions import DagDefinition, Schedule
from headwater.model.findings import Finding, LoadError
from headwater.model.freshness import FreshnessChange, FreshnessRule
from headwater.model.installation import ProjectFacts
from headwater.model.loading import Basis
from headwater.model.metrics import Tally
from headwater.model.options import AssetFunction, AssetPolicy
from headwater.model.partitions import Route
from headwater.model.peers import Crossing, PeerLink
from headwater.model.remote import News, Order, Presence, Verdict
from headwater.model.runs import TaskInstance
from headwater.model.timetables import Tick
from headwater.store.columns import Encoded, Id, Moment, Prose

metadata = sa.MetaData()


def _id() -> Column[int]:
    return Column("id", Id, primary_key=True)


def _required(name: str, kind: Any, *more: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=False)


dag_file = Table(
    "dag_file",
    metadata,
    Column("file", Text, primary_key=True),
    _required("errors", Encoded(tuple[LoadError, ...])),
    _required("findings", Encoded(tuple[Finding, ...])),
    _required("loaded_at", Moment),
    Column("basis", Encoded(Basis)),
    Column("secrets_digest", Text),
)

dag_source = Table(
    "dag_source",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("text", Prose),
)

dag_version = Table(
    "dag_version",
    metadata,
    _id(),
    _required("dag_id", Text),
    _required("digest", Text),
    _required("definition", Encoded(DagDefinition)),
    _required("source_digest", Text, ForeignKey("dag_source.digest")),
    _required("created_at", Moment),
    Index("dag_version_digest", "dag_id", "digest", unique=True),
)

dag = Table(
    "dag",
    metadata,
    Column("dag_id", Text, primary_key=True),
    _required("file", Text),
    _required("version_id", Id, ForeignKey("dag_version.id")),
    _required("is_paused", Boolean),
    _required("status", Text),
    Column("status_since", Moment),
    _required("dialect", Text),
    _required("schedule", Encoded(Schedule)),
    Column("last_tick", Encoded(Tick)),
    Column("next_tick", Encoded(Tick)),
    Column("clock_error", Prose),
    Column("round_ends", Moment),
    Column("unpaused_at", Moment),
)

asset = Table(
    "asset",
    metadata,
    _id(),
    _required("uri", Text),
    _required("name", Text),
    _required("group", Text),
    _required("extra", sa.JSON),
    _required("created_at", Moment),
    _required("updated_at", Moment),
    Index("asset_uri", "uri", unique=True),
    Index("asset_name", "name"),
)

asset_spelling = Table(
    "asset_spelling",
    metadata,
    Column("uri", Text, primary_key=True),
    _required("asset_id", Id, ForeignKey("asset.id")),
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

backfill = Table(
    "backfill",
    metadata,
    _id(),
    _required("dag_id", Text, ForeignKey("dag.dag_id")),
    _required("from_date", Moment),
    _required("to_date", Moment),
    _required("max_active_runs", Integer),
    _required("backwards", Boolean),
    _required("created_at", Moment),
    _required("conf", sa.JSON),
    _required("reprocess", Text),
    _required("paused", Boolean),
)

dag_run = Table(
    "dag_run",
    metadata,
    _id(),
    _required("dag_id", Text, ForeignKey("dag.dag_id")),
    _required("run_id", Text),
    _required("run_type", Text),
    _required("state", Text),
    _required("version_id", Id, ForeignKey("dag_version.id")),
    _required("run_after", Moment),
    _required("order_date", Moment),
    _required("queued_at", Moment),
    Column("logical_date", Moment),
    Column("execution_date", Moment, sa.Computed("logical_date", persisted=True)),
    Column("data_interval_start", Moment),
    Column("data_interval_end", Moment),
    Column("partition_key", Text),
    Column("partition_date", Moment),
    _required("conf", sa.JSON),
    Column("start_date", Moment),
    Column("end_date", Moment),
    Column("backfill_id", Id, ForeignKey("backfill.id")),
    _required("clear_number", Integer),
    Column("reason", Prose),
    _required("data_dates", Encoded(tuple[date, ...])),
    Column("match_value", Text),
    _required("missing_assets", Encoded(tuple[str, ...])),
    _required("quiet", Boolean),
    Index("dag_run_name", "dag_id", "run_id", unique=True),
    Index("dag_run_logical_date", "dag_id", "logical_date", unique=True),
    Index("dag_run_order", "dag_id", "order_date", "id"),
    Index("dag_run_state", "state", "dag_id", "backfill_id", "order_date"),
    sqlite_autoincrement=True,
)

run_gate = Table(
    "run_gate",
    metadata,
    Column("dag_run_id", Id, ForeignKey("dag_run.id"), primary_key=True),
    Column("after_run_id", Id, ForeignKey("dag_run.id"), primary_key=True),
    _required("assets", Encoded(tuple[str, ...])),
    Index("run_gate_after", "after_run_id"),
)

# A task of the parent run started or reset the other.
run_parent = Table(
    "run_parent",
    metadata,
    Column("dag_run_id", Id, ForeignKey("dag_run.id"), primary_key=True),
    Column("parent_run_id", Id, ForeignKey("dag_run.id"), primary_key=True),
    Column("task_id", Text, primary_key=True),
    Index("run_parent_parent", "parent_run_id"),
)

task_instance = Table(
    "task_instance",
    metadata,
    _id(),
    _required("dag_run_id", Id, ForeignKey("dag_run.id")),
    _required("dag_id", Text),
    _required("run_id", Text),
    _required("task_id", Text),
    _required("map_index", Integer),
    _required("iteration", Integer),
    Column("state", Text),
    _required("try_number", Integer),
    _required("max_tries", Integer),
    _required("attempt", Integer),
    _required("resuming", Boolean),
    Column("queued_dttm", Moment),
    Column("start_date", Moment),
    Column("end_date", Moment),
    Column("duration", Float),
    Column("wake_at", Moment),
    Column("result_length", Integer),
    Column("skips", Encoded(tuple[str, ...])),
    _required("loops_again", Boolean),
    Column("reason", Prose),
    _required("operator", Text),
    _required("pool", Text),
    _required("queue", Text),
    _required("priority_weight", sa.BigInteger),
    Column("rendered_map_index", Prose),
    Index("task_instance_name", "dag_run_id", "task_id", "iteration", "map_index", unique=True),
    sqlite_autoincrement=True,
)


def _owner() -> Column[int]:
    return Column("task_instance_id", Id, ForeignKey("task_instance.id"), primary_key=True)


# A process that may still be alive. The row outlives a clear, until the process is seen to end.
process = Table(
    "process",
    metadata,
    Column("hostname", Text, primary_key=True),
    Column("pid", Integer, primary_key=True, autoincrement=False),
    Column("started", sa.Double, primary_key=True),
)

# An attempt in the workers' hands. Like a process's, the row outlives a clear until it has ended.
assignment = Table(
    "assignment",
    metadata,
    Column("task_instance_id", Id, primary_key=True, autoincrement=False),
    _required("attempt", Integer),
    _required("dag_run_id", Id),
    _required("queue", Text),
    _required("terms", Encoded(Order)),
    Column("token_digest", Text),
    Column("worker", Prose),
    Column("worker_id", Prose),
    Column("log", Text),
    _required("beats", sa.BigInteger),
    _required("last_question", sa.BigInteger),
    Column("last_answer", Text),
    _required("reported", Boolean),
    Column("verdict", Encoded(Verdict)),
    Index("assignment_token", "token_digest", unique=True),
)

# What servers have accepted from workers, until the scheduler takes it in.
assignment_news = Table(
    "assignment_news",
    metadata,
    _id(),
    _required("task_instance_id", Id),
    _required("attempt", Integer),
    _required("news", Encoded(News)),
    sqlite_autoincrement=True,
)

worker = Table(
    "worker",
    metadata,
    Column("id", Prose, primary_key=True),
    _required("presence", Encoded(Presence)),
    _required("seen_at", Moment),
)

broker = Table(
    "broker",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("label", Text),
    Column("trouble", Prose),
)

server_pulse = Table(
    "server_pulse",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("pulses", sa.BigInteger),
)

# Encrypted, as a trigger's arguments may hold secrets.
deferral = Table("deferral", metadata, _owner(), _required("sealed", Text))

rendered_fields = Table(
    "rendered_fields", metadata, _owner(), _required("fields", Encoded(dict[str, Any]))
)

xcom = Table(
    "xcom", metadata, _owner(), Column("key", Prose, primary_key=True), _required("value", Text)
)

asset_event = Table(
    "asset_event",
    metadata,
    _id(),
    _required("asset_id", Id, ForeignKey("asset.id")),
    _required("timestamp", Moment),
    _required("extra", sa.JSON),
    _required("source_aliases", Encoded(tuple[str, ...])),
    Column("partition_key", Text),
    Column("partition_date", Moment),
    Column("source_dag_run_id", Id, ForeignKey("dag_run.id")),
    Column("source_dag_id", Text),
    Column("source_run_id", Text),
    Column("source_task_id", Text),
    _required("source_map_index", Integer),
    Column("data_date", sa.Date),
    Column("version", Text),
    _required("warnings", Encoded(tuple[str, ...])),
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
    _id(),
    _required("event_id", Id, ForeignKey("asset_event.id")),
    _required("dag_id", Text, ForeignKey("dag.dag_id")),
    _required("state", Text),
    Column("key", Text),
    Column("route", Encoded(Route)),
    Column("dag_run_id", Id, ForeignKey("dag_run.id")),
    Column("reason", Prose),
    _required("created_at", Moment),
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
    _required("at", Moment),
)

# Callbacks that are owed: a run's, a deadline's (its index) or a lost task's.
callback = Table(
    "callback",
    metadata,
    _id(),
    _required("dag_run_id", Id, ForeignKey("dag_run.id")),
    _required("due_at", Moment),
    _required("reason", Prose),
    Column("deadline", Integer),
    Column("instance", Encoded(TaskInstance)),
    Index("callback_run", "dag_run_id"),
    sqlite_autoincrement=True,
)

# What one file says of one asset. `sealed_urls` has its alert URLs, encrypted, by label.
asset_policy = Table(
    "asset_policy",
    metadata,
    Column("uri", Text, primary_key=True),
    Column("file", Text, primary_key=True),
    _required("policy", Encoded(AssetPolicy)),
    _required("sealed_urls", Encoded(dict[str, str])),
    Index("asset_policy_file", "file"),
)

asset_freshness = Table(
    "asset_freshness",
    metadata,
    Column("uri", Text, primary_key=True),
    _required("rule", Encoded(FreshnessRule)),
    _required("began", Moment),
    _required("state", Text),
    _required("since", Moment),
    _required("due_at", Moment),
    Column("last_event_at", Moment),
)

freshness_change = Table(
    "freshness_change",
    metadata,
    _id(),
    _required("uri", Text),
    _required("change", Encoded(FreshnessChange)),
    Index("freshness_change_asset", "uri", "id"),
)

alert = Table(
    "alert",
    metadata,
    _id(),
    _required("change_id", Id, ForeignKey("freshness_change.id")),
    _required("destination", Text),
    Column("sealed_url", Text),
    Column("callback", Encoded(AssetFunction)),
    _required("state", Text),
    _required("attempts", Integer),
    Column("next_attempt_at", Moment),
    Column("settled_at", Moment),
    Column("error", Prose),
    Index("alert_state", "state"),
    Index("alert_change", "change_id"),
    sqlite_autoincrement=True,
)

idempotency_key = Table(
    "idempotency_key",
    metadata,
    Column("key", Text, primary_key=True),
    _required("event_id", Id, ForeignKey("asset_event.id")),
    _required("fingerprint", Text),
    _required("created_at", Moment),
    Index("idempotency_key_age", "created_at"),
    Index("idempotency_key_event", "event_id"),
)

nudge = Table(
    "nudge",
    metadata,
    _id(),
    Column("dag_id", Text),
    Column("dag_run_id", Id),
    Column("event_id", Id),
    Column("variable", Text),
    Column("connection", Text),
)

lease = Table(
    "lease",
    metadata,
    Column("name", Text, primary_key=True),
    _required("holder", Text),
    _required("hostname", Text),
    _required("pid", Integer),
    _required("heartbeat_at", Moment),
    _required("ready", Boolean),
    _required("bell", Text),
    _required("parallelism", Integer),
    _required("tally", Encoded(Tally)),
    _required("stopping", Boolean),
)

# One row for each scheduler that leads or stands by. `beat_at` is by the database's clock.
scheduler = Table(
    "scheduler",
    metadata,
    Column("id", Text, primary_key=True),
    _required("hostname", Text),
    _required("pid", Integer),
    _required("sessions", Text),
    _required("loaded", Boolean),
    _required("beats", sa.BigInteger),
    _required("beat_at", Moment),
    _required("takeover_seconds", Float),
)

installation = Table(
    "installation",
    metadata,
    Column("name", Text, primary_key=True),
    Column("project", Encoded(ProjectFacts)),
    Column("sealed_witness", Text),
)

variable = Table(
    "variable",
    metadata,
    Column("key", Text, primary_key=True),
    _required("sealed", Text),
    Column("description", Prose),
)

connection = Table(
    "connection",
    metadata,
    Column("conn_id", Text, primary_key=True),
    _required("sealed", Text),
)

slot_pool = Table(
    "slot_pool",
    metadata,
    Column("pool", Text, primary_key=True),
    _required("slots", Integer),
    _required("description", Prose),
    _required("include_deferred", Boolean),
)

account = Table(
    "account",
    metadata,
    Column("username", Text, primary_key=True),
    _required("password_hash", Text),
    _required("role", Text),
    _required("created_at", Moment),
    _required("first_name", Text),
    _required("last_name", Text),
    _required("email", Text),
)

# A secret that stands for an account for a while. `via` is session, token or link.
login = Table(
    "login",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("via", Text),
    _required("username", Text, ForeignKey("account.username")),
    _required("expires_at", Moment),
    Index("login_expiry", "expires_at"),
)

access_token = Table(
    "access_token",
    metadata,
    Column("name", Text, primary_key=True),
    _required("digest", Text),
    _required("role", Text),
    _required("prefixes", Encoded(tuple[str, ...])),
    _required("created_by", Text),
    _required("created_at", Moment),
    Column("expires_at", Moment),
    Index("access_token_digest", "digest", unique=True),
)

audit_entry = Table(
    "audit_entry",
    metadata,
    _id(),
    _required("at", Moment),
    _required("actor", Prose),
    _required("via", Text),
    _required("address", Prose),
    _required("action", Text),
    _required("subject", Prose),
    sqlite_autoincrement=True,
)

peer_link = Table(
    "peer_link",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("direction", Text, primary_key=True),
    _required("link", Encoded(PeerLink)),
)

peer_refusal = Table(
    "peer_refusal",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("direction", Text, primary_key=True),
    Column("uri", Prose, primary_key=True),
    Column("origin", Text, primary_key=True),
    _required("crossing", Encoded(Crossing)),
    _required("at", Moment),
    _required("reason", Prose),
    _required("retry", Boolean),
)

# Of events that began in another system. `peer` is set if one of our watchers fetched it.
event_origin = Table(
    "event_origin",
    metadata,
    Column("event_id", Id, ForeignKey("asset_event.id", ondelete="CASCADE"), primary_key=True),
    _required("asset_id", Id),
    _required("origin", Text),
    Column("peer", Text),
    Index("event_origin_once", "asset_id", "origin", unique=True),
)

# `scope` is task or asset, and `owner_id` the id of that task instance or asset.
stored_state = Table(
    "stored_state",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("owner_id", Id, primary_key=True, autoincrement=False),
    Column("key", Prose, primary_key=True),
    _required("value", Text),
    Column("expires_at", Moment),
)

# `name` is the log's path under a home's `logs`. `sources` says how much of each file has come.
log = Table(
    "log",
    metadata,
    Column("name", Text, primary_key=True),
    _required("size", sa.BigInteger),
    _required("sources", Encoded(dict[str, int])),
    _required("written_at", Moment),
)

log_piece = Table(
    "log_piece",
    metadata,
    Column("name", Text, ForeignKey("log.name", ondelete="CASCADE"), primary_key=True),
    Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    _required("source", Text),
    _required("source_offset", sa.BigInteger),
    _required("data", sa.LargeBinary),
)
