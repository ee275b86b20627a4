"""A decision about a task instance, and the wording that such decisions share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from headwater.model.states import TaskState
from headwater.rules.boards import Counts

MAX_NAMED_TASKS = 5

Sight = tuple[str, Counts]
"""A task's id, and the states of those of its instances that matter."""

ABSENT: Counts = {TaskState.NONE: 1}
"""Stands, by identity, for a task with no instance in the run. It never finishes."""


class Verdict(NamedTuple):
    state: TaskState
    """NONE to go on waiting."""
    code: str
    explain: Callable[[], str]
    """Most verdicts are never shown, so the words are put together on demand."""


READY = Verdict(TaskState.SCHEDULED, "ready", lambda: "nothing holds it back")

_WORDS = {
    TaskState.NONE: "not started",
    TaskState.SCHEDULED: "waiting for a slot",
    TaskState.QUEUED: "starting",
    TaskState.UP_FOR_RETRY: "waiting to retry",
    TaskState.UP_FOR_RESCHEDULE: "waiting to poke again",
    TaskState.SUCCESS: "succeeded",
    TaskState.UPSTREAM_FAILED: "upstream failed",
}


def _states_in_words(counts: Counts) -> str:
    if counts is ABSENT:
        return "not in this run, by its start_date or end_date"
    if sum(counts.values()) == 1:
        return "".join(_WORDS.get(state, state.value) for state in counts)
    present = (state for state in TaskState if state in counts)
    return ", ".join(f"{counts[state]} {_WORDS.get(state, state.value)}" for state in present)


def listed(names: Sequence[str]) -> str:
    """`a`, `a and b`, or `a, b, c, d, e and 3 more`."""
    shown = list(names[:MAX_NAMED_TASKS])
    if len(names) > MAX_NAMED_TASKS:
        shown.append(f"{len(names) - MAX_NAMED_TASKS} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def name_tasks(sights: Iterable[Sight], states: Collection[TaskState]) -> str:
    """Name the tasks that have an instance in one of `states`: `'load' (running)`."""
    return listed(
        [
            f"{task_id!r} ({_states_in_words(counts)})"
            for task_id, counts in sights
            if any(state in states for state in counts)
        ]
    )
