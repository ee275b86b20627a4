"""What is known of the workers, of their broker, and of the servers that they report to."""

from datetime import datetime

import sqlalchemy as sa

from headwater.model.remote import BrokerState, Worker
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import broker, server_pulse, worker

_ONLY_ROW = 1
_PULSES = Prepared(sa.select(server_pulse.c.pulses))
_PULSE = Prepared(server_pulse.update().values(pulses=server_pulse.c.pulses + 1))


def note_worker(tx: Transaction, seen: Worker) -> None:
    tx.upsert(worker, {"id": seen.presence.id, "presence": seen.presence, "seen_at": seen.seen_at})


def list_workers(tx: Transaction) -> list[Worker]:
    found = [Worker(*row) for row in tx.execute(sa.select(worker.c.presence, worker.c.seen_at))]
    return sorted(found, key=lambda each: (each.presence.name, each.presence.id))


def forget_workers(tx: Transaction, unseen_since: datetime) -> None:
    tx.execute(worker.delete().where(worker.c.seen_at < unseen_since))


def get_broker(tx: Transaction) -> BrokerState | None:
    """None if the latest scheduler runs its tasks itself."""
    row = tx.execute(sa.select(broker.c.label, broker.c.trouble)).first()
    return None if row is None else BrokerState(*row)


def set_broker(tx: Transaction, state: BrokerState | None) -> None:
    if state is None:
        tx.execute(broker.delete())
    else:
        tx.upsert(broker, {"id": _ONLY_ROW, "label": state.label, "trouble": state.trouble})


def note_pulse(tx: Transaction) -> None:
    """Some server is up and can write, so a worker's heartbeat would have arrived."""
    if not tx.execute(_PULSE).rowcount:
        tx.execute(server_pulse.insert(), {"id": _ONLY_ROW, "pulses": 1})


def count_pulses(tx: Transaction) -> int:
    return int(tx.execute(_PULSES).scalar() or 0)
