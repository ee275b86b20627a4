"""Airflow 2's endpoint for posting an event from outside."""

from datetime import UTC, date, datetime
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from headwater.api.access import Poster, RawBody, Role, Store, audit, require_may_post
from headwater.api.problems import problem
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.events import Event
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.operations.events import post_event
from headwater.operations.lookup import asset_with_uri
from headwater.rules.event_details import read_data_date, read_version
from headwater.rules.payloads import checked_object, parse_json
from headwater.rules.suggestions import did_you_mean

_FIELDS = ("dataset_uri", "extra", "data_date", "version")

router = APIRouter(prefix="/api/v1/datasets")


@router.post("/events")
def create_event(request: Request, body: RawBody, caller: Poster, database: Store) -> Response:
    uri, extra, data_date, version = _read_event(parse_json(body, "The body"))
    key = request.headers.get("Idempotency-Key")
    with database.write() as tx:
        try:
            asset = asset_with_uri(tx, uri)
        except NotFoundError as error:
            # The nearest known URI is not for a caller who may not read.
            detail = str(error) if caller.has(Role.VIEWER) else "No asset has this URI."
            return problem(HTTPStatus.NOT_FOUND, detail, title="Dataset not found")
        require_may_post(caller, asset.uri)
        extra, now = extra | {"from_rest_api": True}, datetime.now(UTC)
        event = post_event(
            tx, asset, extra, now, data_date=data_date, version=version, idempotency_key=key
        ).event
        audit(tx, caller, "events post", asset.uri)
    return JSONResponse(_event_document(event))


def _read_event(body: object) -> tuple[str, dict[str, Any], date | None, str | None]:
    if not isinstance(body, dict):
        raise InvalidError('The body must be a JSON object: {"dataset_uri": ..., "extra": ...}.')
    for field in body:
        if field not in _FIELDS:
            fix = did_you_mean(field, _FIELDS, otherwise=f"Its fields are {', '.join(_FIELDS)}.")
            raise InvalidError(f"The body has no field {field[:100]!r}.{fix}")
    uri, extra = body.get("dataset_uri"), body.get("extra")
    if not isinstance(uri, str) or not uri.strip():
        raise InvalidError("The body needs dataset_uri: the asset's URI, as a string.")
    extra = {} if extra is None else checked_object(extra, "extra", MAX_EXTRA_BYTES)
    return uri, extra, read_data_date(body.get("data_date")), read_version(body.get("version"))


def _event_document(event: Event) -> dict[str, Any]:
    return {
        "id": event.id,
        "dataset_id": event.asset.id,
        "dataset_uri": event.asset.uri,
        "extra": event.extra,
        "data_date": event.data_date and event.data_date.isoformat(),
        "version": event.version,
        "warnings": event.warnings,
        "timestamp": event.timestamp.isoformat(),
        # Runs are made after the event is committed, so there are none to name yet.
        "created_dagruns": [],
        "source_dag_id": event.source_dag_id,
        "source_task_id": event.source_task_id,
        "source_run_id": event.source_run_id,
        "source_map_index": event.source_map_index,
    }
