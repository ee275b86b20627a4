"""Airflow 2's endpoint for posting an event from outside."""

from datetime import UTC, date, datetime
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from headwater.api.problems import problem
from headwater.api.requests import json_body, require_login
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.events import Event
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.operations.events import post_event
from headwater.operations.logins import Logins
from headwater.operations.lookup import asset_with_uri
from headwater.rules.event_details import read_data_date, read_version
from headwater.rules.payloads import checked_object
from headwater.rules.suggestions import did_you_mean
from headwater.store.database import Database

_FIELDS = ("dataset_uri", "extra", "data_date", "version")


def dataset_routes(database: Database, logins: Logins) -> APIRouter:
    router = APIRouter(prefix="/api/v1/datasets")

    def record(body: object, key: str | None) -> Event:
        uri, extra, data_date, version = _read_event(body)
        with database.write() as tx:
            asset = asset_with_uri(tx, uri)
            extra, now = extra | {"from_rest_api": True}, datetime.now(UTC)
            return post_event(
                tx, asset, extra, now, data_date=data_date, version=version, idempotency_key=key
            ).event

    @router.post("/events")
    async def create_event(request: Request) -> Response:
        await require_login(request, logins)
        key = request.headers.get("Idempotency-Key")
        try:
            event = await run_in_threadpool(record, await json_body(request), key)
        except NotFoundError as error:
            return problem(HTTPStatus.NOT_FOUND, str(error), title="Dataset not found")
        return JSONResponse(_event_document(event))

    return router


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
