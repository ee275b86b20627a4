"""`depends_on_past` and `wait_for_downstream`: what the run before must have achieved."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property

from headwater.model.definitions import TaskDefinition
from headwater.model.runs import TaskInstance
from headwater.model.states import TaskState
from headwater.rules.boards import Counts
from headwater.rules.shapes import Shape
from headwater.rules.verdicts import Verdict, name_tasks

PAST_CODES = frozenset({"depends_on_past", "wait_for_downstream"})

_UNSATISFYING = frozenset(TaskState) - {TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED}
_WAY_OUT = "if that has failed, clear it or mark it successful"


class Past:
    def __init__(self, shape: Shape, previous: Collection[TaskInstance]) -> None:
        self._shape = shape
        self._previous = previous

    @cached_property
    def _counts(self) -> dict[str, Counts]:
        counts: defaultdict[str, Counter[TaskState]] = defaultdict(Counter)
        for instance in self._previous:
            counts[instance.task_id][instance.state] += 1
        return dict(counts)

    def hold(self, task: TaskDefinition) -> Verdict | None:
        if not (task.depends_on_past or task.wait_for_downstream):
            return None
        if task.task_id not in self._counts:
            return _hold_new_task(task)
        own = self._unsatisfied("depends_on_past", (task.task_id,))
        if own is None and task.wait_for_downstream:
            return self._unsatisfied("wait_for_downstream", self._shape.downstream[task.task_id])
        return own

    def _unsatisfied(self, setting: str, task_ids: tuple[str, ...]) -> Verdict | None:
        sights = [(task_id, self._counts.get(task_id, {})) for task_id in task_ids]
        if all(_UNSATISFYING.isdisjoint(counts) for _, counts in sights):
            return None
        return Verdict(
            TaskState.NONE,
            setting,
            lambda: (
                f"it has {setting}, and waits for {name_tasks(sights, _UNSATISFYING)} "
                f"in the previous run; {_WAY_OUT}"
            ),
        )


def _hold_new_task(task: TaskDefinition) -> Verdict | None:
    # A start date of its own explains why the run before went without the task.
    if task.ignore_first_depends_on_past or task.start_date is not None:
        return None
    text = (
        "it has depends_on_past, and the previous run has no instance of it; "
        "mark it successful once, or set ignore_first_depends_on_past=True"
    )
    return Verdict(TaskState.NONE, "depends_on_past", lambda: text)
