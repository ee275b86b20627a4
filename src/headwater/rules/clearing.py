"""Which task instances a clear or a mark takes in, and what they become."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.definitions import TaskDefinition
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.runs import TaskInstance
from headwater.model.states import HOLDING_A_SLOT, TaskState
from headwater.rules.boards import UNEXPANDED
from headwater.rules.shapes import Node, Shape

_BROKEN = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})
_MARKS = (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED)


class Selection(Record, frozen=True):
    """With neither `task_ids` nor `matched`, every task."""

    task_ids: tuple[str, ...] = ()
    """Ids of tasks, or of groups."""
    matched: frozenset[str] | None = None
    """The task ids that a pattern matched, in any version of the DAG."""
    map_indexes: tuple[int, ...] = ()
    iterations: tuple[int, ...] = ()
    upstream: bool = False
    downstream: bool = False
    only_failed: bool = False
    only_running: bool = False


def select(
    shape: Shape, instances: Collection[TaskInstance], selection: Selection
) -> list[TaskInstance]:
    """The instances of one run to clear.

    Those asked for bring the setups that they need and those setups' teardowns. A loop's gate
    brings the iterations after it, which run again only if it asks for them again.
    """
    named = _named(shape, instances, selection)
    chosen = _with_relatives(shape, instances, named, selection)
    workers = _with_relatives(shape, instances, named, replace(selection, upstream=False))
    chosen += _related(shape, instances, workers, lambda task_id: _fixtures(shape, task_id))
    chosen += _related(shape, instances, chosen, lambda task_id: _teardowns(shape, task_id))
    chosen = _in_wanted_state(chosen, selection)
    return _in_order(instances, chosen + _later_iterations(shape, instances, chosen))


def select_to_mark(
    shape: Shape, instances: Collection[TaskInstance], selection: Selection
) -> list[TaskInstance]:
    """The instances of one run to mark: just those asked for."""
    chosen = _with_relatives(shape, instances, _named(shape, instances, selection), selection)
    return _in_order(instances, _in_wanted_state(chosen, selection))


def released_by(
    shape: Shape, instances: Collection[TaskInstance], marks: Collection[TaskInstance]
) -> list[TaskInstance]:
    """The failed and upstream-failed instances after `marks`: clear them with the mark."""
    marked_ids = {instance.id for instance in marks}
    after = _related(shape, instances, marks, shape.descendants)
    return _in_order(instances, [i for i in after if i.state in _BROKEN and i.id not in marked_ids])


def cleared(instance: TaskInstance, task: TaskDefinition | None) -> TaskInstance:
    """Ready to run again with all its retries. `task` is None if the DAG no longer has it."""
    return TaskInstance(
        instance.id,
        instance.dag_run_id,
        instance.task_id,
        instance.map_index,
        instance.iteration,
        try_number=instance.try_number,
        max_tries=instance.try_number + (task.retries.count if task else 0),
        attempt=instance.attempt + 1,
    )


def marked(instance: TaskInstance, state: TaskState, now: datetime) -> TaskInstance:
    if state not in _MARKS:
        allowed = ", ".join(_MARKS)
        raise InvalidError(f"A task cannot be marked {state.value!r}. Use one of: {allowed}.")
    return replace(
        instance,
        state=state,
        attempt=instance.attempt + 1,
        resuming=False,
        start_date=instance.start_date or now,
        end_date=now,
        wake_at=None,
        reason=f"it was marked {state.value} by hand",
    )


def matching_tasks(shape: Shape, selection: Selection) -> set[str]:
    """The ids of the tasks that a selection names, without their relatives."""
    if not selection.task_ids and selection.matched is None:
        return set(shape.tasks)
    found: set[str] = set()
    for name in selection.task_ids:
        if name in shape.tasks:
            found.add(name)
        elif name in shape.groups:
            found.update(shape.tasks_in_group(name))
        else:
            near = difflib.get_close_matches(name, [*shape.tasks, *shape.groups], n=1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            raise NotFoundError(f"DAG {shape.definition.dag_id!r} has no task {name!r}.{hint}")
    return found.union(shape.tasks.keys() & (selection.matched or ()))


def _named(
    shape: Shape, instances: Collection[TaskInstance], selection: Selection
) -> list[TaskInstance]:
    task_ids = matching_tasks(shape, selection)
    indexes, iterations = set(selection.map_indexes), set(selection.iterations)
    return [
        instance
        for instance in instances
        if instance.task_id in task_ids
        and (not indexes or instance.map_index in indexes)
        and (not iterations or instance.iteration in iterations)
    ]


def _with_relatives(
    shape: Shape, instances: Collection[TaskInstance], named: list[TaskInstance], wish: Selection
) -> list[TaskInstance]:
    found = list(named)
    if len(named) == len(instances):
        return found
    if wish.upstream:
        found += _related(shape, instances, named, shape.ancestors)
    if wish.downstream:
        found += _related(shape, instances, named, shape.descendants)
    return found


def _fixtures(shape: Shape, task_id: str) -> set[str]:
    task = shape.tasks[task_id]
    return set() if task.is_setup or task.is_teardown else shape.setups_for(task_id)


def _teardowns(shape: Shape, task_id: str) -> set[str]:
    return shape.teardowns_of(task_id) if shape.tasks[task_id].is_setup else set()


def _related(
    shape: Shape,
    instances: Collection[TaskInstance],
    origins: Iterable[TaskInstance],
    relatives_of: Callable[[str], set[str]],
) -> list[TaskInstance]:
    """Instances of the origins' relatives; in a shared mapped group or loop, only their peers."""
    by_task = _by_task(instances)
    found = []
    for task_id, starts in _by_task(origins).items():
        if task_id in shape.nodes:
            for relative in relatives_of(task_id):
                nodes = shape.nodes[task_id], shape.nodes[relative]
                found += _peers(*nodes, starts, by_task.get(relative, []))
    return found


def _peers(
    origin: Node, relative: Node, starts: list[TaskInstance], candidates: list[TaskInstance]
) -> list[TaskInstance]:
    same_loop = origin.loop is not None and origin.loop is relative.loop
    same_items = bool(origin.mapped_groups) and origin.width == relative.width
    same_items = same_items and origin.mapped_groups == relative.mapped_groups
    indexes: defaultdict[int, set[int]] = defaultdict(set)
    for start in starts:
        indexes[start.iteration if same_loop else 0].add(start.map_index)
    return [
        candidate
        for candidate in candidates
        if (wanted := indexes.get(candidate.iteration if same_loop else 0))
        and (
            not same_items
            or candidate.map_index == UNEXPANDED
            or not wanted.isdisjoint((UNEXPANDED, candidate.map_index))
        )
    ]


def _later_iterations(
    shape: Shape, instances: Collection[TaskInstance], chosen: list[TaskInstance]
) -> list[TaskInstance]:
    later = []
    for loop, task_ids in shape.loops.items():
        if gates := [i.iteration for i in chosen if i.task_id == loop.gate_task_id]:
            first, members = min(gates), set(task_ids)
            later += [i for i in instances if i.task_id in members and i.iteration > first]
    return later


def _in_wanted_state(chosen: list[TaskInstance], selection: Selection) -> list[TaskInstance]:
    wanted: set[TaskState] = set()
    if selection.only_failed:
        wanted |= _BROKEN
    if selection.only_running:
        wanted |= HOLDING_A_SLOT
    return [instance for instance in chosen if not wanted or instance.state in wanted]


def _by_task(instances: Iterable[TaskInstance]) -> dict[str, list[TaskInstance]]:
    by_task: defaultdict[str, list[TaskInstance]] = defaultdict(list)
    for instance in instances:
        by_task[instance.task_id].append(instance)
    return by_task


def _in_order(
    instances: Collection[TaskInstance], chosen: Iterable[TaskInstance]
) -> list[TaskInstance]:
    ids = {instance.id for instance in chosen}
    return [instance for instance in instances if instance.id in ids]
