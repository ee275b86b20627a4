"""Whether a scheduler is at work on a store."""

from datetime import datetime

from headwater.store.database import Transaction
from headwater.store.leases import current_lease


def scheduler_is_live(tx: Transaction, now: datetime) -> bool:
    lease = current_lease(tx)
    return lease is not None and lease.is_live(now)


def scheduler_is_ready(tx: Transaction, now: datetime) -> bool:
    """It is live, and has loaded the DAG files."""
    lease = current_lease(tx)
    return lease is not None and lease.ready and lease.is_live(now)
