"""Requests to another server, and its failures in plain words that hold no secret."""

import base64
import ipaddress
import ssl
from typing import Any
from urllib.parse import urlsplit

import httpx
import msgspec

from headwater.model.base import Record, decode
from headwater.model.errors import HeadwaterError

_TIMEOUT = httpx.Timeout(60, connect=10)
_MAX_DETAIL_CHARS = 500


class UnreachableError(HeadwaterError):
    """The server cannot be used at the moment, whatever the event."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RefusedError(HeadwaterError):
    """The server works, and will not take this event."""


class Login(Record, frozen=True):
    secret: str
    username: str | None = None
    """Without one, the secret is a token."""

    def __repr__(self) -> str:
        return f"Login({self.username!r})"

    @property
    def credentials(self) -> str:
        if self.username is None:
            return self.secret
        pair = f"{self.username}:{self.secret}".encode(errors="surrogateescape")
        return base64.b64encode(pair).decode()


class Wire:
    """Redirects are not followed, so a login goes nowhere but to the address that was given."""

    def __init__(self, url: str, login: Login) -> None:
        self.url, self.login = url, login
        self._secrets: set[str] = set()
        self.client = httpx.Client(
            base_url=url,
            timeout=_TIMEOUT,
            verify=ssl.create_default_context(),
            trust_env=not _is_loopback(urlsplit(url).hostname or ""),
        )
        self.present(login)

    def present(self, login: Login) -> None:
        if not (login.credentials.isascii() and login.credentials.isprintable()):
            raise UnreachableError("The token holds a character that no token has. Copy it again.")
        self._secrets |= {login.secret, login.credentials}
        scheme = "Bearer" if login.username is None else "Basic"
        self.client.headers["Authorization"] = f"{scheme} {login.credentials}"

    def close(self) -> None:
        self.client.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self.client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise self.lost(error) from None

    def read(self, response: httpx.Response, kind: Any) -> Any:
        if not response.is_success:
            raise self.failure(response)
        try:
            return decode(response.content, kind)
        except (msgspec.DecodeError, RecursionError):
            raise self.stranger(response) from None

    def lost(self, error: httpx.HTTPError) -> UnreachableError:
        cause = self._scrubbed(str(error)).rstrip(".") or type(error).__name__
        return UnreachableError(f"{self.url} cannot be reached: {cause}.")

    def stranger(self, response: httpx.Response) -> UnreachableError:
        return UnreachableError(
            f"{self.url} is not the kind of server that was expected: it answers "
            f"{response.request.url.path} with something else (HTTP {response.status_code})."
        )

    def failure(self, response: httpx.Response) -> UnreachableError:
        status = response.status_code
        if status in (404, 405):
            return self.stranger(response)
        if response.is_redirect:
            return UnreachableError(
                f"{self.url} redirects (HTTP {status}). Give the final address."
            )
        does = {401: "does not accept the login", 403: "forbids it"}.get(status, "fails")
        return UnreachableError(f"{self.url} {does}: {self.account(response)}", status)

    def account(self, response: httpx.Response) -> str:
        return f"{self.detail(response) or response.reason_phrase} (HTTP {response.status_code})."

    def detail(self, response: httpx.Response) -> str | None:
        """The server's own words, if it gave them as Airflow and Headwater do."""
        try:
            body = decode(response.content, dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            return None
        said = body.get("detail") or body.get("title")
        if isinstance(said, list):
            said = "; ".join(str(each.get("msg")) for each in said if isinstance(each, dict))
        return self._scrubbed(said).rstrip(".") if isinstance(said, str) else None

    def _scrubbed(self, text: str) -> str:
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:_MAX_DETAIL_CHARS]


def _is_loopback(host: str) -> bool:
    """A proxy from the environment would take it to mean itself."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
