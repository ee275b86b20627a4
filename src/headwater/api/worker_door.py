"""The workers' one route. It stands before the gate, whose logins and limits are for people.

The token of an attempt opens this and nothing else, and no other login opens this.
"""

import logging
from datetime import UTC, datetime
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from headwater.api.addresses import Addresses, route_path
from headwater.api.problems import problem
from headwater.api.screening import read_body
from headwater.model.base import decode, encode
from headwater.model.errors import HeadwaterError, InvalidError, TooLargeError, UnavailableError
from headwater.model.limits import MAX_LOGIN_BODY_BYTES, MAX_MESSAGE_BYTES
from headwater.model.remote import WORKER_PATH, Call, GoneError
from headwater.operations.worker_calls import require_attempt, serve_call
from headwater.store.database import Database

_log = logging.getLogger(__name__)


class WorkerDoor:
    def __init__(self, app: ASGIApp, application: FastAPI) -> None:
        self._app = app
        self._database: Database = application.state.database
        self._addresses = Addresses(application.state.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["method"] == "POST" and self._is_ours(scope):
            response = await self._respond(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _is_ours(self, scope: Scope) -> bool:
        if not scope["path"].endswith(WORKER_PATH):
            return False
        located = Request(dict(scope))
        self._addresses.locate(located)
        return route_path(located.scope) == WORKER_PATH

    async def _respond(self, request: Request) -> Response:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            body = await self._read(request, token)
            return await run_in_threadpool(self._serve, token, body)
        except GoneError as error:
            return problem(HTTPStatus.GONE, str(error))
        except UnavailableError:
            return problem(HTTPStatus.SERVICE_UNAVAILABLE, "The store cannot be reached.")
        except TooLargeError as error:
            return problem(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error))
        except HeadwaterError as error:
            return problem(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except HTTPException as error:
            return problem(error.status_code, error.detail)
        except Exception:
            _log.exception("A worker's call failed")
            return problem(HTTPStatus.INTERNAL_SERVER_ERROR, "The server's log has the cause.")

    async def _read(self, request: Request, token: str) -> bytes:
        """A large body is read only for a token that is known."""
        length = request.headers.get("content-length")
        if length is not None and int(length) <= MAX_LOGIN_BODY_BYTES:
            return await read_body(request, MAX_LOGIN_BODY_BYTES)
        await run_in_threadpool(self._require_attempt, token)
        return await read_body(request, MAX_MESSAGE_BYTES)

    def _require_attempt(self, token: str) -> None:
        with self._database.read() as tx:
            require_attempt(tx, token)

    def _serve(self, token: str, body: bytes) -> Response:
        try:
            call: Call = decode(body, Call)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise InvalidError(
                f"The call cannot be read: {error}. Run the same version of Headwater everywhere."
            ) from None
        answer = encode(serve_call(self._database, token, call, datetime.now(UTC)))
        return Response(
            answer, headers={"cache-control": "no-store"}, media_type="application/json"
        )
