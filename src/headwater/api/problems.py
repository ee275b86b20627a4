"""Errors as RFC 9457 problem documents, which is how Airflow 2's API gives them."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from headwater.model import errors

_STATUSES = {
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.ConflictError: HTTPStatus.CONFLICT,
    errors.CheckFailedError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.UnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
}


def problem(
    status: int, detail: str, *, title: str = "", headers: Mapping[str, str] | None = None
) -> Response:
    title = title or HTTPStatus(status).phrase
    body = json.dumps({"type": "about:blank", "title": title, "status": status, "detail": detail})
    return Response(body, status, headers, media_type="application/problem+json")


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(errors.HeadwaterError)
    async def refused(_request: Request, error: errors.HeadwaterError) -> Response:
        statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        status = next(statuses, HTTPStatus.BAD_REQUEST)
        if status is HTTPStatus.SERVICE_UNAVAILABLE:
            # The driver's own words name hosts and files, and the caller may not be logged in.
            detail = "The store cannot be reached at the moment. Try again."
            return problem(status, detail, headers={"Retry-After": "1"})
        return problem(status, str(error))

    @app.exception_handler(HTTPException)
    async def not_served(_request: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, headers=error.headers)
