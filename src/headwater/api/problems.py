"""Errors in the shape that the caller expects: Airflow 2's, Airflow 3's, or a page."""

import json
from collections.abc import Callable, Mapping
from http import HTTPStatus
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from headwater.api.access import link
from headwater.api.addresses import route_path
from headwater.model import errors

ErrorPage = Callable[[Request, int, str], Response]

_STATUSES = {
    errors.LoginError: HTTPStatus.UNAUTHORIZED,
    errors.ForbiddenError: HTTPStatus.FORBIDDEN,
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.ConflictError: HTTPStatus.CONFLICT,
    errors.TooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    errors.TooDeepError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.CheckFailedError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.ThrottledError: HTTPStatus.TOO_MANY_REQUESTS,
    errors.UnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
}
_FOR_PROGRAMS = ("/api/", "/auth/token", "/metrics")
_MAX_COMPLAINTS = 20


def problem(
    status: int, detail: str, *, title: str = "", headers: Mapping[str, str] | None = None
) -> Response:
    """An RFC 9457 problem document, which is how Airflow 2's API gives errors."""
    title = title or HTTPStatus(status).phrase
    body = json.dumps({"type": "about:blank", "title": title, "status": status, "detail": detail})
    return Response(body, status, headers, media_type="application/problem+json")


def answer_with_problems(app: FastAPI, error_page: ErrorPage | None) -> None:
    app.state.error_page = error_page
    for kind in (errors.HeadwaterError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refusal)


async def refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return await _not_valid(request, error)
    if isinstance(error, HTTPException):
        return await _answer(request, error.status_code, error.detail, error.headers)
    if isinstance(error, errors.LoginError):
        return await _not_logged_in(request, error)
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    status = next(statuses, HTTPStatus.BAD_REQUEST)
    if isinstance(error, errors.UnavailableError):
        # The driver's own words name hosts and files, and the caller may not be logged in.
        detail = "The store cannot be reached at the moment. Try again."
        return await _answer(request, status, detail, {"Retry-After": "1"})
    if isinstance(error, errors.ThrottledError):
        return await _answer(request, status, str(error), {"Retry-After": str(error.wait_seconds)})
    return await _answer(request, status, str(error))


async def _not_logged_in(request: Request, error: errors.LoginError) -> Response:
    if _wants_page(request) and request.method == "GET":
        query = request.scope["query_string"].decode(errors="replace")
        wanted = request.state.sent_path + (f"?{query}" if query else "")
        target = link(request, f"/login?{urlencode({'next': wanted})}")
        return RedirectResponse(target, HTTPStatus.SEE_OTHER)
    # A Basic challenge would make a browser open a password box of its own over our pages.
    is_browser = "sec-fetch-mode" in request.headers or "referer" in request.headers
    basic = 'Basic realm="Headwater", charset="UTF-8"'
    challenge = {"WWW-Authenticate": "Bearer" if is_browser else basic}
    return await _answer(request, HTTPStatus.UNAUTHORIZED, str(error), challenge)


async def _not_valid(request: Request, error: RequestValidationError) -> Response:
    """Pydantic's account repeats the input, which may be a password. It is left out."""
    complaints = [
        {"type": each["type"], "loc": list(each["loc"]), "msg": each["msg"]}
        for each in error.errors()[:_MAX_COMPLAINTS]
    ]
    text = " ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in complaints)
    if _is_airflow_2(request):
        return problem(HTTPStatus.BAD_REQUEST, text)
    detail = text if _wants_page(request) else complaints
    return await _answer(request, HTTPStatus.UNPROCESSABLE_ENTITY, detail)


async def _answer(
    request: Request, status: int, detail: object, headers: Mapping[str, str] | None = None
) -> Response:
    if _is_airflow_2(request):
        return problem(status, str(detail), headers=headers)
    page: ErrorPage | None = request.app.state.error_page
    if page is not None and _wants_page(request):
        response = await run_in_threadpool(page, request, status, str(detail))
        response.headers.update(headers or {})
        return response
    is_airflow_3 = route_path(request.scope).startswith(("/api/v2/", "/auth/"))
    if is_airflow_3 and status == HTTPStatus.UNPROCESSABLE_ENTITY and isinstance(detail, str):
        # Airflow 3's client cannot read a 422 of any other shape.
        detail = [{"type": "value_error", "loc": ["body"], "msg": detail}]
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


def _is_airflow_2(request: Request) -> bool:
    return route_path(request.scope).startswith("/api/v1/")


def _wants_page(request: Request) -> bool:
    is_for_programs = route_path(request.scope).startswith(_FOR_PROGRAMS)
    return not is_for_programs and "text/html" in request.headers.get("accept", "")
