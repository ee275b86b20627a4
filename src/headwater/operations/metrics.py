"""The state of the whole installation, in numbers."""

from collections import Counter
from datetime import datetime

from headwater.model.metrics import Metrics, PoolUse, Tally
from headwater.model.runs import DagStatus
from headwater.model.states import HOLDING_A_SLOT, SLEEPING, TaskState
from headwater.store import dags, metrics
from headwater.store.database import Transaction
from headwater.store.freshness import list_freshness
from headwater.store.leases import current_lease
from headwater.store.pools import list_pools

_UNDER_WAY = [TaskState.SCHEDULED, *sorted(HOLDING_A_SLOT | SLEEPING)]


def measure(tx: Transaction, now: datetime) -> Metrics:
    lease = current_lease(tx)
    tasks = metrics.count_tasks_of_running_runs(tx, _UNDER_WAY)
    tasks_by_state = {state.value: 0 for state in _UNDER_WAY}
    for each in tasks:
        tasks_by_state[each.state.value] += each.count
    statuses = ["paused", *(status.value for status in DagStatus)]
    return Metrics(
        at=now,
        is_healthy=lease is not None and lease.ready and lease.is_live(now),
        heartbeat_at=lease.heartbeat_at if lease else None,
        tally=lease.tally if lease else Tally(),
        parallelism=lease.parallelism if lease else 0,
        events=metrics.count_events(tx),
        backlogs=tuple(metrics.list_backlogs(tx)),
        freshness=list_freshness(tx),
        pools=_pool_use(tx, tasks),
        runs_by_state=metrics.count_unfinished_runs(tx),
        tasks_by_state=tasks_by_state,
        dags_by_status=dict.fromkeys(statuses, 0) | metrics.count_dags(tx),
        broken_files=sum(bool(file.errors) for file in dags.list_files(tx)),
    )


def _pool_use(tx: Transaction, tasks: list[metrics.TaskCount]) -> tuple[PoolUse, ...]:
    pools = list_pools(tx)
    keeping = {pool.name for pool in pools if pool.include_deferred}
    holders = [
        each
        for each in tasks
        if each.state in HOLDING_A_SLOT
        or (each.state is TaskState.DEFERRED and each.pool in keeping)
    ]
    slots = {
        (version_id, task.task_id): task.pool_slots
        for version_id in {each.version_id for each in holders}
        for task in dags.get_definition(tx, version_id).tasks
    }
    used: Counter[str] = Counter()
    for each in holders:
        used[each.pool] += each.count * slots.get((each.version_id, each.task_id), 1)
    return tuple(PoolUse(pool.name, pool.slots, used[pool.name]) for pool in pools)
