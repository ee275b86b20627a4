"""Runs: listing, reading and triggering them."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from fastapi import Response
from msgspec.structs import replace

from headwater.api.access import Caller, Operator, Store, Viewer, audit
from headwater.api.airflow.dag_documents import version_document
from headwater.api.airflow.listings import (
    Filter,
    Listing,
    between,
    bounds,
    by,
    one_of,
    pattern,
    patterns,
)
from headwater.api.airflow.views import AirflowRouter, Manner, View, nulls, unless_any
from headwater.api.inputs import Body, IdInPath, Inert, Moment, RunDate, Seconds, Text
from headwater.api.routing import Document
from headwater.model.errors import ConflictError, InvalidError
from headwater.model.queries import TriggerRun
from headwater.model.runs import Run
from headwater.model.searches import Criterion, Match
from headwater.model.states import RunType
from headwater.model.timetables import Interval
from headwater.operations import trigger
from headwater.operations.assets import only_producer
from headwater.operations.browsing import RunEntry, asset_with_id, browse_runs, run_entry
from headwater.operations.lookup import require_dag, run_with_id
from headwater.store.database import Transaction

RUN = "/dags/{dag_id}/dagRuns/{dag_run_id}"
RunStateName = Literal["queued", "running", "success", "failed"]

router = AirflowRouter("Runs")

_V1_TYPES = {
    RunType.ASSET_TRIGGERED: RunType.DATASET_TRIGGERED,
    RunType.OPERATOR_TRIGGERED: RunType.MANUAL,
}
_V2_TYPES = {RunType.DATASET_TRIGGERED: RunType.ASSET_TRIGGERED}
_STARTERS = {
    RunType.SCHEDULED: "timetable",
    RunType.BACKFILL: "backfill",
    RunType.OPERATOR_TRIGGERED: "operator",
    RunType.ASSET_TRIGGERED: "asset",
    RunType.DATASET_TRIGGERED: "asset",
}
_TypeName = Literal[
    "backfill",
    "scheduled",
    "manual",
    "operator_triggered",
    "asset_triggered",
    "asset_materialization",
]


def _stored_types(name: str) -> list[str]:
    return [kind.value for kind in RunType if _V2_TYPES.get(kind, kind) == name]


_ORDERS = by("id", "state", "dag_id", "run_id", "start_date", "end_date", dag_run_id="run_id")
_V1_ORDERS = _ORDERS | by(execution_date="order_date", logical_date="order_date")
_V2_ORDERS = _ORDERS | by("logical_date", "run_after", "partition_date", "duration")
_V1_DATES = between("execution_date", "order_date") | between("start_date") | between("end_date")
_V2_SHARED = {
    **bounds("run_after"),
    **bounds("logical_date"),
    **bounds("start_date"),
    **bounds("end_date"),
    **bounds("duration", kind=Seconds),
    "conf_contains": Filter(Text, lambda text, _: [Criterion("conf", Match.LIKE, [text])]),
}
_IN_BATCH = {"dag_ids": one_of("dag_id"), "states": one_of("state", RunStateName)}
_V2_RUNS = {
    **_V2_SHARED,
    **between("partition_date"),
    **patterns("run_id"),
    **patterns("dag_id"),
    **patterns("partition_key"),
    "state": one_of("state", RunStateName),
    "run_type": one_of("run_type", _TypeName, _stored_types),
    "consuming_asset_pattern": pattern("consumed_asset"),
}


class TriggerBody(Body):
    inert: ClassVar[Inert] = {"note": "", "bundle_version": None, "drain_dag": False}

    dag_run_id: str | None = None
    logical_date: RunDate | None = None
    execution_date: RunDate | None = None
    run_after: RunDate | None = None
    data_interval_start: Moment | None = None
    data_interval_end: Moment | None = None
    conf: dict[str, Any] | None = None
    partition_key: str | None = None


@router.v1(
    "GET /dags/{dag_id}/dagRuns",
    Listing(_V1_ORDERS, _V1_DATES | {"state": _IN_BATCH["states"]}),
    fields=True,
)
@router.v2("GET /dags/{dag_id}/dagRuns", Listing(_V2_ORDERS, _V2_RUNS))
@router.v1("POST /dags/{dag_id}/dagRuns/list", Listing(_V1_ORDERS, _V1_DATES | _IN_BATCH))
@router.v2("POST /dags/{dag_id}/dagRuns/list", Listing(_V2_ORDERS, _V2_SHARED | _IN_BATCH))
def list_runs(dag_id: str, view: View, _caller: Viewer, database: Store) -> Response:
    """`~` stands for every DAG."""
    with database.read() as tx:
        if unless_any(dag_id) and view.is_v2:
            require_dag(tx, dag_id)
        found = browse_runs(tx, view.search.narrowed(dag_id=unless_any(dag_id)))
    return view.page("dag_runs", found, run_document)


@router.v1(f"GET {RUN}", fields=True)
@router.v2(f"GET {RUN}")
def get_run(dag_id: str, dag_run_id: str, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return show_run(tx, view, run_with_id(tx, dag_id, dag_run_id))


@router.both("POST /dags/{dag_id}/dagRuns")
def trigger_run(
    dag_id: str, body: TriggerBody, view: View, caller: Operator, database: Store
) -> Response:
    with database.write() as tx:
        return show_run(tx, view, _trigger(tx, caller, _request(dag_id, body)))


@router.v2("POST /assets/{asset_id}/materialize")
def materialize_asset(
    asset_id: IdInPath,
    view: View,
    caller: Operator,
    database: Store,
    body: TriggerBody | None = None,
) -> Response:
    """Trigger the one DAG that makes the asset."""
    with database.write() as tx:
        dag_id = only_producer(tx, asset_with_id(tx, asset_id))
        return show_run(tx, view, _trigger(tx, caller, _request(dag_id, body or TriggerBody())))


def _request(dag_id: str, body: TriggerBody) -> TriggerRun:
    if body.logical_date and body.execution_date and body.logical_date != body.execution_date:
        raise InvalidError("logical_date and execution_date differ. Give one of them.")
    start, end = body.data_interval_start, body.data_interval_end
    if (start is None) != (end is None) or (start and end and start > end):
        raise InvalidError("Give both data_interval_start and a data_interval_end not before it.")
    date = body.logical_date or body.execution_date
    request = TriggerRun(dag_id, body.dag_run_id, date, body.run_after, body.conf or {})
    interval = Interval(start, end) if start and end else None
    return replace(request, partition_key=body.partition_key, interval=interval)


def _trigger(tx: Transaction, caller: Caller, request: TriggerRun) -> Run:
    triggered = trigger.trigger_run(tx, request, datetime.now(UTC))
    run = triggered.run
    if triggered.outcome == "exists":
        raise ConflictError(
            f"DAG {run.dag_id!r} has a run with that id or logical date already: {run.run_id!r}. "
            "Clear it to run it again."
        )
    audit(tx, caller, "dags trigger", f"{run.dag_id} {run.run_id}")
    return run


def show_run(tx: Transaction, view: Manner, run: Run) -> Response:
    return view.one(run_document(view, run_entry(tx, run)))


def run_dates(view: Manner, run: Run) -> Document:
    """Airflow 2's clients count on a logical date, so a run with none shows when it was due."""
    return {
        "logical_date": run.logical_date if view.is_v2 else run.order_date,
        "start_date": run.start_date,
        "end_date": run.end_date,
        "data_interval_start": run.interval and run.interval.start,
        "data_interval_end": run.interval and run.interval.end,
    }


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end else None


def run_document(view: Manner, entry: RunEntry) -> Document:
    run = entry.run
    common = {"dag_run_id": run.run_id, "dag_id": run.dag_id, "state": run.state, "conf": run.conf}
    common |= run_dates(view, run) | nulls("last_scheduling_decision", "note")
    if not view.is_v2:
        kind = _V1_TYPES.get(run.run_type, run.run_type)
        by_hand = kind is RunType.MANUAL
        return common | {
            "execution_date": run.order_date,
            "run_type": kind,
            "external_trigger": by_hand,
        }
    same = ("queued_at", "run_after", "partition_key", "partition_date", "data_dates", "reason")
    return common | {
        **{name: getattr(run, name) for name in same},
        "duration": seconds_between(run.start_date, run.end_date),
        "run_type": _V2_TYPES.get(run.run_type, run.run_type),
        "triggered_by": _STARTERS.get(run.run_type),
        "dag_versions": [version_document(entry.edition)],
        "dag_display_name": entry.edition.display_name,
        **nulls("triggering_user_name", "bundle_version"),
    }
