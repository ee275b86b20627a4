"""Who sent a request, and its body, read within a limit."""

import base64
from http import HTTPStatus
from typing import Any

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from headwater.model.errors import InvalidError
from headwater.model.limits import MAX_EXTRA_BYTES
from headwater.operations.logins import Logins
from headwater.rules.payloads import parse_json

# Escapes and indentation make a body larger than the extra in it.
MAX_BODY_BYTES = 8 * MAX_EXTRA_BYTES


async def require_login(request: Request, logins: Logins) -> None:
    # A browser repeats a Basic login by itself, even for a form on another site.
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        raise HTTPException(HTTPStatus.FORBIDDEN, "Requests from other sites' pages are refused.")
    login = _basic_login(request.headers.get("authorization", ""))
    if login is None or not await run_in_threadpool(logins.accepts, *login):
        raise HTTPException(
            HTTPStatus.UNAUTHORIZED,
            "Log in with Basic auth as admin. HEADWATER_ADMIN_PASSWORD sets the password.",
            headers={"WWW-Authenticate": 'Basic realm="Headwater", charset="UTF-8"'},
        )


def _basic_login(header: str) -> tuple[str, str] | None:
    scheme, _, token = header.partition(" ")
    try:
        data = base64.b64decode(token.strip(), validate=True)
    except ValueError:
        return None
    try:
        text = data.decode()
    except UnicodeDecodeError:
        # What the requests library sends.
        text = data.decode("latin-1")
    name, separator, password = text.partition(":")
    return (name, password) if scheme.lower() == "basic" and separator else None


async def json_body(request: Request) -> Any:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                detail = f"The body is past the limit of {MAX_BODY_BYTES:,} bytes."
                raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
    except ClientDisconnect:
        raise InvalidError("The body was cut short.") from None
    return parse_json(bytes(body), "The body")
