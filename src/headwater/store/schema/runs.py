"""Runs and task instances, and what hangs on them."""

from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Boolean, Column, Float, ForeignKey, Index, Integer, Table, Text

from headwater.model.runs import TaskInstance
from headwater.store.columns import Encoded, Id, Moment, Prose
from headwater.store.schema.base import metadata, required, serial_id

backfill = Table(
    "backfill",
    metadata,
    serial_id(),
    required("dag_id", Text, ForeignKey("dag.dag_id")),
    required("from_date", Moment),
    required("to_date", Moment),
    required("max_active_runs", Integer),
    required("backwards", Boolean),
    required("created_at", Moment),
    required("conf", sa.JSON),
    required("reprocess", Text),
    required("paused", Boolean),
)

dag_run = Table(
    "dag_run",
    metadata,
    serial_id(),
    required("dag_id", Text, ForeignKey("dag.dag_id")),
    required("run_id", Text),
    required("run_type", Text),
    required("state", Text),
    required("version_id", Id, ForeignKey("dag_version.id")),
    required("run_after", Moment),
    required("order_date", Moment),
    required("queued_at", Moment),
    Column("logical_date", Moment),
    Column("execution_date", Moment, sa.Computed("logical_date", persisted=True)),
    Column("data_interval_start", Moment),
    Column("data_interval_end", Moment),
    Column("partition_key", Text),
    Column("partition_date", Moment),
    required("conf", sa.JSON),
    Column("start_date", Moment),
    Column("end_date", Moment),
    Column("backfill_id", Id, ForeignKey("backfill.id")),
    required("clear_number", Integer),
    Column("reason", Prose),
    required("data_dates", Encoded(tuple[date, ...])),
    Column("match_value", Text),
    required("missing_assets", Encoded(tuple[str, ...])),
    required("quiet", Boolean),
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
    required("assets", Encoded(tuple[str, ...])),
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
    serial_id(),
    required("dag_run_id", Id, ForeignKey("dag_run.id")),
    required("dag_id", Text),
    required("run_id", Text),
    required("task_id", Text),
    required("map_index", Integer),
    required("iteration", Integer),
    Column("state", Text),
    required("try_number", Integer),
    required("max_tries", Integer),
    required("attempt", Integer),
    required("resuming", Boolean),
    Column("queued_dttm", Moment),
    Column("start_date", Moment),
    Column("end_date", Moment),
    Column("duration", Float),
    Column("wake_at", Moment),
    Column("result_length", Integer),
    Column("skips", Encoded(tuple[str, ...])),
    required("loops_again", Boolean),
    Column("reason", Prose),
    required("operator", Text),
    required("pool", Text),
    required("queue", Text),
    required("priority_weight", sa.BigInteger),
    Column("rendered_map_index", Prose),
    Index("task_instance_name", "dag_run_id", "task_id", "iteration", "map_index", unique=True),
    sqlite_autoincrement=True,
)


def _owner() -> Column[int]:
    return Column("task_instance_id", Id, ForeignKey("task_instance.id"), primary_key=True)


# Encrypted, as a trigger's arguments may hold secrets.
deferral = Table("deferral", metadata, _owner(), required("sealed", Text))

rendered_fields = Table(
    "rendered_fields", metadata, _owner(), required("fields", Encoded(dict[str, Any]))
)

xcom = Table(
    "xcom", metadata, _owner(), Column("key", Prose, primary_key=True), required("value", Text)
)

# Callbacks that are owed: a run's, a deadline's (its index) or a lost task's.
callback = Table(
    "callback",
    metadata,
    serial_id(),
    required("dag_run_id", Id, ForeignKey("dag_run.id")),
    required("due_at", Moment),
    required("reason", Prose),
    Column("deadline", Integer),
    Column("instance", Encoded(TaskInstance)),
    Index("callback_run", "dag_run_id"),
    sqlite_autoincrement=True,
)

# `scope` is task or asset, and `owner_id` the id of that task instance or asset.
stored_state = Table(
    "stored_state",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("owner_id", Id, primary_key=True, autoincrement=False),
    Column("key", Prose, primary_key=True),
    required("value", Text),
    Column("expires_at", Moment),
)
