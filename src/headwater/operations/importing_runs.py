"""Copying one of Airflow's runs, or bringing an earlier copy up to date."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model.definitions import DagDefinition
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import TaskState
from headwater.rules.imports import instance_copy, is_untouched_copy, with_gates_decided
from headwater.store import runs, tasks
from headwater.store.database import Transaction


class Copy(NamedTuple):
    run: Run | None
    """None if a run that is Headwater's own has its id or date."""
    is_news: bool = False
    instances: int = 0


def copy_run(
    tx: Transaction, definition: DagDefinition, run: Run, theirs: Sequence[TaskInstance]
) -> Copy:
    known = {task.task_id: task for task in definition.tasks}
    gates = {group.loop.gate_task_id for group in definition.groups if group.loop}
    copies = [instance_copy(each) for each in theirs if each.task_id in known]
    instances = with_gates_decided(copies, gates)
    old = runs.find_run(tx, run.dag_id, run.run_id, run.logical_date)
    if old is None:
        run = runs.create_run(tx, run)
        return Copy(run, True, len(tasks.create_instances(tx, run, instances, known)))
    if not is_untouched_copy(old) or old.run_id != run.run_id:
        return Copy(None)
    run = replace(run, id=old.id, version_id=old.version_id, logical_date=old.logical_date)
    if run != old:
        runs.move_run(tx, old, run)
    moves, added = _differences(tasks.list_instances(tx, run.id), instances)
    # Every state may follow `NONE`, as it would after a clear.
    cleared = [replace(before, state=TaskState.NONE) for before, _ in moves]
    tasks.move_instances(tx, [(move[0], each) for move, each in zip(moves, cleared, strict=True)])
    tasks.move_instances(tx, [(each, move[1]) for move, each in zip(moves, cleared, strict=True)])
    count = len(moves) + len(tasks.create_instances(tx, run, added, known))
    return Copy(run, run != old or count > 0, count)


def _place(instance: TaskInstance) -> tuple[str, int, int]:
    """A mapped task's one instance becomes its first when it expands."""
    return instance.task_id, instance.iteration, max(instance.map_index, 0)


def _differences(
    stored: Sequence[TaskInstance], theirs: Sequence[TaskInstance]
) -> tuple[list[tuple[TaskInstance, TaskInstance]], list[TaskInstance]]:
    left = {_place(each): each for each in theirs}
    moves = []
    for old in stored:
        new = left.pop(_place(old), replace(old, state=TaskState.REMOVED))
        new = replace(new, id=old.id, dag_run_id=old.dag_run_id, attempt=old.attempt)
        if new != old:
            moves.append((old, new))
    return moves, list(left.values())
