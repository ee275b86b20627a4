"""How many tasks a queue is given at once, and what holds the others."""

from collections.abc import Iterable
from datetime import datetime

from headwater.model.reasons import Reason
from headwater.model.remote import BrokerState, Worker


def capacity(queue: str, workers: Iterable[Worker], now: datetime) -> int:
    return sum(each.presence.concurrency for each in workers if each.serves(queue, now))


def queue_limit(queue: str, workers: Iterable[Worker], now: datetime) -> int:
    """What its workers can run, and one that waits in the broker for the next free slot.

    The rest stay with the scheduler, where priorities hold and they take no slot from other queues.
    """
    return capacity(queue, workers, now) + 1


def queue_obstacle(
    queue: str, broker: BrokerState, workers: list[Worker], running: int, now: datetime
) -> Reason | None:
    if broker.trouble is not None:
        return Reason("broker_away", f"it cannot be sent to a worker. {broker.trouble}".rstrip("."))
    serving = [each.presence for each in workers if each.serves(queue, now)]
    if not serving:
        return Reason("no_worker", f"no live worker serves its queue {queue!r}")
    if all(each.trouble for each in serving):
        text = f"worker {serving[0].name} cannot take it. {serving[0].trouble}"
        return Reason("worker_in_trouble", text.rstrip("."))
    if running >= (slots := capacity(queue, workers, now)):
        return Reason("workers_busy", f"all {slots} workers' slots for queue {queue!r} are in use")
    return None
