"""Task groups: a prefix, shared defaults, and edges to or from many tasks at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from headwater.model.dialects import Dialect
from headwater.sdk.edges import DependencyMixin, EdgeModifier, ends
from headwater.sdk.exceptions import DuplicateTaskIdFound, NodeNotFound, TaskAlreadyInTaskGroup
from headwater.sdk.findings import author_trail
from headwater.sdk.ids import checked_id
from headwater.sdk.scopes import DagContext, TaskGroupContext

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.expansion import Expansion
    from headwater.sdk.operator import BaseOperator


class TaskGroup(DependencyMixin):
    """A group of tasks. Every DAG has a root group, whose id is None."""

    def __init__(
        self,
        group_id: str | None,
        prefix_group_id: bool = True,
        parent_group: "TaskGroup | None" = None,
        dag: "DAG | None" = None,
        default_args: Mapping[str, Any] | None = None,
        tooltip: str = "",
        ui_color: str | None = None,
        ui_fgcolor: str | None = None,
        add_suffix_on_collision: bool = False,
        group_display_name: str = "",
        doc_md: str | None = None,
    ) -> None:
        around = parent_group or TaskGroupContext.get_current(dag) if group_id is not None else None
        dag = dag or (around.dag if around else DagContext.get_current())
        if dag is None:
            raise RuntimeError(
                f"Task group {group_id!r} is not in a DAG. "
                "Make it inside `with DAG(...)`, or pass dag=."
            )
        self.dag: DAG = dag
        self.parent_group = around
        self.prefix_group_id = prefix_group_id
        self.default_args: dict[str, Any] = {
            **(around.default_args if around else {}),
            **(default_args or {}),
        }
        self.tooltip = tooltip
        self.doc_md = doc_md
        self.ui_color = ui_color
        self.ui_fgcolor = ui_fgcolor
        self.group_display_name = group_display_name
        self.children: dict[str, Any] = {}
        self.upstream_task_ids: set[str] = set()
        self.downstream_task_ids: set[str] = set()
        self.upstream_group_ids: set[str | None] = set()
        self.downstream_group_ids: set[str | None] = set()
        self.loop_group: LoopTaskGroup | None = around.loop_group if around else None
        self._trail = author_trail()
        self._group_id = group_id
        self.group_id = group_id
        if around is not None:
            self._join(around, checked_id("task group", group_id), add_suffix_on_collision)

    def _join(self, parent: "TaskGroup", label: str, number_if_taken: bool) -> None:
        if parent.dag is not self.dag:
            raise ValueError(f"Task group {label!r} and its parent_group are in different DAGs.")
        if "." in label:
            raise ValueError(f"The task group id {label!r} cannot have a dot. Nest two groups.")
        used = self.dag.used_ids
        if number_if_taken and label in used and self.dag.dialect is Dialect.V2:
            # Airflow 2 compares the id before it adds the parent's prefix.
            label = used.next_free(label, label)
        if parent.child_id(label) in used:
            if not number_if_taken:
                raise DuplicateTaskIdFound(
                    f"DAG {self.dag.dag_id!r} already has a task or group "
                    f"{parent.child_id(label)!r}. Give this group another id."
                )
            label = used.next_free(label, parent.child_id(label), label)
        self._group_id = label
        self.group_id = parent.child_id(label)
        used.add(self.group_id)
        parent.children[self.group_id] = self

    def __repr__(self) -> str:
        return f"<TaskGroup: {self.group_id}>"

    def __enter__(self) -> Self:
        TaskGroupContext.open.append(self)
        return self

    def __exit__(self, *_error: object) -> None:
        TaskGroupContext.open.pop()

    def __iter__(self) -> Iterator["BaseOperator"]:
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                yield from child
            else:
                yield child

    def __getitem__(self, label: str) -> Any:
        return self.get_child_by_label(label)

    @property
    def is_root(self) -> bool:
        return self.group_id is None

    @property
    def node_id(self) -> str | None:
        return self.group_id

    @property
    def dag_id(self) -> str:
        return self.dag.dag_id

    @property
    def label(self) -> str | None:
        return self.group_display_name or self._group_id

    @property
    def task_group(self) -> "TaskGroup | None":
        return self.parent_group

    def child_id(self, label: str) -> str:
        return f"{self.group_id}.{label}" if self.prefix_group_id and self.group_id else label

    def free_task_label(self, label: str) -> str:
        """`label`, numbered as `label__1` if this group already has such a task."""
        task_id = self.child_id(label)
        return self.dag.used_ids.next_free(label, task_id) if self.dag.has_task(task_id) else label

    def add(self, task: "BaseOperator") -> "BaseOperator":
        """Move a task here from the root group, or from any group inside a `with` block."""
        former = task.task_group
        if former is not None and former is not self:
            if not (former.is_root or TaskGroupContext.open):
                raise TaskAlreadyInTaskGroup(
                    f"Task {task.task_id!r} cannot join group {self.group_id!r}: "
                    f"it is already in {former.group_id!r}."
                )
            former.children.pop(task.task_id, None)
        task.task_group = self
        task.dag = self.dag
        self.children[task.task_id] = task
        return task

    def has_task(self, task: "BaseOperator") -> bool:
        return any(member.task_id == task.task_id for member in self)

    def iter_tasks(self) -> Iterator["BaseOperator"]:
        return iter(self)

    def get_child_by_label(self, label: str) -> Any:
        if self.child_id(label) not in self.children:
            raise NodeNotFound(f"Task group {self.group_id!r} has no task or group {label!r}.")
        return self.children[self.child_id(label)]

    def get_task_group_dict(self) -> dict[str | None, "TaskGroup"]:
        """This group and all inside it, parents first."""
        groups: dict[str | None, TaskGroup] = {self.group_id: self}
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                groups |= child.get_task_group_dict()
        return groups

    def iter_mapped_task_groups(self) -> Iterator["MappedTaskGroup"]:
        group: TaskGroup | None = self
        while group is not None:
            if isinstance(group, MappedTaskGroup):
                yield group
            group = group.parent_group

    @property
    def roots(self) -> list["BaseOperator"]:
        members = {task.task_id: task for task in self}
        return [
            task for task in members.values() if members.keys().isdisjoint(task.upstream_task_ids)
        ]

    @property
    def leaves(self) -> list["BaseOperator"]:
        """The last tasks. What follows a group does not wait for its teardowns."""
        members = {task.task_id: task for task in self}
        found: dict[BaseOperator, None] = {}
        for task in members.values():
            if members.keys().isdisjoint(task.downstream_task_ids):
                last = _work_before(task, members) if task.is_teardown else [task]
                found |= dict.fromkeys(last)
        return list(found)

    def get_roots(self) -> Iterator["BaseOperator"]:
        return iter(self.roots)

    def get_leaves(self) -> Iterator["BaseOperator"]:
        return iter(self.leaves)

    def update_relative(
        self,
        other: DependencyMixin,
        upstream: bool = True,
        edge_modifier: EdgeModifier | None = None,
    ) -> None:
        if isinstance(other, TaskGroup):
            before, after = (other, self) if upstream else (self, other)
            before.downstream_group_ids.add(after.group_id)
            after.upstream_group_ids.add(before.group_id)
        else:
            task_ids = self.upstream_task_ids if upstream else self.downstream_task_ids
            task_ids.update(task.task_id for task in other.roots)

    def set_upstream(
        self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None
    ) -> None:
        others = ends(task_or_task_list)
        for other in others:
            self.update_relative(other, upstream=True)
        for task in self.roots:
            task.set_upstream(others, edge_modifier)

    def set_downstream(
        self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None
    ) -> None:
        others = ends(task_or_task_list)
        last = self._last_tasks()
        for other in others:
            self.update_relative(other, upstream=False)
        for task in last:
            task.set_downstream(others, edge_modifier)

    def _last_tasks(self) -> Sequence["BaseOperator"]:
        """The leaves. In Airflow 3 an empty group passes on what came before it."""
        if (leaves := self.leaves) or self.dag.dialect is Dialect.V2:
            return leaves
        if self.upstream_task_ids:
            return [self.dag.task_dict[task_id] for task_id in sorted(self.upstream_task_ids)]
        return self.parent_group._last_tasks() if self.parent_group else []


def _work_before(
    teardown: "BaseOperator", members: Mapping[str, "BaseOperator"]
) -> Iterator["BaseOperator"]:
    """The members that lead only to teardowns, found by going up from one."""
    waiting, seen = [teardown], {teardown}
    while waiting:
        for task in waiting.pop().upstream_list:
            if task.task_id not in members or task.is_setup or task in seen:
                continue
            seen.add(task)
            followers = (members[each] for each in task.downstream_task_ids if each in members)
            if task.is_teardown:
                waiting.append(task)
            elif all(follower.is_teardown for follower in followers):
                yield task


class MappedTaskGroup(TaskGroup):
    """A group whose tasks all run once for each item of its expansion."""

    def __init__(self, *, expansion: "Expansion", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.expansion = expansion

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        for producer, _ in self.expansion.iter_references():
            self.set_upstream(producer)


class LoopTaskGroup(TaskGroup):
    """A group that runs again until its gate stops it."""

    terminal: "BaseOperator"

    def __init__(self, *, max_iterations: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if type(max_iterations) is not int or max_iterations < 1:
            raise ValueError(
                f"Loop {self.group_id!r} has max_iterations={max_iterations!r}. "
                "Give a whole number, 1 or more."
            )
        if around := self.loop_group or next(self.iter_mapped_task_groups(), None):
            raise NotImplementedError(
                f"Loop {self.group_id!r} is inside {around.group_id!r}. A loop cannot be inside "
                "another loop or a mapped group: move it out."
            )
        self.max_iterations = max_iterations
        self.gate: BaseOperator | None = None
        self.loop_group = self
