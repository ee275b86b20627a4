"""A worker's way to the servers. It keeps to one until that fails, and then takes the next."""

import json
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar, cast

import msgspec

from headwater.model.base import decode, encode
from headwater.model.errors import InvalidError, UnavailableError
from headwater.model.queries import Query, answer_type
from headwater.model.remote import WORKER_PATH, GoneError
from headwater.worker.connections import Connections, Response

A = TypeVar("A")

_REFUSALS = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class Servers:
    """For any number of threads."""

    def __init__(self, urls: Sequence[str], on_trouble: Callable[[str | None], None]) -> None:
        """`on_trouble` is told when no server answers, and told None when one does again."""
        self._on_trouble = on_trouble
        self._servers = [Connections(url) for url in urls]
        self._preferred = 0
        self.trouble: str | None = None

    def call(self, token: str, call: Query[A], timeout_seconds: float) -> A:
        """Raises `GoneError`, `InvalidError` for a call that can never work, or else
        `UnavailableError` once each server has been tried."""
        body, first, problems = encode(call), self._preferred, []
        for step in range(len(self._servers)):
            index = (first + step) % len(self._servers)
            server = self._servers[index]
            try:
                response = _post(server, token, body, timeout_seconds)
                answer = _read(response, answer_type(type(call)))
            except UnavailableError as error:
                problems.append(f"{server.url} {error}")
                self._preferred = (index + 1) % len(self._servers)
            else:
                self._note(None)
                return cast(A, answer)
        trouble = f"No server takes its calls: {'; '.join(problems)}."
        self._note(trouble)
        raise UnavailableError(trouble)

    def _note(self, trouble: str | None) -> None:
        before, self.trouble = self.trouble, trouble
        if (before is None) != (trouble is None):
            self._on_trouble(trouble)


def _post(server: Connections, token: str, body: bytes, timeout_seconds: float) -> Response:
    try:
        return server.post(WORKER_PATH, token, body, timeout_seconds)
    except (OSError, ValueError, HTTPException) as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UnavailableError(f"cannot be reached ({cause})") from None


def _read(response: Response, kind: Any) -> object:
    status = response.status
    if status == HTTPStatus.OK:
        try:
            return decode(response.body, kind)
        except (msgspec.DecodeError, ValueError):
            raise UnavailableError("does not answer as this version of Headwater does") from None
    detail = _detail(response)
    # Only Headwater's own word ends an attempt, not that of a proxy in front of it.
    if status == HTTPStatus.GONE and detail:
        raise GoneError(detail)
    if status in _REFUSALS:
        raise InvalidError(detail or f"A proxy refused it with status {status}.")
    raise UnavailableError(f"answered with status {status}" + (f" ({detail})" if detail else ""))


def _detail(response: Response) -> str:
    if response.content_type != "application/problem+json":
        return ""
    try:
        return str(json.loads(response.body)["detail"])[:500]
    except (ValueError, KeyError, TypeError):
        return ""
