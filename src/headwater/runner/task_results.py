"""Turning what a task returned into XComs, and into the width of the tasks mapped over it."""

from collections.abc import Mapping, Sequence
from typing import Any

from headwater.model.definitions import FixedWidth, ResultWidth, Width
from headwater.model.limits import MAX_MAPPED_WIDTH
from headwater.sdk.exceptions import (
    UnmappableXComLengthPushed,
    UnmappableXComTypePushed,
    XComForMappingNotPushed,
)
from headwater.sdk.results import expansions_of
from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.xcoms import XCOM_RETURN_KEY

UNMAPPABLE = -1


def push_result(ti: TaskInstance, result: Any) -> int | None:
    """Gives the result's length, as `TaskInstance.result_length` defines it."""
    task = ti.task
    if not task.do_xcom_push:
        result = None
    length = _length(result)
    if length is None or not 0 <= length <= MAX_MAPPED_WIDTH:
        _refuse_if_mapped_over(task.dag.task_dict[ti.task_id], result, length)
    if result is None:
        return None
    if task.multiple_outputs:
        for key, value in _outputs(result).items():
            ti.xcom_push(key, value)
    ti.xcom_push(XCOM_RETURN_KEY, result)
    return length


def _length(result: Any) -> int | None:
    if result is None:
        return None
    mappable = not isinstance(result, str | bytes) and isinstance(result, Sequence | Mapping)
    return len(result) if mappable else UNMAPPABLE


def _refuse_if_mapped_over(task: Any, result: Any, length: int | None) -> None:
    """As on Airflow it is the task that made the value that fails, since it is at fault."""
    follower = None if task.expansion else _mapped_over(task)
    if follower is None:
        return
    lead = f"'{follower}' is mapped over this task's result"
    if length is None:
        raise XComForMappingNotPushed(f"{lead}, and there is none. Return a list or a dict.")
    if length == UNMAPPABLE:
        kind = type(result).__name__
        raise UnmappableXComTypePushed(f"{lead}, which is a {kind}. Return a list or a dict.")
    raise UnmappableXComLengthPushed(
        f"{lead}, which has {length:,} items; the limit is {MAX_MAPPED_WIDTH:,}. Return batches."
    )


def _mapped_over(task: Any) -> str | None:
    for follower in task.downstream_list:
        if any(_counts(each.width(), task.task_id) for each in expansions_of(follower)):
            return str(follower.task_id)
    return None


def _counts(width: Width, task_id: str) -> bool:
    if isinstance(width, FixedWidth | ResultWidth):
        return width == ResultWidth(task_id)
    return any(_counts(part, task_id) for part in width.parts)


def _outputs(result: Any) -> Mapping[str, Any]:
    if not isinstance(result, Mapping):
        raise TypeError(
            f"The task has multiple_outputs, so it must return a dict, not {type(result).__name__}."
        )
    for key in result:
        if not isinstance(key, str):
            raise TypeError(
                f"The task has multiple_outputs, so the keys that it returns must be strings, "
                f"and {key!r} is not."
            )
    return result
