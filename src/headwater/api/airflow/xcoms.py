"""XComs, as the JSON that they are stored in. Reviving a value would run user code."""

import json

import msgspec
from fastapi import Response

from headwater.api.access import Store, Viewer
from headwater.api.airflow.instances import INSTANCE, runs_named
from headwater.api.airflow.listings import Listing, bounds, by, equal, patterns
from headwater.api.airflow.views import AirflowRouter, Manner, View, unless_any
from headwater.api.inputs import MapIndex
from headwater.api.routing import Document
from headwater.model.errors import InvalidError, NotFoundError
from headwater.operations.browsing import InstanceEntry, instance_entries
from headwater.operations.lookup import instance_with_index, run_with_id
from headwater.store.run_searches import XComName, find_xcoms, get_xcom_value

router = AirflowRouter("XComs")

_TAGGED = '{"__type__":'
_ORDERS = by("id", "key", "dag_id", "run_id", "task_id", "map_index", "timestamp", "run_after")
_V1_FILTERS = {"xcom_key": equal("key"), "map_index": equal("map_index", MapIndex)}
_V2_FILTERS = {
    **_V1_FILTERS,
    "map_index_filter": equal("map_index", MapIndex),
    **patterns("xcom_key", "key"),
    **patterns("run_id"),
    **patterns("task_id"),
    **bounds("logical_date"),
    **bounds("run_after"),
}


@router.v1(f"GET {INSTANCE}/xcomEntries", Listing(_ORDERS, _V1_FILTERS))
@router.v2(f"GET {INSTANCE}/xcomEntries", Listing(_ORDERS, _V2_FILTERS))
def list_xcoms(
    dag_id: str, dag_run_id: str, task_id: str, view: View, _caller: Viewer, database: Store
) -> Response:
    """`~` stands for every DAG, run or task."""
    with database.read() as tx:
        runs = runs_named(tx, view, dag_id, dag_run_id)
        found = find_xcoms(tx, view.search.narrowed(**runs, task_id=unless_any(task_id)))
        owners = instance_entries(tx, [name.instance_id for name in found.items])
    documents = [_document(view, o, name.key) for o, name in zip(owners, found.items, strict=True)]
    return view.one({"xcom_entries": documents, "total_entries": found.total})


@router.both(f"GET {INSTANCE}/xcomEntries/{{xcom_key:path}}")
def get_xcom(
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    xcom_key: str,
    view: View,
    _caller: Viewer,
    database: Store,
    map_index: MapIndex = -1,
    deserialize: bool = False,
    stringify: bool | None = None,
) -> Response:
    """Unless told otherwise, Airflow 2 gives the value as Python prints it, and 3 as JSON."""
    with database.read() as tx:
        instance = instance_with_index(tx, run_with_id(tx, dag_id, dag_run_id), task_id, map_index)
        text = get_xcom_value(tx, XComName(instance.id, xcom_key))
        [owner] = instance_entries(tx, [instance.id])
    if text is None:
        raise NotFoundError(f"Task {task_id!r} has no XCom {xcom_key!r} in run {dag_run_id!r}.")
    if deserialize and _TAGGED in text:
        raise InvalidError(
            f"XCom {xcom_key!r} holds a Python object, and the server runs no user code. "
            "Leave out deserialize to have it as it is stored."
        )
    as_text = not view.is_v2 if stringify is None else stringify
    value = str(json.loads(text)) if as_text else json.loads(text)
    # Unlike msgspec, json can write the lone surrogates that a value may hold.
    if view.is_v2:
        value = msgspec.Raw(json.dumps(value))
    return view.one(_document(view, owner, xcom_key) | {"value": value})


def _document(view: Manner, owner: InstanceEntry, key: str) -> Document:
    instance, run = owner.stored.instance, owner.stored.run
    common = {
        "key": key,
        "timestamp": instance.end_date or instance.start_date or run.queued_at,
        "dag_id": run.dag_id,
        "task_id": instance.task_id,
        "map_index": instance.map_index,
    }
    if not view.is_v2:
        return common | {"execution_date": run.order_date}
    return common | {
        "logical_date": run.logical_date,
        "run_id": run.run_id,
        "run_after": run.run_after,
        "dag_display_name": owner.edition.display_name,
        "task_display_name": owner.task.display_name or instance.task_id,
    }
