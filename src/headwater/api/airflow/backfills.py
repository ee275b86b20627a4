"""Backfills, which only Airflow 3 has routes for."""

import functools
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from fastapi import Request, Response
from pydantic import Field

from headwater.api.access import Configured, Operator, Store, Viewer, audit
from headwater.api.airflow.listings import Listing, by, equal
from headwater.api.airflow.views import AirflowRouter, Manner, View, whole
from headwater.api.inputs import MAX_COUNT, Body, IdInPath, Inert, RunDate, Text
from headwater.api.routing import Document
from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_CONF_BYTES
from headwater.model.settings import Settings
from headwater.model.timetables import Tick
from headwater.operations import backfill_control as control
from headwater.operations.backfill import (
    BackfillRequest,
    BackfillStep,
    Reprocess,
    backfill_ticks,
    plan_backfill,
    start_backfill,
)
from headwater.operations.lookup import runnable_dag
from headwater.operations.questions import ask
from headwater.rules.payloads import checked_object
from headwater.store.database import Database, Transaction

router = AirflowRouter("Backfills")


class BackfillBody(Body):
    inert: ClassVar[Inert] = {"drain_dag": False}

    dag_id: Text
    from_date: RunDate
    to_date: RunDate
    run_backwards: bool = False
    dag_run_conf: dict[str, Any] | None = None
    reprocess_behavior: Reprocess = "none"
    max_active_runs: Annotated[int, Field(ge=1, le=MAX_COUNT)] = 10
    run_on_latest_version: bool | None = None

    def request(self) -> BackfillRequest:
        if self.run_on_latest_version and self.reprocess_behavior != "none":
            raise InvalidError(
                "A run that is repeated keeps its version, so run_on_latest_version cannot go "
                "with a reprocess_behavior. Leave it out."
            )
        conf = self.dag_run_conf and checked_object(self.dag_run_conf, "The conf", MAX_CONF_BYTES)
        options = self.max_active_runs, self.run_backwards, self.reprocess_behavior
        return BackfillRequest(self.dag_id, self.from_date, self.to_date, conf or None, *options)


@router.v2("GET /backfills", Listing(by("id"), {"dag_id": equal("dag_id")}))
def list_backfills(view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return view.page("backfills", control.browse_backfills(tx, view.search), _document)


@router.v2("POST /backfills")
def create_backfill(
    body: BackfillBody, view: View, caller: Operator, database: Store, settings: Configured
) -> Response:
    request, now = body.request(), datetime.now(UTC)
    ticks = _ticks(database, settings, request, now)
    with database.write() as tx:
        started = start_backfill(tx, request, plan_backfill(tx, request, ticks, now), now)
        audit(tx, caller, "backfill create", request.dag_id)
        return _show(tx, view, started.id)


@router.v2("POST /backfills/dry_run")
def preview_backfill(
    body: BackfillBody, view: View, _caller: Operator, database: Store, settings: Configured
) -> Response:
    """The dates that would run."""
    request, now = body.request(), datetime.now(UTC)
    ticks = _ticks(database, settings, request, now)
    with database.read() as tx:
        steps = [step for step in plan_backfill(tx, request, ticks, now) if step.action != "keep"]
    return view.page("backfills", whole(steps), _step)


@router.v2("GET /backfills/{backfill_id}")
def get_backfill(backfill_id: IdInPath, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return _show(tx, view, backfill_id)


@router.v2("PUT /backfills/{backfill_id}/pause")
@router.v2("PUT /backfills/{backfill_id}/unpause")
@router.v2("PUT /backfills/{backfill_id}/cancel")
def change_backfill(
    backfill_id: IdInPath, request: Request, view: View, caller: Operator, database: Store
) -> Response:
    action = request.scope["route"].path.rpartition("/")[2]
    with database.write() as tx:
        if action == "cancel":
            control.cancel_backfill(tx, backfill_id, datetime.now(UTC))
        else:
            control.pause_backfill(tx, backfill_id, paused=action == "pause")
        audit(tx, caller, f"backfill {action}", str(backfill_id))
        return _show(tx, view, backfill_id)


def _ticks(
    database: Database, settings: Settings, request: BackfillRequest, now: datetime
) -> list[Tick]:
    with database.read() as tx:
        known = runnable_dag(tx, request.dag_id)
    ask_its_file = functools.partial(ask, settings, database, known.dag.file)
    return backfill_ticks(known, request, ask_its_file, now)


def _show(tx: Transaction, view: Manner, backfill_id: int) -> Response:
    return view.one(_document(view, control.backfill_entry(tx, backfill_id)))


def _step(_view: Manner, step: BackfillStep) -> Document:
    names = ("logical_date", "partition_key", "partition_date")
    return {name: getattr(step.run, name) for name in names}


def _document(_view: Manner, entry: control.BackfillEntry) -> Document:
    backfill = entry.backfill
    same = ("id", "dag_id", "from_date", "to_date", "max_active_runs", "created_at")
    return {
        **{name: getattr(backfill, name) for name in same},
        "dag_run_conf": backfill.conf,
        "is_paused": backfill.paused,
        "reprocess_behavior": backfill.reprocess,
        "completed_at": entry.completed_at,
        "updated_at": entry.completed_at or backfill.created_at,
        "dag_display_name": entry.display_name,
    }
