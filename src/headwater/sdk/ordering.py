"""A DAG's tasks in an order that respects its edges."""

from collections import deque
from typing import TYPE_CHECKING

from headwater.sdk.exceptions import AirflowDagCycleException

if TYPE_CHECKING:
    from headwater.sdk.dag import DAG
    from headwater.sdk.operator import BaseOperator


def in_order(dag: "DAG") -> list["BaseOperator"]:
    """Each task after all that are upstream of it. The same DAG always gives the same order."""
    unmet = {task.task_id: len(task.upstream_task_ids) for task in dag.tasks}
    ready = deque(task for task in dag.tasks if not task.upstream_task_ids)
    ordered = []
    while ready:
        ordered.append(task := ready.popleft())
        for follower in task.downstream_list:
            unmet[follower.task_id] -= 1
            if not unmet[follower.task_id]:
                ready.append(follower)
    if len(ordered) < len(unmet):
        raise _cycle_error(dag, {task_id for task_id, count in unmet.items() if count})
    return ordered


def _cycle_error(dag: "DAG", stuck: set[str]) -> AirflowDagCycleException:
    # Every stuck task has a stuck task upstream, so going up must come round.
    steps: dict[str, int] = {}
    task_id = min(stuck)
    while task_id not in steps:
        steps[task_id] = len(steps)
        task_id = min(dag.task_dict[task_id].upstream_task_ids & stuck)
    cycle = [task_id, *reversed(list(steps)[steps[task_id] :])]
    error = AirflowDagCycleException(
        f"DAG {dag.dag_id!r} has a cycle: {' >> '.join(cycle)}. Remove one of these edges."
    )
    error.task_id = task_id
    return error


def check_cycle(dag: "DAG") -> None:
    in_order(dag)
