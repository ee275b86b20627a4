"""Assets, which Airflow 2 calls datasets, and their aliases."""

from fastapi import Response

from headwater.api.access import Store, Viewer
from headwater.api.airflow.listings import (
    Listing,
    by,
    one_of,
    only_if,
    pattern,
    patterns,
)
from headwater.api.airflow.views import AirflowRouter, Manner, View, number_for, split_commas
from headwater.api.inputs import IdInPath
from headwater.api.routing import Document
from headwater.model.errors import NotFoundError
from headwater.model.events import StoredAsset
from headwater.model.searches import Search
from headwater.operations.browsing import AssetEntry, asset_with_id, browse_assets
from headwater.operations.lookup import asset_with_uri
from headwater.rules.searching import search_among
from headwater.store.asset_searches import alias_names
from headwater.store.database import Transaction

router = AirflowRouter("Assets")

_ORDERS = by("id", "uri", "name", "created_at", "updated_at")
_OF_DAGS = one_of("dag_id", read=lambda text: split_commas([text]))
_DATASETS = Listing(
    _ORDERS,
    {"uri_pattern": pattern("uri"), "dag_ids": _OF_DAGS},
)
_ASSETS = Listing(
    _ORDERS,
    {
        **_DATASETS.filters,
        **patterns("name"),
        **patterns("uri"),
        "uri": one_of("uri"),
        "only_active": only_if("active"),
    },
)


@router.v1("GET /datasets", _DATASETS)
@router.v2("GET /assets", _ASSETS)
def list_assets(view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        found = browse_assets(tx, view.search)
    return view.page("assets" if view.is_v2 else "datasets", found, _document)


@router.v2("GET /assets/aliases", Listing(by("id", "name"), patterns("name")))
def list_aliases(view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        found = search_among(alias_names(tx), {"id": number_for, "name": str}, view.search)
    return view.page("asset_aliases", found, lambda _, name: _alias(name))


@router.v2("GET /assets/aliases/{asset_alias_id}")
def get_alias(asset_alias_id: IdInPath, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        for name in alias_names(tx):
            if number_for(name) == asset_alias_id:
                return view.one(_alias(name))
    raise NotFoundError(f"No alias has the id {asset_alias_id}.")


@router.v1("GET /datasets/{uri:path}")
def get_dataset(uri: str, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return _one(tx, view, asset_with_uri(tx, uri))


@router.v2("GET /assets/{asset_id}")
def get_asset(asset_id: IdInPath, view: View, _caller: Viewer, database: Store) -> Response:
    with database.read() as tx:
        return _one(tx, view, asset_with_id(tx, asset_id))


def _one(tx: Transaction, view: Manner, asset: StoredAsset) -> Response:
    [entry] = browse_assets(tx, Search().narrowed(id=asset.id)).items
    return view.one(_document(view, entry))


def _alias(name: str) -> Document:
    return {"id": number_for(name), "name": name, "group": "asset"}


def _document(view: Manner, entry: AssetEntry) -> Document:
    row, asset = entry.row, entry.row.asset
    times = {"created_at": row.created_at, "updated_at": row.updated_at}

    def links(role: str) -> list[Document]:
        return [
            {"dag_id": link.dag_id, **({"task_id": link.task_id} if link.task_id else {}), **times}
            for link in entry.links
            if link.role == role
        ]

    common = {"id": asset.id, "uri": asset.uri, "extra": asset.extra, **times}
    if not view.is_v2:
        return common | {"consuming_dags": links("schedule"), "producing_tasks": links("outlet")}
    return common | {
        "name": asset.name,
        "group": asset.group,
        "scheduled_dags": links("schedule"),
        "producing_tasks": links("outlet"),
        "consuming_tasks": links("inlet"),
        "aliases": [_alias(name) for name in entry.aliases],
        "watchers": [
            {"name": name, "trigger_id": number_for(name), "created_date": row.created_at}
            for name in entry.watchers
        ],
        "last_asset_event": {"id": row.last_event_id, "timestamp": row.last_event_at},
    }
