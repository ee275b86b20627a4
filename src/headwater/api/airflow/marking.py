"""Setting the state of runs and task instances."""

from datetime import UTC, datetime
from typing import ClassVar, Literal

from fastapi import Request, Response
from msgspec.structs import replace

from headwater.api.access import Caller, Operator, Store, audit
from headwater.api.airflow.clearing import Relatives
from headwater.api.airflow.instances import INSTANCE, instance_document
from headwater.api.airflow.runs import RUN, show_run
from headwater.api.airflow.views import AirflowRouter, Mask, View, changes_in, whole
from headwater.api.inputs import Body, Inert, MapIndex, Moment
from headwater.model.errors import ConflictError, InvalidError, NotFoundError
from headwater.model.runs import Run
from headwater.model.states import RunState, TaskState
from headwater.operations.browsing import InstanceEntry, instance_entries
from headwater.operations.changes import RunChange, apply_changes, reopened
from headwater.operations.lookup import instance_with_index, run_with_id
from headwater.operations.mark import plan_run_mark, plan_task_marks
from headwater.operations.reach import runs_between
from headwater.rules.clearing import Selection
from headwater.store.database import Transaction

router = AirflowRouter("Clearing and marking")

_Mark = Literal["success", "failed", "skipped"]


class RunStateBody(Body):
    inert: ClassVar[Inert] = {"note": ""}

    state: Literal["queued", "success", "failed"]


class MarkBody(Relatives):
    inert: ClassVar[Inert] = {"note": "", "region_id": None, "region_index": None}

    new_state: _Mark


class MarkOfV1Body(Body):
    new_state: _Mark
    dry_run: bool = True


class MarkByDagBody(MarkBody):
    task_id: str
    dag_run_id: str | None = None
    execution_date: Moment | None = None
    dry_run: bool = True


@router.both(f"PATCH {RUN}")
def set_run_state(
    dag_id: str,
    dag_run_id: str,
    body: RunStateBody,
    view: View,
    caller: Operator,
    database: Store,
    update_mask: Mask = None,
) -> Response:
    state, now = RunState(changes_in(body, update_mask)["state"]), datetime.now(UTC)
    with database.write() as tx:
        run = run_with_id(tx, dag_id, dag_run_id)
        if state is RunState.QUEUED:
            change = RunChange(run, reopened(run, now), ())
        else:
            change = plan_run_mark(tx, run, state, now)
        apply_changes(tx, [change])
        audit(tx, caller, "dags mark", f"{dag_id} {dag_run_id} {state}")
        return show_run(tx, view, change.after)


@router.v1("POST /dags/{dag_id}/updateTaskInstancesState")
def set_task_instances_state(
    dag_id: str, body: MarkByDagBody, view: View, caller: Operator, database: Store
) -> Response:
    with database.read() if body.dry_run else database.write() as tx:
        runs = body.runs_around(tx, _named_run(tx, dag_id, body))
        changes = _plan(tx, runs, body.selection(body.task_id), body.new_state)
        marked = _carry_out(tx, None if body.dry_run else caller, changes)
    return view.page("task_instances", whole(marked), instance_document)


@router.v1(f"PATCH {INSTANCE}")
@router.v1(f"PATCH {INSTANCE}/{{map_index}}")
def set_task_instance_state(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    body: MarkOfV1Body,
    view: View,
    caller: Operator,
    database: Store,
    map_index: MapIndex = -1,
) -> Response:
    with database.read() if body.dry_run else database.write() as tx:
        run = run_with_id(tx, dag_id, dag_run_id)
        instance = instance_with_index(tx, run, task_id, map_index)
        changes = _plan(tx, [run], Selection((task_id,), map_indexes=(map_index,)), body.new_state)
        _carry_out(tx, None if body.dry_run else caller, changes)
        return view.one(instance_document(view, *instance_entries(tx, [instance.id])))


@router.v2(f"PATCH {INSTANCE}/{{map_index}}")
@router.v2(f"PATCH {INSTANCE}/{{map_index}}/dry_run")
@router.v2(f"PATCH {INSTANCE}/dry_run")
@router.v2(f"PATCH {INSTANCE}")
def patch_task_instance(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    body: MarkBody,
    request: Request,
    view: View,
    caller: Operator,
    database: Store,
    map_index: MapIndex | None = None,
    update_mask: Mask = None,
) -> Response:
    """With no index, every instance of a mapped task."""
    if "new_state" not in changes_in(body, update_mask):
        raise InvalidError("update_mask leaves out new_state, the only field that can be changed.")
    dry_run = request.scope["route"].path.endswith("/dry_run")
    with database.read() if dry_run else database.write() as tx:
        run, selection = run_with_id(tx, dag_id, dag_run_id), body.selection(task_id)
        if map_index is not None:
            instance_with_index(tx, run, task_id, map_index)
            selection = replace(selection, map_indexes=(map_index,))
        changes = _plan(tx, body.runs_around(tx, run), selection, body.new_state)
        if not changes and not dry_run:
            raise ConflictError(f"Task {task_id!r} is in the state {body.new_state} already.")
        marked = _carry_out(tx, None if dry_run else caller, changes)
    return view.page("task_instances", whole(marked), instance_document)


def _named_run(tx: Transaction, dag_id: str, body: MarkByDagBody) -> Run:
    if body.dag_run_id is not None and body.execution_date is None:
        return run_with_id(tx, dag_id, body.dag_run_id)
    if body.dag_run_id is None and body.execution_date is not None:
        for run in runs_between(tx, dag_id, body.execution_date, body.execution_date):
            return run
        raise NotFoundError(f"DAG {dag_id!r} has no run dated {body.execution_date.isoformat()}.")
    raise InvalidError("Give exactly one of dag_run_id and execution_date.")


def _plan(tx: Transaction, runs: list[Run], selection: Selection, state: str) -> list[RunChange]:
    return plan_task_marks(tx, runs, selection, TaskState(state), datetime.now(UTC))


def _carry_out(
    tx: Transaction, caller: Caller | None, changes: list[RunChange]
) -> list[InstanceEntry]:
    """With no caller it is a dry run. Gives those marked, without those cleared after them."""
    if caller is not None:
        apply_changes(tx, changes)
        for run in (change.before for change in changes):
            audit(tx, caller, "tasks mark", f"{run.dag_id} {run.run_id}")
    moves = (move for change in changes for move in change.moves)
    return instance_entries(tx, [old.id for old, new in moves if new.state is not TaskState.NONE])
