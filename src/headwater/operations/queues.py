"""Dropping the events that wait for a DAG."""

from datetime import datetime

from headwater.model.errors import NotFoundError
from headwater.store.database import Transaction
from headwater.store.event_searches import Queue, QueueChoice, drop_queued, list_queues
from headwater.store.nudges import Nudge, leave_nudge


def require_queues(tx: Transaction, choice: QueueChoice) -> list[Queue]:
    if queues := list_queues(tx, choice):
        return queues
    of = "" if choice.asset_id is None else " of that asset"
    by = "" if choice.before is None else f" from before {choice.before.isoformat()}"
    whom = "any DAG" if choice.dag_id is None else f"DAG {choice.dag_id!r}"
    raise NotFoundError(f"No event{of}{by} is queued for {whom}.")


def empty_queues(tx: Transaction, choice: QueueChoice, who: str, now: datetime) -> list[Queue]:
    """The deliveries stay on record as dropped, so a replay can bring them back."""
    queues = require_queues(tx, choice)
    drop_queued(tx, choice, f"{who} deleted it from the queue", now)
    for dag_id in {queue.dag_id for queue in queues}:
        leave_nudge(tx, Nudge(dag_id))
    return queues
