"""The first format. It spells the tables out, as `schema/` will move on and this must not."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_MOMENT = sa.DateTime(timezone=True)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def upgrade() -> None:
    op.create_table(
        "access_token",
        _required("name", sa.Text),
        _required("digest", sa.Text),
        _required("role", sa.Text),
        _required("prefixes", sa.Text),
        _required("created_by", sa.Text),
        _required("created_at", _MOMENT),
        sa.Column("expires_at", _MOMENT),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_index("access_token_digest", "access_token", ["digest"], unique=True)
    op.create_table(
        "account",
        _required("username", sa.Text),
        _required("password_hash", sa.Text),
        _required("role", sa.Text),
        _required("created_at", _MOMENT),
        _required("first_name", sa.Text),
        _required("last_name", sa.Text),
        _required("email", sa.Text),
        sa.PrimaryKeyConstraint("username"),
    )
    op.create_table(
        "asset",
        _required("id", _ID),
        _required("uri", sa.Text),
        _required("name", sa.Text),
        _required("group", sa.Text),
        _required("extra", sa.JSON),
        _required("created_at", _MOMENT),
        _required("updated_at", _MOMENT),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("asset_name", "asset", ["name"])
    op.create_index("asset_uri", "asset", ["uri"], unique=True)
    op.create_table(
        "asset_freshness",
        _required("uri", sa.Text),
        _required("rule", sa.Text),
        _required("began", _MOMENT),
        _required("state", sa.Text),
        _required("since", _MOMENT),
        _required("due_at", _MOMENT),
        sa.Column("last_event_at", _MOMENT),
        sa.PrimaryKeyConstraint("uri"),
    )
    op.create_table(
        "asset_policy",
        _required("uri", sa.Text),
        _required("file", sa.Text),
        _required("policy", sa.Text),
        _required("sealed_urls", sa.Text),
        sa.PrimaryKeyConstraint("uri", "file"),
    )
    op.create_index("asset_policy_file", "asset_policy", ["file"])
    op.create_table(
        "audit_entry",
        _required("id", _ID),
        _required("at", _MOMENT),
        _required("actor", sa.Text),
        _required("via", sa.Text),
        _required("address", sa.Text),
        _required("action", sa.Text),
        _required("subject", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "connection",
        _required("conn_id", sa.Text),
        _required("sealed", sa.Text),
        sa.PrimaryKeyConstraint("conn_id"),
    )
    op.create_table(
        "dag_file",
        _required("file", sa.Text),
        _required("errors", sa.Text),
        _required("findings", sa.Text),
        _required("loaded_at", _MOMENT),
        sa.Column("basis", sa.Text),
        sa.Column("secrets_digest", sa.Text),
        sa.PrimaryKeyConstraint("file"),
    )
    op.create_table(
        "dag_source",
        _required("digest", sa.Text),
        _required("text", sa.Text),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "freshness_change",
        _required("id", _ID),
        _required("uri", sa.Text),
        _required("change", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("freshness_change_asset", "freshness_change", ["uri", "id"])
    op.create_table(
        "lease",
        _required("name", sa.Text),
        _required("holder", sa.Text),
        _required("hostname", sa.Text),
        _required("pid", sa.Integer),
        _required("heartbeat_at", _MOMENT),
        _required("ready", sa.Boolean),
        _required("bell", sa.Text),
        _required("parallelism", sa.Integer),
        _required("tally", sa.Text),
        _required("stopping", sa.Boolean),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "nudge",
        _required("id", _ID),
        sa.Column("dag_id", sa.Text),
        sa.Column("dag_run_id", _ID),
        sa.Column("event_id", _ID),
        sa.Column("variable", sa.Text),
        sa.Column("connection", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "peer_link",
        _required("peer", sa.Text),
        _required("direction", sa.Text),
        _required("link", sa.Text),
        sa.PrimaryKeyConstraint("peer", "direction"),
    )
    op.create_table(
        "peer_refusal",
        _required("peer", sa.Text),
        _required("direction", sa.Text),
        _required("uri", sa.Text),
        _required("origin", sa.Text),
        _required("crossing", sa.Text),
        _required("at", _MOMENT),
        _required("reason", sa.Text),
        _required("retry", sa.Boolean),
        sa.PrimaryKeyConstraint("peer", "direction", "uri", "origin"),
    )
    op.create_table(
        "process",
        _required("hostname", sa.Text),
        sa.Column("pid", sa.Integer, autoincrement=False, nullable=False),
        _required("started", sa.Double),
        sa.PrimaryKeyConstraint("hostname", "pid", "started"),
    )
    op.create_table(
        "slot_pool",
        _required("pool", sa.Text),
        _required("slots", sa.Integer),
        _required("description", sa.Text),
        _required("include_deferred", sa.Boolean),
        sa.PrimaryKeyConstraint("pool"),
    )
    op.create_table(
        "stored_state",
        _required("scope", sa.Text),
        sa.Column("owner_id", _ID, autoincrement=False, nullable=False),
        _required("key", sa.Text),
        _required("value", sa.Text),
        sa.Column("expires_at", _MOMENT),
        sa.PrimaryKeyConstraint("scope", "owner_id", "key"),
    )
    op.create_table(
        "variable",
        _required("key", sa.Text),
        _required("sealed", sa.Text),
        sa.Column("description", sa.Text),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "alert",
        _required("id", _ID),
        _required("change_id", _ID),
        _required("destination", sa.Text),
        sa.Column("sealed_url", sa.Text),
        sa.Column("callback", sa.Text),
        _required("state", sa.Text),
        _required("attempts", sa.Integer),
        sa.Column("next_attempt_at", _MOMENT),
        sa.Column("settled_at", _MOMENT),
        sa.Column("error", sa.Text),
        sa.ForeignKeyConstraint(["change_id"], ["freshness_change.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("alert_change", "alert", ["change_id"])
    op.create_index("alert_state", "alert", ["state"])
    op.create_table(
        "asset_spelling",
        _required("uri", sa.Text),
        _required("asset_id", _ID),
        sa.ForeignKeyConstraint(["asset_id"], ["asset.id"]),
        sa.PrimaryKeyConstraint("uri"),
    )
    op.create_table(
        "dag_version",
        _required("id", _ID),
        _required("dag_id", sa.Text),
        _required("digest", sa.Text),
        _required("definition", sa.Text),
        _required("source_digest", sa.Text),
        _required("created_at", _MOMENT),
        sa.ForeignKeyConstraint(["source_digest"], ["dag_source.digest"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("dag_version_digest", "dag_version", ["dag_id", "digest"], unique=True)
    op.create_table(
        "login",
        _required("digest", sa.Text),
        _required("via", sa.Text),
        _required("username", sa.Text),
        _required("expires_at", _MOMENT),
        sa.ForeignKeyConstraint(["username"], ["account.username"]),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("login_expiry", "login", ["expires_at"])
    op.create_table(
        "dag",
        _required("dag_id", sa.Text),
        _required("file", sa.Text),
        _required("version_id", _ID),
        _required("is_paused", sa.Boolean),
        _required("status", sa.Text),
        sa.Column("status_since", _MOMENT),
        _required("dialect", sa.Text),
        _required("schedule", sa.Text),
        sa.Column("last_tick", sa.Text),
        sa.Column("next_tick", sa.Text),
        sa.Column("clock_error", sa.Text),
        sa.Column("round_ends", _MOMENT),
        sa.Column("unpaused_at", _MOMENT),
        sa.ForeignKeyConstraint(["version_id"], ["dag_version.id"]),
        sa.PrimaryKeyConstraint("dag_id"),
    )
    op.create_table(
        "asset_link",
        _required("dag_id", sa.Text),
        _required("role", sa.Text),
        _required("task_id", sa.Text),
        _required("kind", sa.Text),
        _required("target", sa.Text),
        sa.Column("after_event_id", _ID),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"]),
        sa.PrimaryKeyConstraint("dag_id", "role", "task_id", "kind", "target"),
    )
    op.create_index("asset_link_target", "asset_link", ["target", "role"])
    op.create_table(
        "backfill",
        _required("id", _ID),
        _required("dag_id", sa.Text),
        _required("from_date", _MOMENT),
        _required("to_date", _MOMENT),
        _required("max_active_runs", sa.Integer),
        _required("backwards", sa.Boolean),
        _required("created_at", _MOMENT),
        _required("conf", sa.JSON),
        _required("reprocess", sa.Text),
        _required("paused", sa.Boolean),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "lull",
        _required("dag_id", sa.Text),
        _required("key", sa.Text),
        _required("asset_id", _ID),
        _required("at", _MOMENT),
        sa.ForeignKeyConstraint(["asset_id"], ["asset.id"]),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"]),
        sa.PrimaryKeyConstraint("dag_id", "key", "asset_id"),
    )
    op.create_table(
        "dag_run",
        _required("id", _ID),
        _required("dag_id", sa.Text),
        _required("run_id", sa.Text),
        _required("run_type", sa.Text),
        _required("state", sa.Text),
        _required("version_id", _ID),
        _required("run_after", _MOMENT),
        _required("order_date", _MOMENT),
        _required("queued_at", _MOMENT),
        sa.Column("logical_date", _MOMENT),
        sa.Column("execution_date", _MOMENT, sa.Computed("logical_date", persisted=True)),
        sa.Column("data_interval_start", _MOMENT),
        sa.Column("data_interval_end", _MOMENT),
        sa.Column("partition_key", sa.Text),
        sa.Column("partition_date", _MOMENT),
        _required("conf", sa.JSON),
        sa.Column("start_date", _MOMENT),
        sa.Column("end_date", _MOMENT),
        sa.Column("backfill_id", _ID),
        _required("clear_number", sa.Integer),
        sa.Column("reason", sa.Text),
        _required("data_dates", sa.Text),
        sa.Column("match_value", sa.Text),
        _required("missing_assets", sa.Text),
        _required("quiet", sa.Boolean),
        sa.ForeignKeyConstraint(["backfill_id"], ["backfill.id"]),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"]),
        sa.ForeignKeyConstraint(["version_id"], ["dag_version.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("dag_run_logical_date", "dag_run", ["dag_id", "logical_date"], unique=True)
    op.create_index("dag_run_name", "dag_run", ["dag_id", "run_id"], unique=True)
    op.create_index("dag_run_order", "dag_run", ["dag_id", "order_date", "id"])
    op.create_index("dag_run_state", "dag_run", ["state", "dag_id", "backfill_id", "order_date"])
    op.create_table(
        "asset_event",
        _required("id", _ID),
        _required("asset_id", _ID),
        _required("timestamp", _MOMENT),
        _required("extra", sa.JSON),
        _required("source_aliases", sa.Text),
        sa.Column("partition_key", sa.Text),
        sa.Column("partition_date", _MOMENT),
        sa.Column("source_dag_run_id", _ID),
        sa.Column("source_dag_id", sa.Text),
        sa.Column("source_run_id", sa.Text),
        sa.Column("source_task_id", sa.Text),
        _required("source_map_index", sa.Integer),
        sa.Column("data_date", sa.Date),
        sa.Column("version", sa.Text),
        _required("warnings", sa.Text),
        sa.ForeignKeyConstraint(["asset_id"], ["asset.id"]),
        sa.ForeignKeyConstraint(["source_dag_run_id"], ["dag_run.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("asset_event_asset", "asset_event", ["asset_id", "id"])
    op.create_index("asset_event_day", "asset_event", ["asset_id", "data_date", "id"])
    op.create_index("asset_event_partition", "asset_event", ["asset_id", "partition_key", "id"])
    op.create_index("asset_event_sender", "asset_event", ["source_dag_id", "id"])
    op.create_index("asset_event_source", "asset_event", ["source_dag_run_id"])
    op.create_index("asset_event_time", "asset_event", ["timestamp"])
    op.create_table(
        "callback",
        _required("id", _ID),
        _required("dag_run_id", _ID),
        _required("due_at", _MOMENT),
        _required("reason", sa.Text),
        sa.Column("deadline", sa.Integer),
        sa.Column("instance", sa.Text),
        sa.ForeignKeyConstraint(["dag_run_id"], ["dag_run.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("callback_run", "callback", ["dag_run_id"])
    op.create_table(
        "run_gate",
        _required("dag_run_id", _ID),
        _required("after_run_id", _ID),
        _required("assets", sa.Text),
        sa.ForeignKeyConstraint(["after_run_id"], ["dag_run.id"]),
        sa.ForeignKeyConstraint(["dag_run_id"], ["dag_run.id"]),
        sa.PrimaryKeyConstraint("dag_run_id", "after_run_id"),
    )
    op.create_index("run_gate_after", "run_gate", ["after_run_id"])
    op.create_table(
        "run_parent",
        _required("dag_run_id", _ID),
        _required("parent_run_id", _ID),
        _required("task_id", sa.Text),
        sa.ForeignKeyConstraint(["dag_run_id"], ["dag_run.id"]),
        sa.ForeignKeyConstraint(["parent_run_id"], ["dag_run.id"]),
        sa.PrimaryKeyConstraint("dag_run_id", "parent_run_id", "task_id"),
    )
    op.create_index("run_parent_parent", "run_parent", ["parent_run_id"])
    op.create_table(
        "task_instance",
        _required("id", _ID),
        _required("dag_run_id", _ID),
        _required("dag_id", sa.Text),
        _required("run_id", sa.Text),
        _required("task_id", sa.Text),
        _required("map_index", sa.Integer),
        _required("iteration", sa.Integer),
        sa.Column("state", sa.Text),
        _required("try_number", sa.Integer),
        _required("max_tries", sa.Integer),
        _required("attempt", sa.Integer),
        _required("resuming", sa.Boolean),
        sa.Column("queued_dttm", _MOMENT),
        sa.Column("start_date", _MOMENT),
        sa.Column("end_date", _MOMENT),
        sa.Column("duration", sa.Float),
        sa.Column("wake_at", _MOMENT),
        sa.Column("result_length", sa.Integer),
        sa.Column("skips", sa.Text),
        _required("loops_again", sa.Boolean),
        sa.Column("reason", sa.Text),
        _required("operator", sa.Text),
        _required("pool", sa.Text),
        _required("queue", sa.Text),
        _required("priority_weight", sa.BigInteger),
        sa.Column("rendered_map_index", sa.Text),
        sa.ForeignKeyConstraint(["dag_run_id"], ["dag_run.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "task_instance_name",
        "task_instance",
        ["dag_run_id", "task_id", "iteration", "map_index"],
        unique=True,
    )
    op.create_table(
        "alias_event",
        _required("alias", sa.Text),
        _required("event_id", _ID),
        sa.ForeignKeyConstraint(["event_id"], ["asset_event.id"]),
        sa.PrimaryKeyConstraint("alias", "event_id"),
    )
    op.create_index("alias_event_event", "alias_event", ["event_id"])
    op.create_table(
        "deferral",
        _required("task_instance_id", _ID),
        _required("sealed", sa.Text),
        sa.ForeignKeyConstraint(["task_instance_id"], ["task_instance.id"]),
        sa.PrimaryKeyConstraint("task_instance_id"),
    )
    op.create_table(
        "delivery",
        _required("id", _ID),
        _required("event_id", _ID),
        _required("dag_id", sa.Text),
        _required("state", sa.Text),
        sa.Column("key", sa.Text),
        sa.Column("route", sa.Text),
        sa.Column("dag_run_id", _ID),
        sa.Column("reason", sa.Text),
        _required("created_at", _MOMENT),
        sa.Column("settled_at", _MOMENT),
        sa.CheckConstraint(
            "(state = 'pending' AND dag_run_id IS NULL AND reason IS NULL)"
            " OR (state = 'consumed' AND dag_run_id IS NOT NULL AND reason IS NULL)"
            " OR (state = 'dropped' AND dag_run_id IS NULL AND reason IS NOT NULL)",
            name="delivery_accounted_for",
        ),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"]),
        sa.ForeignKeyConstraint(["dag_run_id"], ["dag_run.id"]),
        sa.ForeignKeyConstraint(["event_id"], ["asset_event.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("delivery_event", "delivery", ["event_id"])
    op.create_index("delivery_key", "delivery", ["dag_id", "key"])
    op.create_index("delivery_run", "delivery", ["dag_run_id"])
    op.create_index("delivery_state", "delivery", ["dag_id", "state", "id"])
    op.create_table(
        "event_origin",
        _required("event_id", _ID),
        _required("asset_id", _ID),
        _required("origin", sa.Text),
        sa.Column("peer", sa.Text),
        sa.ForeignKeyConstraint(["event_id"], ["asset_event.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("event_id"),
    )
    op.create_index("event_origin_once", "event_origin", ["asset_id", "origin"], unique=True)
    op.create_table(
        "idempotency_key",
        _required("key", sa.Text),
        _required("event_id", _ID),
        _required("fingerprint", sa.Text),
        _required("created_at", _MOMENT),
        sa.ForeignKeyConstraint(["event_id"], ["asset_event.id"]),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("idempotency_key_age", "idempotency_key", ["created_at"])
    op.create_index("idempotency_key_event", "idempotency_key", ["event_id"])
    op.create_table(
        "rendered_fields",
        _required("task_instance_id", _ID),
        _required("fields", sa.Text),
        sa.ForeignKeyConstraint(["task_instance_id"], ["task_instance.id"]),
        sa.PrimaryKeyConstraint("task_instance_id"),
    )
    op.create_table(
        "xcom",
        _required("task_instance_id", _ID),
        _required("key", sa.Text),
        _required("value", sa.Text),
        sa.ForeignKeyConstraint(["task_instance_id"], ["task_instance.id"]),
        sa.PrimaryKeyConstraint("task_instance_id", "key"),
    )
    op.create_table(
        "scheduler",
        _required("id", sa.Text),
        _required("hostname", sa.Text),
        _required("pid", sa.Integer),
        _required("sessions", sa.Text),
        _required("loaded", sa.Boolean),
        _required("beats", sa.BigInteger),
        _required("beat_at", _MOMENT),
        _required("takeover_seconds", sa.Float),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "installation",
        _required("name", sa.Text),
        sa.Column("project", sa.Text),
        sa.Column("sealed_witness", sa.Text),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "log",
        _required("name", sa.Text),
        _required("size", sa.BigInteger),
        _required("sources", sa.Text),
        _required("written_at", _MOMENT),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "log_piece",
        _required("name", sa.Text),
        _required("position", sa.BigInteger),
        _required("source", sa.Text),
        _required("source_offset", sa.BigInteger),
        _required("data", sa.LargeBinary),
        sa.ForeignKeyConstraint(["name"], ["log.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("name", "position"),
    )
    op.create_table(
        "assignment",
        sa.Column("task_instance_id", _ID, nullable=False, autoincrement=False),
        _required("attempt", sa.Integer),
        _required("dag_run_id", _ID),
        _required("queue", sa.Text),
        _required("terms", sa.Text),
        sa.Column("token_digest", sa.Text),
        sa.Column("worker", sa.Text),
        sa.Column("worker_id", sa.Text),
        sa.Column("log", sa.Text),
        _required("beats", sa.BigInteger),
        _required("last_question", sa.BigInteger),
        sa.Column("last_answer", sa.Text),
        _required("reported", sa.Boolean),
        sa.Column("verdict", sa.Text),
        sa.PrimaryKeyConstraint("task_instance_id"),
    )
    op.create_index("assignment_token", "assignment", ["token_digest"], unique=True)
    op.create_table(
        "assignment_news",
        _required("id", _ID),
        _required("task_instance_id", _ID),
        _required("attempt", sa.Integer),
        _required("news", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "worker",
        _required("id", sa.Text),
        _required("presence", sa.Text),
        _required("seen_at", _MOMENT),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "broker",
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        _required("label", sa.Text),
        sa.Column("trouble", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "server_pulse",
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        _required("pulses", sa.BigInteger),
        sa.PrimaryKeyConstraint("id"),
    )
    op.execute("CREATE VIEW dataset AS SELECT id, uri, extra, created_at, updated_at FROM asset")
    op.execute(
        "CREATE VIEW dataset_event AS SELECT id, asset_id AS dataset_id, extra, source_dag_id,"
        " source_task_id, source_run_id, source_map_index, timestamp FROM asset_event"
    )
