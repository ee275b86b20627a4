"""`with setup >> teardown:`, which puts the tasks made in the block between the two."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from headwater.sdk import findings
from headwater.sdk.edges import ends
from headwater.sdk.wiring import cross_downstream

if TYPE_CHECKING:
    from headwater.sdk.operator import BaseOperator

_open: list["Scaffold"] = []


class Scaffold:
    """One open block."""

    def __init__(self, setups: list["BaseOperator"], teardowns: list["BaseOperator"]) -> None:
        self.setups = setups
        self.teardowns = teardowns
        self.work: list[BaseOperator] = []
        self.collecting = True
        self.left_out: list[BaseOperator] = []

    def add_task(self, task: Any) -> None:
        """Put a task that was made elsewhere into this block."""
        self.work += [root for end in ends(task) for root in end.roots]

    def enclose_work(self, outer: "Scaffold | None") -> None:
        work = [task for task in self.work if not (task.is_setup or task.is_teardown)]
        roots = [task for task in work if not task.upstream_task_ids] or work[:1]
        leaves = [task for task in work if not task.downstream_task_ids] or work[-1:]
        cross_downstream(self.setups, roots)
        cross_downstream(leaves, self.teardowns)
        if outer is not None:
            if outer.setups != self.setups:
                cross_downstream(outer.setups, self.setups or roots)
            if outer.teardowns != self.teardowns:
                cross_downstream(self.teardowns or leaves, outer.teardowns)

    def report_left_out(self) -> None:
        for task in self.left_out:
            if not (task.upstream_task_ids or task.is_setup or task.is_teardown):
                findings.report(
                    "outside-setup-block",
                    f"Task {task.task_id!r} does not wait for the setup of its `with` block. As in "
                    "Airflow, a block leaves out mapped tasks and those after an inner block.",
                    "Open the block with `as block`, and call block.add_task(...).",
                    place=next(iter(task._trail), None),
                    dag_id=task.dag_id,
                )


def _nearest(
    origin: "BaseOperator", ring: list["BaseOperator"], wanted: Callable[["BaseOperator"], bool]
) -> list["BaseOperator"]:
    """The wanted tasks in `ring`, or else the closest ones beyond it."""
    seen = {origin, *ring}
    while ring:
        if found := [task for task in ring if wanted(task)]:
            return found
        beyond = (other for task in ring for other in task.upstream_list + task.downstream_list)
        ring = [task for task in dict.fromkeys(beyond) if task not in seen]
        seen.update(ring)
    return []


def enter(tasks: Sequence["BaseOperator"]) -> Scaffold:
    first = tasks[0]
    if all(task.is_setup for task in tasks):
        teardowns = _nearest(first, first.downstream_list, lambda task: task.is_teardown)
        scaffold = Scaffold(list(tasks), teardowns)
    elif all(task.is_teardown for task in tasks):
        setups = _nearest(first, first.upstream_list, lambda task: task.is_setup)
        scaffold = Scaffold(setups, list(tasks))
    else:
        names = ", ".join(repr(task.task_id) for task in tasks)
        raise ValueError(
            f"{names} cannot open a `with` block, which takes only setup tasks or only teardown "
            "tasks. Mark them with as_setup() or as_teardown()."
        )
    _open.append(scaffold)
    return scaffold


def leave() -> None:
    scaffold = _open.pop()
    outer = _open[-1] if _open else None
    scaffold.enclose_work(outer)
    scaffold.report_left_out()
    if outer is not None:
        # In Airflow, what follows an inner block is not part of the outer one.
        outer.collecting = False


def note_new_task(task: "BaseOperator") -> None:
    if not _open:
        return
    scaffold = _open[-1]
    if scaffold.collecting and not task.is_mapped:
        scaffold.work.append(task)
    else:
        scaffold.left_out.append(task)


class ContextWrapper(list[Any]):
    """A list of setup or teardown tasks that can open a block together."""

    def __enter__(self) -> Scaffold:
        return enter([task for end in ends(self) for task in end.roots])

    def __exit__(self, *_error: object) -> None:
        leave()
