"""The tasks and groups that a DAG holds."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from headwater.sdk import subsets
from headwater.sdk.exceptions import DuplicateTaskIdFound, NodeNotFound, TaskNotFound
from headwater.sdk.groups import TaskGroup
from headwater.sdk.ids import UsedIds, suggestion
from headwater.sdk.operator_fields import as_moment
from headwater.sdk.ordering import in_order
from headwater.sdk.scopes import TaskGroupContext
from headwater.sdk.xcom_arg import PlainXComArg

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.operator import BaseOperator


class TaskGraph:
    """The part of `DAG` that is its graph."""

    dag_id: str
    start_date: datetime | None
    end_date: datetime | None
    partial = False
    """It is a subset of another DAG."""

    def __init__(self) -> None:
        super().__init__()
        self.task_dict: dict[str, BaseOperator] = {}
        self.edge_info: dict[str, dict[str, dict[str, Any]]] = {}
        self.used_ids = UsedIds()
        self.task_group = TaskGroup(None, dag=cast("DAG", self))

    def __getitem__(self, node_id: str) -> Any:
        if node := self.task_dict.get(node_id) or self.task_group_dict.get(node_id):
            return node
        raise NodeNotFound(f"DAG {self.dag_id!r} has no task or group {node_id!r}.")

    @property
    def owner(self) -> str:
        return ", ".join(sorted({task.owner for task in self.tasks}))

    @property
    def tasks(self) -> list["BaseOperator"]:
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @property
    def task_count(self) -> int:
        return len(self.task_dict)

    @property
    def task_group_dict(self) -> dict[str, TaskGroup]:
        return {key: group for key, group in self.task_group.get_task_group_dict().items() if key}

    @property
    def roots(self) -> list["BaseOperator"]:
        return [task for task in self.tasks if not task.upstream_task_ids]

    @property
    def leaves(self) -> list["BaseOperator"]:
        return [task for task in self.tasks if not task.downstream_task_ids]

    @property
    def teardowns(self) -> list["BaseOperator"]:
        return [task for task in self.tasks if task.is_teardown]

    def has_task(self, task_id: str) -> bool:
        return task_id in self.task_dict

    def has_task_group(self, task_group_id: str) -> bool:
        return task_group_id in self.task_group_dict

    def get_task(self, task_id: str, include_subdags: bool = False) -> "BaseOperator":
        if task_id not in self.task_dict:
            hint = suggestion([task_id], self.task_dict)
            raise TaskNotFound(f"DAG {self.dag_id!r} has no task {task_id!r}. {hint}".strip())
        return self.task_dict[task_id]

    def add_task(self, task: "BaseOperator") -> None:
        dag = cast("DAG", self)
        if task._dag is dag:
            return
        if task._dag is not None:
            raise ValueError(
                f"Task {task.task_id!r} is in DAG {task.dag_id!r}, so it cannot join "
                f"{self.dag_id!r}. Make a task for each DAG."
            )
        if task.task_id in self.used_ids:
            raise DuplicateTaskIdFound(
                f"DAG {self.dag_id!r} already has a task or group {task.task_id!r}. "
                "Give this task another task_id."
            )
        start, end = task.active_dates
        task.start_date = max(filter(None, (start, as_moment(self.start_date))), default=None)
        task.end_date = min(filter(None, (end, as_moment(self.end_date))), default=None)
        task._dag = dag
        task.task_group = task.task_group or TaskGroupContext.get_current(dag) or self.task_group
        task.task_group.children[task.task_id] = self.task_dict[task.task_id] = task
        self.used_ids.add(task.task_id)

    def add_tasks(self, tasks: Iterable["BaseOperator"]) -> None:
        for task in tasks:
            self.add_task(task)

    def add_result(self, xcom_arg: PlainXComArg) -> PlainXComArg:
        """Mark a task's return value as the run's result."""
        xcom_arg.operator.returns_dag_result = True
        return xcom_arg

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    def set_edge_info(
        self, upstream_task_id: str, downstream_task_id: str, info: dict[str, Any]
    ) -> None:
        self.edge_info.setdefault(upstream_task_id, {})[downstream_task_id] = info

    def get_edge_info(self, upstream_task_id: str, downstream_task_id: str) -> dict[str, Any]:
        return self.edge_info.get(upstream_task_id, {}).get(downstream_task_id, {})

    def partial_subset(
        self,
        task_ids: Any = (),
        include_downstream: bool = False,
        include_upstream: bool = True,
        include_direct_upstream: bool = False,
        *,
        task_ids_or_regex: Any = None,
    ) -> "DAG":
        """A copy with the tasks that are listed, or that a regular expression finds."""
        chosen = subsets.matching(self, task_ids_or_regex or task_ids)
        kept = {task.task_id for task in chosen}
        for task in chosen:
            if include_downstream:
                kept |= task.get_flat_relative_ids(upstream=False)
            if include_upstream:
                kept |= task.get_flat_relative_ids(upstream=True)
        if include_direct_upstream:
            kept |= {up for each in kept for up in self.task_dict[each].upstream_task_ids}
        return cast("DAG", subsets.copy_with_only(self, kept))

    def topological_sort(self) -> tuple["BaseOperator", ...]:
        return tuple(in_order(cast("DAG", self)))

    def check_cycle(self) -> None:
        self.topological_sort()
