"""Clearing runs and task instances."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, ClassVar

from fastapi import Response
from msgspec.structs import replace
from pydantic import Field

from headwater.api.access import Operator, Store, audit
from headwater.api.airflow.instances import instance_document
from headwater.api.airflow.runs import RUN, show_run
from headwater.api.airflow.views import AirflowRouter, Manner, View, whole
from headwater.api.inputs import MAX_LISTED, Body, Inert, MapIndex, Moment
from headwater.model.errors import InvalidError
from headwater.model.runs import Run
from headwater.operations.browsing import instance_entries
from headwater.operations.changes import RunChange, apply_changes
from headwater.operations.clear import plan_clear, plan_whole_run
from headwater.operations.lookup import run_with_id
from headwater.operations.reach import plan_clears, runs_around, runs_between
from headwater.rules.clearing import Selection
from headwater.store.database import Transaction

router = AirflowRouter("Clearing and marking")

_Tasks = Annotated[list[str | tuple[str, MapIndex]], Field(min_length=1, max_length=MAX_LISTED)]


class Relatives(Body):
    include_upstream: bool = False
    include_downstream: bool = False
    include_past: bool = False
    include_future: bool = False

    def selection(self, *task_ids: str) -> Selection:
        return Selection(
            task_ids, upstream=self.include_upstream, downstream=self.include_downstream
        )

    def runs_around(self, tx: Transaction, run: Run) -> list[Run]:
        return runs_around(tx, run, past=self.include_past, future=self.include_future)


class ClearRunBody(Body):
    inert: ClassVar[Inert] = {"only_new": False, "run_on_latest_version": False, "note": ""}

    dry_run: bool = True
    only_failed: bool = False


class ClearTasksBody(Relatives):
    inert: ClassVar[Inert] = {
        "reset_dag_runs": True,
        "include_parentdag": False,
        "run_on_latest_version": False,
        "prevent_running_task": False,
        "keep_task_state": False,
        "include_later_loop_iterations": True,
        "task_instance_ids": None,
        "whole_expansion_ids": [],
        "note": "",
    }

    dry_run: bool = True
    dag_run_id: str | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    task_ids: _Tasks | None = None
    task_group_id: str | None = None
    only_failed: bool = True
    only_running: bool = False
    include_subdags: bool = Field(False, description="Follow each ExternalTaskMarker.")


@router.both(f"POST {RUN}/clear")
def clear_run(
    dag_id: str, dag_run_id: str, body: ClearRunBody, view: View, caller: Operator, database: Store
) -> Response:
    now = datetime.now(UTC)
    with database.read() if body.dry_run else database.write() as tx:
        run = run_with_id(tx, dag_id, dag_run_id)
        if body.only_failed:
            changes = plan_clear(tx, [run], Selection(only_failed=True), now, recursive=False)
        else:
            changes = [plan_whole_run(tx, run, now)]
        if body.dry_run:
            return show_moved(tx, view, changes)
        apply_changes(tx, changes)
        audit(tx, caller, "dags clear", f"{dag_id} {dag_run_id}")
        return show_run(tx, view, changes[0].after if changes else run)


@router.both("POST /dags/{dag_id}/clearTaskInstances")
def clear_task_instances(
    dag_id: str, body: ClearTasksBody, view: View, caller: Operator, database: Store
) -> Response:
    if body.only_failed and body.only_running:
        raise InvalidError("only_failed and only_running are both true. Set one of them to false.")
    with database.read() if body.dry_run else database.write() as tx:
        runs, now = _runs(tx, dag_id, body), datetime.now(UTC)
        changes = plan_clears(tx, runs, _selections(body), now, recursive=body.include_subdags)
        if not body.dry_run:
            apply_changes(tx, changes)
            for run in (change.before for change in changes):
                audit(tx, caller, "tasks clear", f"{run.dag_id} {run.run_id}")
        return show_moved(tx, view, changes)


def _runs(tx: Transaction, dag_id: str, body: ClearTasksBody) -> list[Run]:
    if body.dag_run_id is None:
        earliest = None if body.include_past else body.start_date
        return runs_between(tx, dag_id, earliest, None if body.include_future else body.end_date)
    if body.start_date or body.end_date:
        raise InvalidError("Choose runs by dag_run_id or by dates, not by both.")
    return body.runs_around(tx, run_with_id(tx, dag_id, body.dag_run_id))


def _selections(body: ClearTasksBody) -> list[Selection]:
    base = replace(body.selection(), only_failed=body.only_failed, only_running=body.only_running)
    names = [] if body.task_group_id is None else [body.task_group_id]
    indexes: dict[str, list[int]] = {}
    for each in body.task_ids or ():
        if isinstance(each, str):
            names.append(each)
        else:
            indexes.setdefault(each[0], []).append(each[1])
    mapped = [replace(base, task_ids=(t,), map_indexes=tuple(i)) for t, i in indexes.items()]
    return [replace(base, task_ids=tuple(names)), *mapped] if names or not mapped else mapped


def show_moved(tx: Transaction, view: Manner, changes: Sequence[RunChange]) -> Response:
    ids = [old.id for change in changes for old, _ in change.moves]
    return view.page("task_instances", whole(instance_entries(tx, ids)), instance_document)
