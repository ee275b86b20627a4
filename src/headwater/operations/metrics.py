"""The state of the whole installation, in numbers."""

from datetime import datetime

from headwater.model.metrics import Metrics, PoolLoad, Tally
from headwater.model.runs import DagStatus
from headwater.model.states import HOLDING_A_SLOT, SLEEPING, TaskState
from headwater.operations.pool_use import pools_in_use
from headwater.operations.workers import fleet
from headwater.store import dags, metrics
from headwater.store.database import Transaction
from headwater.store.freshness import list_freshness
from headwater.store.leases import current_lease

_UNDER_WAY = [TaskState.SCHEDULED, *sorted(HOLDING_A_SLOT | SLEEPING)]


def measure(tx: Transaction, now: datetime) -> Metrics:
    lease = current_lease(tx)
    statuses = ["paused", *(status.value for status in DagStatus)]
    return Metrics(
        at=now,
        is_healthy=lease is not None and lease.is_healthy(now),
        schedulers=lease.everyone(now) if lease else (),
        tally=lease.tally if lease else Tally(),
        parallelism=lease.parallelism if lease else 0,
        events=metrics.count_events(tx),
        backlogs=tuple(metrics.list_backlogs(tx)),
        freshness=list_freshness(tx),
        pools=tuple(PoolLoad(e.pool.name, e.pool.slots, e.taken_slots) for e in pools_in_use(tx)),
        runs_by_state=metrics.count_unfinished_runs(tx),
        tasks_by_state=metrics.count_tasks_of_running_runs(tx, _UNDER_WAY),
        dags_by_status=dict.fromkeys(statuses, 0) | metrics.count_dags(tx),
        fleet=fleet(tx, now),
        broken_files=sum(bool(file.errors) for file in dags.list_files(tx)),
    )
