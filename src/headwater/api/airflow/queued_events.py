"""Queued events: one entry for each DAG and asset with pending deliveries."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Response
from msgspec.structs import replace

from headwater.api.access import Operator, Store, Viewer, audit
from headwater.api.airflow.views import AirflowRouter, Decorator, Manner, View
from headwater.api.inputs import IdInPath, Moment
from headwater.api.routing import Document, no_content
from headwater.operations.browsing import asset_with_id
from headwater.operations.lookup import asset_with_uri, known_dag, require_dag
from headwater.operations.queues import empty_queues, require_queues
from headwater.store.database import Transaction
from headwater.store.event_searches import Queue, QueueChoice, list_queues

router = AirflowRouter("Queued events")


def _of_dag(dag_id: str, database: Store) -> QueueChoice:
    with database.read() as tx:
        return QueueChoice(require_dag(tx, dag_id).dag_id)


def _of_dataset(uri: str, database: Store) -> QueueChoice:
    with database.read() as tx:
        return QueueChoice(None, asset_with_uri(tx, uri).id)


def _of_asset(asset_id: IdInPath, database: Store) -> QueueChoice:
    with database.read() as tx:
        return QueueChoice(None, asset_with_id(tx, asset_id).id)


def _of_dag_and_dataset(dag_id: str, uri: str, database: Store) -> QueueChoice:
    return QueueChoice(_of_dag(dag_id, database).dag_id, _of_dataset(uri, database).asset_id)


def _of_dag_and_asset(dag_id: str, asset_id: IdInPath, database: Store) -> QueueChoice:
    return QueueChoice(_of_dag(dag_id, database).dag_id, _of_asset(asset_id, database).asset_id)


def _serve(at: Callable[..., Decorator], path: str, choose: Callable[..., QueueChoice]) -> None:
    """The same two routes, for each way in which a path can name queues."""

    @at(f"GET {path}")
    def get_queued_events(
        named: Annotated[QueueChoice, Depends(choose)],
        view: View,
        _caller: Viewer,
        database: Store,
        before: Moment | None = None,
    ) -> Response:
        with database.read() as tx:
            return _show(tx, view, replace(named, before=before))

    @at(f"DELETE {path}", status_code=204)
    def delete_queued_events(
        named: Annotated[QueueChoice, Depends(choose)],
        caller: Operator,
        database: Store,
        before: Moment | None = None,
    ) -> Response:
        """The deliveries are dropped with a reason, and can be replayed."""
        choice = replace(named, before=before)
        with database.write() as tx:
            for queue in empty_queues(tx, choice, caller.name, datetime.now(UTC)):
                audit(tx, caller, "events drop", f"{queue.dag_id} {queue.uri}")
        return no_content()


_serve(router.v1, "/dags/{dag_id}/datasets/queuedEvent", _of_dag)
_serve(router.v2, "/dags/{dag_id}/assets/queuedEvents", _of_dag)
_serve(router.v1, "/datasets/queuedEvent/{uri:path}", _of_dataset)
_serve(router.v2, "/assets/{asset_id}/queuedEvents", _of_asset)
_serve(router.v1, "/dags/{dag_id}/datasets/queuedEvent/{uri:path}", _of_dag_and_dataset)
_serve(router.v2, "/dags/{dag_id}/assets/{asset_id}/queuedEvents", _of_dag_and_asset)


def _show(tx: Transaction, view: Manner, choice: QueueChoice) -> Response:
    is_one = choice.dag_id is not None and choice.asset_id is not None
    queues = list_queues(tx, choice) if view.is_v2 and not is_one else require_queues(tx, choice)
    documents = [_document(tx, view, queue) for queue in queues]
    if is_one:
        return view.one(documents[0])
    # Airflow 2 sends `queued_events`, and its client reads `datasets`.
    names = ("queued_events",) if view.is_v2 else ("queued_events", "datasets")
    return view.one({**dict.fromkeys(names, documents), "total_entries": len(documents)})


def _document(tx: Transaction, view: Manner, queue: Queue) -> Document:
    common = {"dag_id": queue.dag_id, "created_at": queue.since, "uri": queue.uri}
    if not view.is_v2:
        return common
    name = known_dag(tx, queue.dag_id).definition.display_name or queue.dag_id
    return common | {"asset_id": queue.asset_id, "dag_display_name": name}
