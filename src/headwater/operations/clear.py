"""Clearing task instances so that they run again, across DAGs where a marker says so."""

from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model.errors import InvalidError
from headwater.model.queries import GetRuns
from headwater.model.runs import Run, TaskInstance
from headwater.operations.changes import RunChange, apply_changes, reopened
from headwater.rules.clearing import Selection, cleared, matching_tasks, select
from headwater.rules.dates import read_moment
from headwater.rules.shapes import Shape
from headwater.store import dags, runs, tasks
from headwater.store.database import Transaction


class _Target(NamedTuple):
    run: Run
    selection: Selection
    hops_left: int | None = None
    """How many more markers may be followed; None before the first."""


def clear_run(tx: Transaction, run: Run, now: datetime, quiet: bool = False) -> Run:
    change = plan_whole_run(tx, run, now, quiet)
    apply_changes(tx, [change])
    return change.after


def plan_whole_run(tx: Transaction, run: Run, now: datetime, quiet: bool = False) -> RunChange:
    shape = Shape(dags.get_definition(tx, run.version_id))
    return _change(shape, run, tasks.list_instances(tx, run.id), now, quiet)


def plan_clear(
    tx: Transaction,
    chosen_runs: Sequence[Run],
    selection: Selection,
    now: datetime,
    *,
    recursive: bool = True,
    quiet: bool = False,
) -> list[RunChange]:
    """`recursive` follows each cleared `ExternalTaskMarker` into the run that it names."""
    shapes = Shapes(tx)
    shapes.require_named_tasks(chosen_runs, selection)
    found: dict[int, tuple[Run, dict[int, TaskInstance]]] = {}
    targets = deque(_Target(run, selection) for run in chosen_runs)
    while targets:
        target = targets.popleft()
        shape = shapes.of(target.run)
        _, chosen = found.setdefault(target.run.id, (target.run, {}))
        if (wanted := within(shape, target.selection)) is None:
            continue
        for instance in select(shape, tasks.list_instances(tx, target.run.id), wanted):
            # Each marker is followed once, so markers that form a ring come to an end.
            if recursive and instance.id not in chosen:
                targets.extend(_marked_by(tx, shape, target, instance, now))
            chosen[instance.id] = instance
    return [
        _change(shapes.of(run), run, list(chosen.values()), now, quiet)
        for run, chosen in found.values()
        if chosen
    ]


class Shapes:
    """Each run keeps the structure that it started with, so runs of one DAG may differ."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._by_version: dict[int, Shape] = {}

    def of(self, run: Run) -> Shape:
        if run.version_id not in self._by_version:
            self._by_version[run.version_id] = Shape(dags.get_definition(self._tx, run.version_id))
        return self._by_version[run.version_id]

    def require_named_tasks(self, chosen_runs: Sequence[Run], selection: Selection) -> None:
        """A name that none of the runs has is an error, with a suggestion."""
        shapes = {self.of(run) for run in chosen_runs}
        for name in selection.task_ids:
            if shapes and not any(_has(shape, name) for shape in shapes):
                matching_tasks(self.of(chosen_runs[-1]), Selection(task_ids=(name,)))


def within(shape: Shape, selection: Selection) -> Selection | None:
    """The selection without the names that this version lacks; None if that leaves nothing."""
    names = tuple(name for name in selection.task_ids if _has(shape, name))
    if selection.task_ids and not names and selection.matched is None:
        return None
    return replace(selection, task_ids=names)


def _has(shape: Shape, name: str) -> bool:
    return name in shape.tasks or name in shape.groups


def _change(
    shape: Shape, run: Run, chosen: Sequence[TaskInstance], now: datetime, quiet: bool
) -> RunChange:
    moves = [(each, cleared(each, shape.tasks.get(each.task_id))) for each in chosen]
    return RunChange(run, replace(reopened(run, now), quiet=quiet), moves)


def _marked_by(
    tx: Transaction, shape: Shape, target: _Target, instance: TaskInstance, now: datetime
) -> Iterator[_Target]:
    task = shape.tasks.get(instance.task_id)
    if task is None or task.marks is None:
        return
    hops_left = task.marks.recursion_depth if target.hops_left is None else target.hops_left
    if hops_left <= 0:
        raise InvalidError(
            f"Marker {task.task_id!r} of DAG {target.run.dag_id!r} is past the recursion_depth of "
            "the first marker. Raise that, or clear with --no-recursive."
        )
    # A marker that never ran has rendered nothing, and then means its own run's date.
    rendered = tasks.get_rendered(tx, instance.id)
    text = str(rendered.get("logical_date") or "")
    try:
        date = read_moment(text, now) if text not in ("", "None") else target.run.logical_date
    except InvalidError as error:
        raise InvalidError(f"The logical_date of marker {task.task_id!r}: {error}") from None
    if date is None:
        return
    selection = Selection(
        task_ids=(rendered.get("external_task_id", task.marks.task_id),),
        downstream=True,
        only_failed=target.selection.only_failed,
        only_running=target.selection.only_running,
    )
    dag_id = rendered.get("external_dag_id", task.marks.dag_id)
    for run in runs.search_runs(tx, GetRuns(dag_id, logical_dates=(date,))):
        yield _Target(run, selection, hops_left - 1)
