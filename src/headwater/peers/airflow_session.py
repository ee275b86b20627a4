"""Requests to an Airflow. Version 3 takes a password only in trade for a token, which expires."""

from http import HTTPStatus
from typing import Any

import httpx

from headwater.model.base import Record
from headwater.peers.wire import Login, Wire


class _Token(Record, frozen=True):
    access_token: str


class AirflowSession:
    def __init__(self, wire: Wire, is_3: bool) -> None:
        self._wire = wire
        self._trades_password = is_3 and wire.login.username is not None
        self._has_token = False

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        if self._has_token or not self._trades_password:
            response = self._wire.request(method, path, **options)
            has_expired = response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            if not (has_expired and self._trades_password):
                return response
        self._log_in()
        return self._wire.request(method, path, **options)

    def _log_in(self) -> None:
        self._wire.client.headers.pop("Authorization", None)
        body = {"username": self._wire.login.username, "password": self._wire.login.secret}
        token = self._wire.read(self._wire.request("POST", "/auth/token", json=body), _Token)
        self._wire.present(Login(token.access_token))
        self._has_token = True
