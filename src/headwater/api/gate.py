"""What every request passes before its route runs, and what every response is given."""

import logging
import time
from http import HTTPStatus

from fastapi import FastAPI, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headwater.api import credentials, screening
from headwater.api.access import permitted
from headwater.api.addresses import Addresses, route_path
from headwater.api.problems import refusal
from headwater.api.route_roles import RouteRole, route_roles
from headwater.model.access import Caller, Via
from headwater.model.errors import ForbiddenError, HeadwaterError, LoginError
from headwater.model.limits import MAX_BODY_BYTES, MAX_LOGIN_BODY_BYTES

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "font-src 'self'; connect-src 'self'; manifest-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_RAW_HEADERS = MutableHeaders(_HEADERS).raw
_READING = ("GET", "HEAD", "OPTIONS")
_RECHECK_SECONDS = 10.0
_SMALL_BODY_BYTES = 4096

_log = logging.getLogger(__name__)


class Gate:
    """The role is checked before the body is read, so a stranger's body costs next to nothing."""

    def __init__(self, app: ASGIApp, application: FastAPI) -> None:
        self._app = app
        self._addresses = Addresses(application.state.settings)
        self._routes = route_roles(application)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "lifespan":
                await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        request.state.caller = None
        reply = _Reply(request, send)
        try:
            body = await self._admit(request)
            await self._app(scope, replaying(body, receive), reply.send)
        except (HeadwaterError, HTTPException) as error:
            await reply.refuse(error)
        except Exception:
            _log.exception("%s %r failed", request.method, scope["path"])
            detail = "Headwater failed on this request. The server's log has the cause."
            await reply.refuse(HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR, detail))

    async def _admit(self, request: Request) -> bytes:
        self._addresses.locate(request)
        screening.check_target(request)
        path, is_change = route_path(request.scope), request.method not in _READING
        route = next((each for each in self._routes if each.matches(request.method, path)), None)
        # A probe calls by whatever name its platform gives it, and learns nothing.
        if path not in ("/health", "/health/server"):
            self._addresses.check_host(request)
        if is_change:
            self._addresses.check_origin(request)
        caller = await _authorise(request, route)
        body = await screening.read_body(
            request, MAX_BODY_BYTES if caller else MAX_LOGIN_BODY_BYTES
        )
        if is_change and caller and caller.via is Via.SESSION:
            credentials.check_csrf_token(request, body, caller)
        content_type = request.headers.get("content-type", "")
        if len(body) > _SMALL_BODY_BYTES:
            await run_in_threadpool(screening.check_body, body, content_type)
        elif body:
            screening.check_body(body, content_type)
        return body


async def _authorise(request: Request, route: RouteRole | None) -> Caller | None:
    """None if the route needs no login. Even to be told that there is no route needs one."""
    if route and route.is_stated and route.role is None:
        return None
    caller = await credentials.identify(request)
    request.state.caller = caller
    if caller is None:
        raise LoginError("Not authenticated")
    if route is None:
        return caller
    if route.role is None:
        raise ForbiddenError(f"The route {route.path} states no role, so nobody may use it.")
    return permitted(caller, route.role)


def replaying(body: bytes, receive: Receive) -> Receive:
    """For whoever comes next, a body that has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


class _Reply:
    """Adds the protective headers, and ends a stream whose login no longer holds."""

    def __init__(self, request: Request, send: Send) -> None:
        self._request, self._send = request, send
        self._checked_at = time.monotonic()
        self._has_begun = self._has_ended = False

    async def send(self, message: Message) -> None:
        if self._has_ended:
            return
        if message["type"] == "http.response.start":
            self._has_begun = True
            own = dict(message["headers"])
            lacking = [header for header in _RAW_HEADERS if header[0] not in own]
            message["headers"] = [*message["headers"], *lacking]
            if self._request.scope["scheme"] == "https":
                MutableHeaders(scope=message)["strict-transport-security"] = "max-age=31536000"
        elif message.get("more_body") and not await self._login_holds():
            self._has_ended = True
            message = {"type": "http.response.body"}
        await self._send(message)

    async def refuse(self, error: Exception) -> None:
        if not self._has_begun:
            response = await refusal(self._request, error)
            await response(self._request.scope, self._request.receive, self.send)

    async def _login_holds(self) -> bool:
        caller = self._request.state.caller
        if caller is None or time.monotonic() - self._checked_at < _RECHECK_SECONDS:
            return True
        self._checked_at = time.monotonic()
        try:
            return bool(caller == await credentials.identify(self._request))
        except HeadwaterError:
            return False
