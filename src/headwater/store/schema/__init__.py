"""The tables. `dag_run`, `task_instance`, `asset` and `asset_event` keep Airflow's column names."""

from headwater.store.schema.access import access_token, account, audit_entry, login
from headwater.store.schema.base import metadata
from headwater.store.schema.dags import dag, dag_file, dag_source, dag_version
from headwater.store.schema.events import (
    alias_event,
    asset,
    asset_event,
    asset_link,
    asset_spelling,
    delivery,
    idempotency_key,
    lull,
)
from headwater.store.schema.freshness import alert, asset_freshness, asset_policy, freshness_change
from headwater.store.schema.logs import log, log_piece
from headwater.store.schema.peers import event_origin, peer_link, peer_refusal
from headwater.store.schema.resources import connection, slot_pool, variable
from headwater.store.schema.runs import (
    backfill,
    callback,
    dag_run,
    deferral,
    rendered_fields,
    run_gate,
    run_parent,
    stored_state,
    task_instance,
    xcom,
)
from headwater.store.schema.schedulers import installation, lease, nudge, process, scheduler
from headwater.store.schema.workers import assignment, assignment_news, broker, server_pulse, worker

__all__ = [
    "access_token",
    "account",
    "alert",
    "alias_event",
    "asset",
    "asset_event",
    "asset_freshness",
    "asset_link",
    "asset_policy",
    "asset_spelling",
    "assignment",
    "assignment_news",
    "audit_entry",
    "backfill",
    "broker",
    "callback",
    "connection",
    "dag",
    "dag_file",
    "dag_run",
    "dag_source",
    "dag_version",
    "deferral",
    "delivery",
    "event_origin",
    "freshness_change",
    "idempotency_key",
    "installation",
    "lease",
    "log",
    "log_piece",
    "login",
    "lull",
    "metadata",
    "nudge",
    "peer_link",
    "peer_refusal",
    "process",
    "rendered_fields",
    "run_gate",
    "run_parent",
    "scheduler",
    "server_pulse",
    "slot_pool",
    "stored_state",
    "task_instance",
    "variable",
    "worker",
    "xcom",
]
