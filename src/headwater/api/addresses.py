"""The names and the path prefix by which the server may be reached."""

import functools
import ipaddress
from urllib.parse import quote, unquote, urlsplit

from fastapi import Request
from starlette.types import Scope

from headwater.model.errors import ForbiddenError, InvalidError
from headwater.model.settings import Settings

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def route_path(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


class Addresses:
    def __init__(self, settings: Settings) -> None:
        base = urlsplit(settings.runner.base_url)
        self._scheme, self._prefix = base.scheme, unquote(base.path)
        self._authority = _authority(base.scheme, base.netloc)
        self._names = {"localhost", settings.host.lower(), base.hostname, *settings.allowed_hosts}

    def locate(self, request: Request) -> None:
        """Set the scheme and the prefix as the browser sees them.

        A proxy may pass the prefix on or strip it. A request straight to the port needs none.
        """
        scope, host = request.scope, request.headers.get("host", "")
        path, sent = scope["path"], scope["raw_path"].decode("latin-1")
        is_public = _authority(self._scheme, host) == self._authority
        if is_public and self._scheme == "https":
            scope["scheme"] = "https"
        if self._prefix and f"{path}/".startswith(f"{self._prefix}/"):
            scope["root_path"] = self._prefix
            if path == self._prefix:
                scope["path"] += "/"
        elif self._prefix and is_public:
            sent = quote(self._prefix) + sent
            scope.update(root_path=self._prefix, path=self._prefix + path, raw_path=sent.encode())
        request.state.sent_path = sent

    def check_host(self, request: Request) -> None:
        """Another site can point a name of its own at this server, but not an IP address."""
        try:
            name = urlsplit(f"//{request.headers.get('host', '')}").hostname
        except ValueError:
            name = None
        if not (name and (name in self._names or "*" in self._names or _is_ip_address(name))):
            raise InvalidError(
                f"This server does not answer to the name {(name or '')[:253]!r}. "
                "Set base_url, or add the name to allowed_hosts."
            )

    def check_origin(self, request: Request) -> None:
        """A browser adds a cookie or a Basic login by itself, even to another site's form."""
        origin, host = request.headers.get("origin"), request.headers.get("host", "")
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin is not None:
            scheme, _, authority = origin.partition("://")
            authority = _authority(scheme, authority)
            is_base = (scheme, authority) == (self._scheme, self._authority)
            is_foreign |= not is_base and authority != _authority(scheme, host)
        if is_foreign:
            raise ForbiddenError("Requests from other sites' pages are refused.")


def _authority(scheme: str, text: str) -> str:
    return text.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))


@functools.lru_cache(maxsize=16)
def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
