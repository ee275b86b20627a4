"""A task's place in its DAG: its group, its edges and its role as a setup or a teardown."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, cast

from headwater.model.states import TriggerRule
from headwater.sdk import scaffolds
from headwater.sdk.edges import DependencyMixin, EdgeModifier, ends
from headwater.sdk.operator_fields import as_moment

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.groups import LoopTaskGroup, MappedTaskGroup, TaskGroup
    from headwater.sdk.operator import BaseOperator


class TaskNode(DependencyMixin):
    task_id: str
    trigger_rule: TriggerRule
    start_date: Any
    end_date: Any
    upstream_task_ids: set[str]
    downstream_task_ids: set[str]
    task_group: "TaskGroup | None" = None
    is_setup: bool = False
    is_teardown: bool = False
    on_failure_fail_dagrun: bool = False
    _dag: "DAG | None" = None

    @property
    def dag(self) -> "DAG":
        if self._dag is None:
            raise RuntimeError(
                f"Task {self.task_id!r} is not in a DAG. "
                "Make it inside `with DAG(...)`, or pass dag=."
            )
        return self._dag

    @dag.setter
    def dag(self, dag: "DAG | None") -> None:
        if dag is None or dag is self._dag:
            return
        dag.add_task(cast("BaseOperator", self))

    def has_dag(self) -> bool:
        return self._dag is not None

    def get_dag(self) -> "DAG | None":
        return self._dag

    @property
    def dag_id(self) -> str:
        return self._dag.dag_id if self._dag else "adhoc_airflow"

    @property
    def node_id(self) -> str:
        return self.task_id

    @property
    def label(self) -> str:
        """The id without its groups' prefix."""
        return self.task_id.removeprefix(self.task_group.child_id("") if self.task_group else "")

    @property
    def active_dates(self) -> tuple[datetime | None, datetime | None]:
        """Its start and end dates. Some operators keep a template under those names instead."""
        start, end = (
            as_moment(date) if isinstance(date, datetime) else None
            for date in (self.start_date, self.end_date)
        )
        return start, end

    @property
    def roots(self) -> Sequence["BaseOperator"]:
        return [cast("BaseOperator", self)]

    @property
    def leaves(self) -> Sequence["BaseOperator"]:
        return self.roots

    def set_upstream(
        self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None
    ) -> None:
        for end in ends(task_or_task_list):
            end.update_relative(self, upstream=False)
            for task in () if isinstance(end, EdgeModifier) else end.leaves:
                _link(task, self, edge_modifier)

    def set_downstream(
        self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None
    ) -> None:
        for end in ends(task_or_task_list):
            end.update_relative(self, upstream=True)
            for task in () if isinstance(end, EdgeModifier) else end.roots:
                _link(self, task, edge_modifier)

    @property
    def upstream_list(self) -> list["BaseOperator"]:
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> list["BaseOperator"]:
        return self.get_direct_relatives(upstream=False)

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        return self.upstream_task_ids if upstream else self.downstream_task_ids

    def get_direct_relatives(self, upstream: bool = False) -> list["BaseOperator"]:
        return self._tasks(self.get_direct_relative_ids(upstream))

    def get_flat_relative_ids(self, upstream: bool = False) -> set[str]:
        """Every task that can be reached in one direction."""
        found: set[str] = set()
        waiting = list(self.get_direct_relative_ids(upstream))
        while waiting:
            task_id = waiting.pop()
            if task_id not in found:
                found.add(task_id)
                waiting += self.dag.task_dict[task_id].get_direct_relative_ids(upstream)
        return found

    def get_flat_relatives(self, upstream: bool = False) -> list["BaseOperator"]:
        return self._tasks(self.get_flat_relative_ids(upstream))

    def _tasks(self, task_ids: Collection[str]) -> list["BaseOperator"]:
        return [self.dag.task_dict[task_id] for task_id in sorted(task_ids)]

    def iter_mapped_task_groups(self) -> Iterator["MappedTaskGroup"]:
        """Innermost first."""
        return self.task_group.iter_mapped_task_groups() if self.task_group else iter(())

    def get_closest_mapped_task_group(self) -> "MappedTaskGroup | None":
        return next(self.iter_mapped_task_groups(), None)

    @property
    def enclosing_loop(self) -> "LoopTaskGroup | None":
        return self.task_group.loop_group if self.task_group else None

    def as_setup(self) -> Self:
        self.is_setup = True
        return self

    def as_teardown(
        self, *, setups: Any = None, on_failure_fail_dagrun: bool | None = None
    ) -> Self:
        self.is_teardown = True
        self.trigger_rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
        if on_failure_fail_dagrun is not None:
            self.on_failure_fail_dagrun = on_failure_fail_dagrun
        for end in () if setups is None else ends(setups):
            for setup in end.leaves:
                setup.as_setup().set_downstream(self)
        return self

    def __enter__(self) -> scaffolds.Scaffold:
        return scaffolds.enter(self.roots)

    def __exit__(self, *_error: object) -> None:
        scaffolds.leave()


DAGNode = TaskNode


def _link(before: TaskNode, after: TaskNode, modifier: EdgeModifier | None) -> None:
    dag = _shared_dag(before, after)
    loop = before.enclosing_loop
    if loop is not None and loop.gate is not None and loop is not after.enclosing_loop:
        # What follows a loop waits for all of it, and only the gate knows when that is.
        before = loop.gate
    before.downstream_task_ids.add(after.task_id)
    after.upstream_task_ids.add(before.task_id)
    if modifier is not None:
        dag.set_edge_info(before.task_id, after.task_id, {"label": modifier.label})


def _shared_dag(before: TaskNode, after: TaskNode) -> "DAG":
    """The DAG of both tasks. One that has none joins the other's."""
    dag = before._dag or after._dag
    if dag is None:
        raise ValueError(
            f"Tasks {before.task_id!r} and {after.task_id!r} cannot be joined, as neither is in a "
            "DAG. Make them inside `with DAG(...)`, or pass dag=."
        )
    for task in (before, after):
        if task._dag is None:
            task.dag = dag
        elif task._dag is not dag:
            raise RuntimeError(
                f"Task {before.task_id!r} is in DAG {before.dag_id!r} and {after.task_id!r} is in "
                f"DAG {after.dag_id!r}. An edge cannot join two DAGs: use an asset."
            )
    return dag
