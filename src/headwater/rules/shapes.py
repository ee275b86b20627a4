"""A DAG's structure, indexed once per version so that each hand-off only looks things up."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from headwater.model.definitions import (
    DagDefinition,
    FixedWidth,
    GroupDefinition,
    Loop,
    ProductWidth,
    ResultWidth,
    TaskDefinition,
    Width,
)
from headwater.model.states import TriggerRule


@dataclass(frozen=True, slots=True)
class Node:
    """One task, with all that its place in the DAG implies."""

    task: TaskDefinition
    position: int
    """Higher than that of every task upstream."""
    mapped_groups: tuple[GroupDefinition, ...]
    """Outermost first."""
    width: Width | None
    """Its own, times its groups'."""
    sources: tuple[str, ...]
    """The tasks whose results decide its width."""
    loop: Loop | None
    setups: tuple[str, ...]
    """Setups that it needs, other than its direct upstream tasks."""
    scope: tuple[str, ...]
    """For a teardown, the tasks after its setups that are not its direct upstream tasks."""
    follows_plainly: bool
    """It has upstream tasks, and nothing but the success of them all decides what it does."""

    def shared_groups(self, other: "Node") -> tuple[GroupDefinition, ...]:
        """The mapped groups that hold both tasks."""
        pairs = zip(self.mapped_groups, other.mapped_groups, strict=False)
        return tuple(mine for mine, theirs in pairs if mine is theirs)


class Shape:
    def __init__(self, definition: DagDefinition) -> None:
        self.definition = definition
        self.tasks: dict[str, TaskDefinition] = {task.task_id: task for task in definition.tasks}
        self.groups = {group.group_id: group for group in definition.groups}
        self.upstream = {task.task_id: task.upstream for task in definition.tasks}
        self.downstream = _inverted(self.upstream)
        self.looks_back = any(t.depends_on_past or t.wait_for_downstream for t in definition.tasks)
        """Whether `advance` needs the instances of the run before."""

    @cached_property
    def nodes(self) -> dict[str, Node]:
        tasks = self.definition.tasks
        return {task.task_id: self._node(task, position) for position, task in enumerate(tasks)}

    @cached_property
    def watchers(self) -> dict[str, tuple[str, ...]]:
        """For each task, those whose readiness can change when it does."""
        return _inverted(
            {
                task_id: {*node.task.upstream, *node.sources, *node.setups, *node.scope}
                for task_id, node in self.nodes.items()
            }
        )

    @cached_property
    def loops(self) -> dict[Loop, tuple[str, ...]]:
        """The tasks of each loop."""
        groups = self.definition.groups
        return {group.loop: self.tasks_in_group(group.group_id) for group in groups if group.loop}

    @cached_property
    def deciding_tasks(self) -> tuple[str, ...]:
        """The last tasks, not counting teardowns unless they ask to: they give a run its state."""
        counted = {
            task.task_id
            for task in self.definition.tasks
            if not task.is_teardown or task.on_failure_fail_dagrun
        }
        last = [t for t in self.tasks if t in counted and counted.isdisjoint(self.downstream[t])]
        return tuple(last or (task_id for task_id in self.tasks if not self.downstream[task_id]))

    def tasks_in_group(self, group_id: str) -> tuple[str, ...]:
        """The ids of a group's tasks, those of nested groups included."""
        return tuple(
            task.task_id
            for task in self.definition.tasks
            if any(group.group_id == group_id for group in self._groups_around(task))
        )

    def ancestors(self, task_id: str) -> set[str]:
        return _reachable(task_id, self.upstream)

    def descendants(self, task_id: str) -> set[str]:
        return _reachable(task_id, self.downstream)

    def teardowns_of(self, setup_id: str) -> set[str]:
        return {child for child in self.downstream[setup_id] if self.tasks[child].is_teardown}

    def setups_for(self, task_id: str) -> set[str]:
        """The setups before a task that are not torn down, or are torn down after it."""
        return {setup_id for setup_id, served in self._served_by_setup.items() if task_id in served}

    @cached_property
    def _served_by_setup(self) -> dict[str, set[str]]:
        served = {}
        for setup_id in (task.task_id for task in self.definition.tasks if task.is_setup):
            served[setup_id] = self.descendants(setup_id)
            if teardowns := self.teardowns_of(setup_id):
                served[setup_id] &= set().union(*map(self.ancestors, teardowns))
        return served

    def _groups_around(self, task: TaskDefinition) -> Iterator[GroupDefinition]:
        group_id = task.group_id
        while group_id is not None and (group := self.groups.get(group_id)):
            yield group
            group_id = group.parent_id

    def _teardown_scope(self, teardown: TaskDefinition) -> set[str]:
        setups = (task_id for task_id in teardown.upstream if self.tasks[task_id].is_setup)
        return self.ancestors(teardown.task_id) & set().union(*map(self.descendants, setups))

    def _node(self, task: TaskDefinition, position: int) -> Node:
        groups = list(self._groups_around(task))[::-1]
        width = product_of([*(group.width for group in groups), task.width])
        setups = set() if task.is_teardown else self.setups_for(task.task_id)
        scope = self._teardown_scope(task) if task.is_teardown else set()
        loop = next((group.loop for group in groups if group.loop), None)
        needs_all = task.upstream and task.trigger_rule is TriggerRule.ALL_SUCCESS
        return Node(
            task=task,
            position=position,
            mapped_groups=tuple(group for group in groups if group.width is not None),
            width=width,
            sources=tuple(dict.fromkeys(_sources(width))),
            loop=loop,
            setups=tuple(sorted(setups.difference(task.upstream))),
            scope=tuple(sorted(scope.difference(task.upstream))),
            follows_plainly=bool(needs_all) and width is None and loop is None and not setups,
        )


def product_of(widths: Iterable[Width | None]) -> Width | None:
    parts = tuple(width for width in widths if width is not None)
    if len(parts) > 1:
        return ProductWidth(parts)
    return parts[0] if parts else None


def _sources(width: Width | None) -> Iterator[str]:
    if isinstance(width, ResultWidth):
        yield width.task_id
    elif width is not None and not isinstance(width, FixedWidth):
        for part in width.parts:
            yield from _sources(part)


def _inverted(edges: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, ...]]:
    inverse: dict[str, list[str]] = {task_id: [] for task_id in edges}
    for task_id, targets in edges.items():
        for target in targets:
            inverse[target].append(task_id)
    return {task_id: tuple(found) for task_id, found in inverse.items()}


def _reachable(start: str, edges: Mapping[str, Iterable[str]]) -> set[str]:
    found: set[str] = set()
    stack = [start]
    while stack:
        for task_id in edges[stack.pop()]:
            if task_id not in found:
                found.add(task_id)
                stack.append(task_id)
    return found
