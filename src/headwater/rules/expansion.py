"""How many instances a mapped task has, and making it so."""

import math
from collections.abc import Mapping

from headwater.model.definitions import FixedWidth, ResultWidth, SumWidth, Width, ZipWidth
from headwater.model.limits import MAX_MAPPED_WIDTH
from headwater.model.states import FINISHED, TaskState
from headwater.rules.boards import UNEXPANDED, Board, Cell
from headwater.rules.shapes import Node
from headwater.rules.verdicts import ABSENT, Verdict, name_tasks

_PRECEDENCE = (TaskState.UPSTREAM_FAILED, TaskState.SKIPPED, TaskState.NONE, TaskState.FAILED)


def _count(width: Width, lengths: Mapping[str, int]) -> int:
    if isinstance(width, FixedWidth):
        return width.count
    if isinstance(width, ResultWidth):
        return lengths[width.task_id]
    counts = [_count(part, lengths) for part in width.parts]
    if isinstance(width, ZipWidth):
        return max(counts, default=0) if width.longest else min(counts, default=0)
    if isinstance(width, SumWidth):
        return sum(counts)
    return math.prod(counts) if counts else 0


def first_indexes(node: Node) -> range:
    """The map indexes that a task starts with: all of them, if no result is needed to know."""
    if node.width is not None and not node.sources:
        count = _count(node.width, {})
        if 0 < count <= MAX_MAPPED_WIDTH:
            return range(count)
    return range(UNEXPANDED, 0)


def measure(board: Board, cell: Cell, width: Width) -> int | Verdict:
    """Work out `width` from the results that `cell` is mapped over, or say why that cannot be."""
    lengths: dict[str, int] = {}
    obstacles: list[Verdict] = []
    for task_id in cell.node.sources:
        length = _length(task_id, board.seen_from(cell, task_id))
        if isinstance(length, int):
            lengths[task_id] = length
        else:
            obstacles.append(length)
    if obstacles:
        return min(obstacles, key=lambda verdict: _PRECEDENCE.index(verdict.state))
    count = _count(width, lengths)
    if count <= MAX_MAPPED_WIDTH:
        return count
    text = (
        f"it would be mapped to {count:,} instances, and the limit is {MAX_MAPPED_WIDTH:,}; "
        "map over batches of items instead"
    )
    return Verdict(TaskState.FAILED, "too_wide", lambda: text)


def _length(task_id: str, source: Cell | None) -> int | Verdict:
    counts = ABSENT if source is None else source.counts

    def obstacle(state: TaskState, template: str) -> Verdict:
        return Verdict(
            state,
            "mapped_input",
            lambda: template.format(name_tasks([(task_id, counts)], list(counts))),
        )

    if source is None or not FINISHED.issuperset(counts):
        return obstacle(TaskState.NONE, "it waits for {}, whose result it is mapped over")
    single = source.instances.get(UNEXPANDED)
    if single is None:
        return sum(i.result_length is not None for i in source.in_state(TaskState.SUCCESS))
    if single.state is not TaskState.SUCCESS:
        state = single.state if single.state is TaskState.SKIPPED else TaskState.UPSTREAM_FAILED
        return obstacle(state, "it is mapped over the result of {}")
    if single.result_length is None:
        return obstacle(TaskState.UPSTREAM_FAILED, "it is mapped over {}, which left no result")
    if single.result_length < 0:
        return obstacle(
            TaskState.FAILED, "the result of {} cannot be mapped over; return a list or a dict"
        )
    return single.result_length


def resize(board: Board, cell: Cell, count: int) -> bool:
    """Give a mapped task exactly `count` live instances. True if that changed anything."""
    instances = cell.instances
    if len(instances) == count and max(instances) == count - 1:
        return False
    changed = UNEXPANDED in instances
    if changed:
        board.number_placeholder(cell)
    for instance in [found for index, found in instances.items() if index >= count]:
        at_rest = instance.state is TaskState.NONE or instance.state in FINISHED
        if at_rest and instance.state is not TaskState.REMOVED:
            reason = f"the task is now mapped over fewer items: {count}"
            board.finish(cell, instance, TaskState.REMOVED, reason)
            changed = True
    for index in range(count):
        if index not in instances:
            board.add(cell, index)
            changed = True
    return changed
