"""Which scheduled task instances may take a slot, and what holds the others."""

from collections import Counter
from collections.abc import Hashable, Mapping

from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.reasons import Reason
from headwater.model.runs import Dag, DagStatus, Pool, Run


def dag_obstacle(dag: Dag) -> Reason | None:
    """What holds every task of the DAG's runs. A removed DAG's runs finish on their stored text."""
    if dag.paused:
        return Reason("paused", f"the pause of DAG {dag.dag_id} holds it")
    if dag.status is DagStatus.BROKEN:
        return Reason("file_broken", f"its file {dag.file} does not load")
    return None


class Slots:
    """A count of the slots in use, against every limit."""

    def __init__(self, parallelism: int, pools: Mapping[str, Pool]) -> None:
        self._parallelism = parallelism
        self._pools = pools
        self._total = 0
        self._used: Counter[Hashable] = Counter()

    @property
    def are_full(self) -> bool:
        return self._total >= self._parallelism

    def held_by(self, dag_id: str) -> int:
        return self._used["dag", dag_id]

    def has_room(self, pool_name: str) -> bool:
        pool = self._pools.get(pool_name)
        return pool is not None and not 0 <= pool.slots <= self._used["pool", pool_name]

    def shut_out(self, definition: DagDefinition, pool_name: str) -> bool:
        """Whether each of the DAG's tasks in that pool has an obstacle, whichever its run."""
        limit = None if definition.tasks_limited_per_run else definition.max_active_tasks
        is_at_limit = limit is not None and self.held_by(definition.dag_id) >= limit
        return is_at_limit or not self.has_room(pool_name)

    def is_run_full(self, definition: DagDefinition, dag_run_id: int) -> bool:
        limit = definition.max_active_tasks if definition.tasks_limited_per_run else None
        return limit is not None and self._used["run", dag_run_id] >= limit

    def take(self, run: Run, task: TaskDefinition) -> None:
        self._total += 1
        self._used["pool", task.pool] += task.pool_slots
        self._used["dag", run.dag_id] += 1
        self._used["run", run.id] += 1
        self._used["dag", run.dag_id, task.task_id] += 1
        self._used["run", run.id, task.task_id] += 1

    def take_deferred(self, task: TaskDefinition) -> None:
        pool = self._pools.get(task.pool)
        if pool is not None and pool.include_deferred:
            self._used["pool", task.pool] += task.pool_slots

    def obstacle(self, definition: DagDefinition, run: Run, task: TaskDefinition) -> Reason | None:
        scope = ("run", run.id) if definition.tasks_limited_per_run else ("dag", run.dag_id)
        limits = (
            ("max_active_tasks", definition.max_active_tasks, scope),
            ("max_active_tis_per_dag", task.max_active_per_dag, ("dag", run.dag_id, task.task_id)),
            ("max_active_tis_per_dagrun", task.max_active_per_run, ("run", run.id, task.task_id)),
        )
        for name, limit, key in limits:
            if limit is not None and self._used[key] >= limit:
                return Reason(name, f"{name} is {limit}, with {self._used[key]} running")
        if reason := self._pool_obstacle(task):
            return reason
        if self.are_full:
            return Reason("parallelism", f"all {self._parallelism} slots (parallelism) are in use")
        return None

    def _pool_obstacle(self, task: TaskDefinition) -> Reason | None:
        pool = self._pools.get(task.pool)
        if pool is None:
            fix = f"`headwater pools set {task.pool} SLOTS` makes it"
            return Reason("no_such_pool", f"its pool {task.pool!r} does not exist; {fix}")
        used = self._used["pool", pool.name]
        if 0 <= pool.slots < used + task.pool_slots:
            return Reason(
                "pool_full",
                f"it needs {task.pool_slots} of the {pool.slots} slots of pool {pool.name!r}, "
                f"with {used} in use",
            )
        return None
