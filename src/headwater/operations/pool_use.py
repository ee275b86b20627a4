"""How full each pool is."""

from collections import Counter

from headwater.model.base import Record
from headwater.model.runs import Pool
from headwater.model.states import TaskState
from headwater.store import pools, surveys
from headwater.store.database import Transaction


class PoolUse(Record, frozen=True):
    pool: Pool
    taken_slots: int
    waiting_tasks: int
    slots_by_state: dict[TaskState, int]


def pools_in_use(tx: Transaction) -> list[PoolUse]:
    known = {pool.name: pool for pool in pools.list_pools(tx)}
    tenants = surveys.pool_tenants(tx)
    versions = surveys.definitions_by_version(tx, {version for version, *_ in tenants})
    defined = {(version, task.task_id): task for version, dag in versions for task in dag.tasks}
    taken, waiting = Counter[str](), Counter[str]()
    by_state = {name: Counter[TaskState]() for name in known}
    for version, task_id, state, count in tenants:
        task = defined.get((version, task_id))
        if task is None or task.pool not in known:
            continue
        by_state[task.pool][state] += count * task.pool_slots
        if state is TaskState.SCHEDULED:
            waiting[task.pool] += count
        elif state is not TaskState.DEFERRED or known[task.pool].include_deferred:
            taken[task.pool] += count * task.pool_slots
    return [
        PoolUse(pool, taken[name], waiting[name], by_state[name]) for name, pool in known.items()
    ]
