"""Asset events: listing them, posting one, and those that started a run."""

from http import HTTPStatus
from typing import Annotated, ClassVar

from fastapi import Request, Response
from pydantic import Field

from headwater.api.access import Poster, Store, Viewer
from headwater.api.airflow.listings import Filter, Listing, bounds, by, equal, patterns
from headwater.api.airflow.runs import RUN, run_dates
from headwater.api.airflow.views import AirflowRouter, Manner, View, whole
from headwater.api.inputs import Id, Inert, MapIndex, Text
from headwater.api.posting import EventDetails, IdempotencyKey, Post, post
from headwater.api.problems import problem
from headwater.api.routing import Document
from headwater.model.errors import NotFoundError
from headwater.model.runs import Run
from headwater.model.searches import Criterion, Match
from headwater.operations.browsing import EventEntry, browse_events, event_entries
from headwater.operations.lookup import run_with_id
from headwater.store.deliveries import triggering_events

router = AirflowRouter("Events")

_SOURCES = ("source_dag_id", "source_task_id", "source_run_id")
_FROM = {name: equal(name) for name in _SOURCES} | {
    "source_map_index": equal("source_map_index", MapIndex)
}
# In the order of their commits, a later event can never appear on a page that was already read.
_ORDERS = {"timestamp": "id"} | by("id", *_FROM)
_PAIRS = Annotated[list[Annotated[Text, Field(pattern=r'^[^="\\]+=')]], Field(max_length=20)]
_WITH_EXTRA = Filter(
    _PAIRS, lambda pairs, _: [Criterion("extra", Match.IS, each.split("=", 1)) for each in pairs]
)
_DATASET_EVENTS = Listing(_ORDERS, {"dataset_id": equal("asset_id", Id), **_FROM})
_ASSET_EVENTS = Listing(
    _ORDERS,
    {
        "asset_id": equal("asset_id", Id),
        "partition_key": equal("partition_key"),
        "extra": _WITH_EXTRA,
        **_FROM,
        **patterns("name"),
        **bounds("timestamp"),
    },
)


class DatasetEventBody(EventDetails):
    dataset_uri: Text


class AssetEventBody(EventDetails):
    inert: ClassVar[Inert] = {"access_control": None}

    asset_id: Id


@router.v1("GET /datasets/events", _DATASET_EVENTS)
@router.v2("GET /assets/events", _ASSET_EVENTS)
def list_events(view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return view.page(_collection(view), browse_events(tx, view.search), _document)


@router.v1(f"GET {RUN}/upstreamDatasetEvents")
@router.v2(f"GET {RUN}/upstreamAssetEvents")
def list_upstream_events(
    dag_id: str, dag_run_id: str, view: View, _caller: Viewer, database: Store
) -> Response:
    with database.read() as tx:
        events = triggering_events(tx, run_with_id(tx, dag_id, dag_run_id).id)
        return view.page(_collection(view), whole(event_entries(tx, events)), _document)


@router.v1("POST /datasets/events")
async def post_dataset_event(
    request: Request, body: DatasetEventBody, view: View, caller: Poster, key: IdempotencyKey = None
) -> Response:
    try:
        return await _post(request, view, Post(caller, body.dataset_uri, body, key))
    except NotFoundError as error:
        return problem(HTTPStatus.NOT_FOUND, str(error), title="Dataset not found")


@router.v2("POST /assets/events")
async def post_asset_event(
    request: Request, body: AssetEventBody, view: View, caller: Poster, key: IdempotencyKey = None
) -> Response:
    return await _post(request, view, Post(caller, body.asset_id, body, key))


async def _post(request: Request, view: Manner, sent: Post) -> Response:
    sent.details.extra = (sent.details.extra or {}) | {"from_rest_api": True}
    recorded = await post(request, sent)
    # Runs are made after the event is committed, so there are none to name yet.
    return view.one(_document(view, EventEntry(recorded.event, ())))


def _collection(view: Manner) -> str:
    return "asset_events" if view.is_v2 else "dataset_events"


def _document(view: Manner, entry: EventEntry) -> Document:
    event, asset = entry.event, entry.event.asset
    shared = ("id", "extra", "timestamp", "data_date", "version", "warnings", *_FROM)
    common = {name: getattr(event, name) for name in shared}
    common["created_dagruns"] = [_consumer(view, run) for run in entry.runs]
    if not view.is_v2:
        return common | {"dataset_id": asset.id, "dataset_uri": asset.uri}
    about = {"asset_id": asset.id, "uri": asset.uri, "name": asset.name, "group": asset.group}
    return common | about | {"partition_key": event.partition_key}


def _consumer(view: Manner, run: Run) -> Document:
    common = {"dag_id": run.dag_id, "state": run.state, **run_dates(view, run)}
    if view.is_v2:
        return common | {
            "run_id": run.run_id,
            "partition_key": run.partition_key,
            "triggering": True,
        }
    # Airflow 2 documents the one name and sends the other.
    return common | {"run_id": run.run_id, "dag_run_id": run.run_id}
