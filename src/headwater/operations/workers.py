"""The workers and their broker, as the leading scheduler last saw them."""

from collections import Counter
from datetime import datetime

from headwater.model.remote import Fleet, Worker, WorkerStatus
from headwater.store import assignments, workers
from headwater.store.database import Transaction


def fleet(tx: Transaction, now: datetime) -> Fleet:
    if (broker := workers.get_broker(tx)) is None:
        return Fleet()
    under_way = [each for each in assignments.list_assignments(tx) if not each.reported]
    running = Counter(each.worker_id for each in under_way)
    known = tuple(
        _status(each, running[each.presence.id], now) for each in workers.list_workers(tx)
    )
    waiting = Counter(each.queue for each in under_way if each.worker is None)
    return Fleet(broker, tuple(known), dict(waiting))


def _status(worker: Worker, running: int, now: datetime) -> WorkerStatus:
    own = worker.presence
    if worker.is_live(now):
        status = "stopping" if own.stopping else "live"
    else:
        status = "stopped" if own.stopped else "silent"
    about = (own.queues, running, own.concurrency, own.pid, worker.seen_at, own.trouble)
    return WorkerStatus(own.name, status, *about)
