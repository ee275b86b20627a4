"""Turning what a task returned into XComs, and into the width of the tasks mapped over it."""

from collections.abc import Mapping, Sequence
from typing import Any

from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.xcoms import XCOM_RETURN_KEY

UNMAPPABLE = -1


def push_result(ti: TaskInstance, result: Any) -> int | None:
    """Gives the result's length, as `TaskInstance.result_length` defines it."""
    task = ti.task
    if result is None or not task.do_xcom_push:
        return None
    if task.multiple_outputs:
        for key, value in _outputs(result).items():
            ti.xcom_push(key, value)
    ti.xcom_push(XCOM_RETURN_KEY, result)
    mappable = isinstance(result, Sequence | Mapping) and not isinstance(result, str | bytes)
    return len(result) if mappable else UNMAPPABLE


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
