"""Whether a scheduler is at work on a store."""

from datetime import datetime

from headwater.model.runs import DagStatus
from headwater.operations.lookup import require_dag
from headwater.store.database import Transaction
from headwater.store.leases import current_lease


def obstacle(tx: Transaction, dag_id: str, now: datetime) -> str | None:
    """What only a person can do before any run of this DAG goes on."""
    dag, lease = require_dag(tx, dag_id), current_lease(tx)
    if dag.paused:
        return f"DAG {dag_id!r} is paused: its runs wait for `headwater dags unpause {dag_id}`."
    if dag.status is not DagStatus.LOADED:
        return f"DAG {dag_id!r} is {dag.status}: its runs wait until {dag.file} loads it again."
    if lease is None or not lease.is_live(now):
        return "No scheduler is running: runs wait for `headwater up`."
    return None
