"""Telling that a task's end moves nothing else in its run, without reading the whole run.

That is so of nearly every end in a wide run, and `advance` after each would cost the width squared.
"""

from collections.abc import Collection

from headwater.model.runs import TaskInstance
from headwater.model.states import TaskState, TriggerRule
from headwater.rules.shapes import Node, Shape

_UNMOVED_BY_ONE_SUCCESS = frozenset(
    {
        TriggerRule.ALL_SUCCESS,
        TriggerRule.ALL_DONE,
        TriggerRule.ALL_DONE_MIN_ONE_SUCCESS,
        TriggerRule.ALL_DONE_SETUP_SUCCESS,
        TriggerRule.NONE_FAILED,
        TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS,
        TriggerRule.NONE_SKIPPED,
        TriggerRule.ONE_FAILED,
    }
)


def moves_nothing(shape: Shape, ended: TaskInstance, scheduled: Collection[str]) -> bool:
    """True only if `advance`, having had nothing to do before this end, has nothing after it.

    `scheduled` holds tasks of the run that still have a scheduled instance.
    """
    if ended.state is not TaskState.SUCCESS or ended.skips or shape.loops or not scheduled:
        return False
    watchers = (shape.nodes[task_id] for task_id in shape.watchers[ended.task_id])
    return all(_still_waits(shape, watcher, ended.task_id, scheduled) for watcher in watchers)


def _still_waits(shape: Shape, watcher: Node, ended_id: str, scheduled: Collection[str]) -> bool:
    if watcher.mapped_groups or watcher.task.trigger_rule not in _UNMOVED_BY_ONE_SUCCESS:
        return False
    if ended_id in scheduled:
        return True
    if ended_id in watcher.sources:
        return False
    return any(watcher.task.task_id in shape.downstream[task_id] for task_id in scheduled)
