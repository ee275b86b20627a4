"""Task instances: listing and reading them."""

from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from fastapi import Response

from headwater.api.access import Store, Viewer
from headwater.api.airflow.dag_documents import version_document
from headwater.api.airflow.listings import Listing, between, bounds, by, equal, one_of, patterns
from headwater.api.airflow.runs import RUN, seconds_between
from headwater.api.airflow.views import AirflowRouter, Manner, View, nulls, unless_any
from headwater.api.inputs import Count, MapIndex, MapIndexInPath, Seconds
from headwater.api.routing import Document
from headwater.model.searches import Criterion, Match
from headwater.model.states import FINISHED, HOLDING_A_SLOT, TaskState
from headwater.operations.browsing import InstanceEntry, browse_instances, instance_entries
from headwater.operations.explain import explain_task
from headwater.operations.lookup import instance_with_index, require_mapped, run_with_id
from headwater.store import dags
from headwater.store.database import Transaction

INSTANCE = f"{RUN}/taskInstances/{{task_id}}"

router = AirflowRouter("Task instances")

_UNSET = (None, "none", "None", "no_status")
_StateName = Literal[(*_UNSET, *(s.value for s in TaskState), "restarting", "awaiting_input")]  # type: ignore[valid-type]
_SHARED = {
    "state": one_of("state", _StateName, lambda name: [None if name in _UNSET else name]),
    "pool": one_of("pool"),
    "queue": one_of("queue"),
}
_V1_FILTERS = {
    **_SHARED,
    **between("execution_date", "order_date"),
    **between("start_date"),
    **between("end_date"),
    **between("duration", kind=Seconds),
}
_V2_SHARED = {
    **_SHARED,
    **bounds("run_after"),
    **bounds("logical_date"),
    **bounds("start_date"),
    **bounds("end_date"),
    **bounds("duration", kind=Seconds),
}
_V2_FILTERS = {
    **_V2_SHARED,
    **patterns("pool_name", "pool"),
    **patterns("queue_name", "queue"),
    **patterns("operator_name", "operator"),
    **patterns("rendered_map_index"),
    "try_number": one_of("try_number", Count),
    "operator": one_of("operator"),
    "map_index": one_of("map_index", MapIndex),
}
_OF_ANY_TASK = {
    **patterns("dag_id"),
    **patterns("run_id"),
    "task_id": equal("task_id"),
    "iteration": equal("iteration", Count),
}
_IN_BATCH = {
    "dag_ids": one_of("dag_id"),
    "dag_run_ids": one_of("run_id"),
    "task_ids": one_of("task_id"),
}
_ORDERS = by("id", "map_index", "state", "duration", "start_date", "end_date", "try_number") | by(
    *("logical_date", "run_after", "data_interval_start", "data_interval_end"),
    *("rendered_map_index", "operator"),
)
_MAPPED_ORDERS = by("map_index") | _ORDERS


@router.v1(f"GET {RUN}/taskInstances", Listing(_ORDERS, _V1_FILTERS))
@router.v2(f"GET {RUN}/taskInstances", Listing(_ORDERS, _V2_FILTERS | _OF_ANY_TASK))
@router.v1(f"POST {RUN}/taskInstances/list", Listing(_ORDERS, _V1_FILTERS | _IN_BATCH))
@router.v2(f"POST {RUN}/taskInstances/list", Listing(_ORDERS, _V2_SHARED | _IN_BATCH))
def list_task_instances(
    dag_id: str, dag_run_id: str, view: View, _caller: Viewer, database: Store
) -> Response:
    """`~` stands for every DAG, or every run."""
    with database.read() as tx:
        found = browse_instances(
            tx, view.search.narrowed(**runs_named(tx, view, dag_id, dag_run_id))
        )
    return view.page("task_instances", found, instance_document)


@router.v1(f"GET {INSTANCE}/listMapped", Listing(_MAPPED_ORDERS, _V1_FILTERS))
@router.v2(f"GET {INSTANCE}/listMapped", Listing(_MAPPED_ORDERS, _V2_FILTERS))
def list_mapped_task_instances(
    dag_id: str, dag_run_id: str, task_id: str, view: View, _caller: Viewer, database: Store
) -> Response:
    with database.read() as tx:
        run = run_with_id(tx, dag_id, dag_run_id)
        require_mapped(dags.get_definition(tx, run.version_id), task_id)
        expanded = Criterion("map_index", Match.AT_LEAST, 0)
        search = view.search.narrowed(expanded, dag_run_id=run.id, task_id=task_id)
        return view.page("task_instances", browse_instances(tx, search), instance_document)


@router.both(f"GET {INSTANCE}/dependencies")
@router.both(f"GET {INSTANCE}/{{map_index}}/dependencies")
def get_unmet_dependencies(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    view: View,
    _caller: Viewer,
    database: Store,
    map_index: MapIndex = -1,
) -> Response:
    """What `why` says of an instance that has not been queued."""
    with database.read() as tx:
        instance = instance_with_index(tx, run_with_id(tx, dag_id, dag_run_id), task_id, map_index)
    if instance.state in FINISHED | HOLDING_A_SLOT:
        return view.one({"dependencies": []})
    why = explain_task(database, dag_id, task_id, dag_run_id, datetime.now(UTC), None, map_index)
    return view.one({"dependencies": [{"name": why.code, "reason": why.reason}]})


@router.both(f"GET {INSTANCE}")
def get_task_instance(
    dag_id: str, dag_run_id: str, task_id: str, view: View, caller: Viewer, database: Store
) -> Response:
    return get_mapped_task_instance(dag_id, dag_run_id, task_id, -1, view, caller, database)


@router.both(f"GET {INSTANCE}/{{map_index}}")
def get_mapped_task_instance(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    map_index: MapIndexInPath,
    view: View,
    _caller: Viewer,
    database: Store,
) -> Response:
    with database.read() as tx:
        instance = instance_with_index(tx, run_with_id(tx, dag_id, dag_run_id), task_id, map_index)
        [entry] = instance_entries(tx, [instance.id])
    return view.one(instance_document(view, entry))


def runs_named(tx: Transaction, view: Manner, dag_id: str, run_id: str) -> dict[str, str | None]:
    """Airflow 3 says when a named run does not exist; Airflow 2 gives an empty list."""
    named = {"dag_id": unless_any(dag_id), "run_id": unless_any(run_id)}
    if view.is_v2 and all(named.values()):
        run_with_id(tx, dag_id, run_id)
    return named


def instance_document(view: Manner, entry: InstanceEntry) -> Document:
    instance, run, task = entry.stored.instance, entry.stored.run, entry.task
    same = ("task_id", "map_index", "start_date", "end_date", "try_number", "max_tries")
    common = {
        **{name: getattr(instance, name) for name in same},
        "dag_id": run.dag_id,
        "dag_run_id": run.run_id,
        "task_display_name": task.display_name or task.task_id,
        "state": None if instance.state is TaskState.NONE else instance.state,
        "duration": seconds_between(instance.start_date, instance.end_date),
        "queued_when": instance.queued_at,
        **{name: getattr(task, name) for name in ("pool", "pool_slots", "queue", "operator")},
        "priority_weight": task.priority,
        "rendered_map_index": entry.stored.map_label,
        "rendered_fields": entry.stored.rendered or {},
        "executor_config": "{}",
        **dict.fromkeys(("hostname", "unixname"), ""),
        **nulls("pid", "executor", "note", "trigger", "triggerer_job"),
    }
    if view.is_v2:
        return common | _only_of_v2(entry)
    return common | {"execution_date": run.order_date, "sla_miss": None}


def _only_of_v2(entry: InstanceEntry) -> Document:
    instance, run = entry.stored.instance, entry.stored.run
    return {
        "id": UUID(int=instance.id),
        "logical_date": run.logical_date,
        "run_after": run.run_after,
        "dag_display_name": entry.edition.display_name,
        "dag_version": version_document(entry.edition),
        "operator_name": entry.task.operator,
        "scheduled_when": None,
        "state_reason": instance.reason,
        "retry_at": instance.wake_at if instance.state is TaskState.UP_FOR_RETRY else None,
        "in_loop": bool(instance.iteration),
        "iteration": instance.iteration,
    }
