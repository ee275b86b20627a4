"""A worker's way to the servers. It keeps to one until that fails, and then takes the next."""

import ssl
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import httpx
import msgspec

from headwater.model.base import decode, encode
from headwater.model.errors import InvalidError, UnavailableError
from headwater.model.queries import Query, answer_type
from headwater.model.remote import WORKER_PATH, GoneError
from headwater.project.addresses import is_loopback

A = TypeVar("A")

_CONNECT_SECONDS = 3.0
_REFUSALS = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class Servers:
    """For any number of threads."""

    def __init__(self, urls: Sequence[str], on_trouble: Callable[[str | None], None]) -> None:
        """`on_trouble` is told when no server answers, and told None when one does again."""
        self._on_trouble = on_trouble
        trusted = ssl.create_default_context()
        self._clients = [
            httpx.Client(
                base_url=url,
                verify=trusted,
                trust_env=not is_loopback(urlsplit(url).hostname or ""),
                # Shorter than the server's, which would close a connection as it is reused.
                limits=httpx.Limits(max_keepalive_connections=32, keepalive_expiry=3),
            )
            for url in urls
        ]
        self._preferred = 0
        self.trouble: str | None = None

    def call(self, token: str, call: Query[A], timeout_seconds: float) -> A:
        """Raises `GoneError`, `InvalidError` for a call that can never work, or else
        `UnavailableError` once each server has been tried."""
        body, first, problems = encode(call), self._preferred, []
        for step in range(len(self._clients)):
            index = (first + step) % len(self._clients)
            client = self._clients[index]
            try:
                response = _post(client, token, body, timeout_seconds)
                answer = _read(response, answer_type(type(call)))
            except UnavailableError as error:
                problems.append(f"{str(client.base_url).rstrip('/')} {error}")
                self._preferred = (index + 1) % len(self._clients)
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


def _post(client: httpx.Client, token: str, body: bytes, timeout_seconds: float) -> httpx.Response:
    headers = {"authorization": f"Bearer {token or '-'}", "content-type": "application/json"}
    timeout = httpx.Timeout(timeout_seconds, connect=min(timeout_seconds, _CONNECT_SECONDS))
    try:
        return client.post(WORKER_PATH, content=body, headers=headers, timeout=timeout)
    except httpx.HTTPError as error:
        raise UnavailableError(f"cannot be reached ({error or type(error).__name__})") from None


def _read(response: httpx.Response, kind: Any) -> object:
    status = response.status_code
    if status == HTTPStatus.OK:
        try:
            return decode(response.content, kind)
        except (msgspec.DecodeError, ValueError):
            raise UnavailableError("does not answer as this version of Headwater does") from None
    detail = _detail(response)
    # Only Headwater's own word ends an attempt, not that of a proxy in front of it.
    if status == HTTPStatus.GONE and detail:
        raise GoneError(detail)
    if status in _REFUSALS:
        raise InvalidError(detail or f"A proxy refused it with status {status}.")
    raise UnavailableError(f"answered with status {status}" + (f" ({detail})" if detail else ""))


def _detail(response: httpx.Response) -> str:
    if response.headers.get("content-type") != "application/problem+json":
        return ""
    try:
        return str(response.json()["detail"])[:500]
    except (ValueError, KeyError, TypeError):
        return ""
