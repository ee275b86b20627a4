"""Callbacks that are owed. A row goes as its process starts, so each runs at most once."""

from datetime import datetime

import msgspec
import sqlalchemy as sa

from headwater.model.base import Record
from headwater.model.runs import TaskInstance
from headwater.store.database import Transaction
from headwater.store.schema import callback


class Callback(Record, frozen=True):
    id: int
    dag_run_id: int
    due_at: datetime
    reason: str
    deadline: int | None = None
    instance: TaskInstance | None = None


def owe_callback(tx: Transaction, owed: Callback) -> Callback:
    values = msgspec.structs.asdict(owed)
    del values["id"]
    new_id = tx.execute(callback.insert().returning(callback.c.id), values).scalar_one()
    return msgspec.structs.replace(owed, id=new_id)


def owed_callbacks(tx: Transaction, dag_run_id: int | None = None) -> list[Callback]:
    query = sa.select(callback).order_by(callback.c.id)
    if dag_run_id is not None:
        query = query.where(callback.c.dag_run_id == dag_run_id)
    return [Callback(*row) for row in tx.execute(query)]


def take_callback(tx: Transaction, callback_id: int) -> bool:
    """False if it is no longer owed."""
    return bool(tx.execute(callback.delete().where(callback.c.id == callback_id)).rowcount)


def call_off_deadlines(tx: Transaction, dag_run_id: int, now: datetime) -> None:
    """Those that the run has beaten."""
    beaten = sa.and_(callback.c.deadline.is_not(None), callback.c.due_at > now)
    tx.execute(callback.delete().where(callback.c.dag_run_id == dag_run_id, beaten))
