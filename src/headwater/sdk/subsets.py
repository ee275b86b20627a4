"""`dag.partial_subset()`: a copy of a DAG with only some of its tasks."""

import copy
import re
from collections.abc import Iterable
from typing import Any

from headwater.sdk.groups import TaskGroup


def matching(dag: Any, wanted: str | re.Pattern[str] | Iterable[str]) -> list[Any]:
    if isinstance(wanted, str | re.Pattern):
        return [task for task in dag.tasks if re.search(wanted, task.task_id)]
    ids = set(wanted)
    return [task for task in dag.tasks if task.task_id in ids]


def copy_with_only(dag: Any, task_ids: set[str]) -> Any:
    part = copy.deepcopy(dag)
    part.partial = len(task_ids) < len(dag.task_dict)
    part.task_dict = {key: task for key, task in part.task_dict.items() if key in task_ids}
    _prune(part.task_group, task_ids)
    return part


def _prune(group: TaskGroup, task_ids: set[str]) -> None:
    for key, child in list(group.children.items()):
        child.upstream_task_ids &= task_ids
        child.downstream_task_ids &= task_ids
        if isinstance(child, TaskGroup):
            _prune(child, task_ids)
        if not (child.children if isinstance(child, TaskGroup) else key in task_ids):
            del group.children[key]
