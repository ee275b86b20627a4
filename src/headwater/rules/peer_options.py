"""The `[peers]` sections of `headwater.toml`. Errors never repeat what may be a secret."""

import re
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from headwater.model.errors import InvalidError
from headwater.model.peers import Peer, PeerKind
from headwater.rules.option_values import check_keys, naming, read_choice, read_duration
from headwater.rules.payloads import check_name
from headwater.rules.uris import normalise_uri

_LOGIN_KEYS = ("connection", "token", "username", "password")
_KEYS = ("kind", "url", "watch", "forward", *_LOGIN_KEYS, "poll", "overlap")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)
_MAX_PATTERNS = 1000


def read_peers(sections: object) -> tuple[Peer, ...]:
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise InvalidError("each peer needs a section of its own in headwater.toml: [peers.NAME].")
    peers = []
    for name, given in sections.items():
        with naming(f"[peers.{name}]"):
            peers.append(_peer(name, given))
    return tuple(peers)


def read_server_url(text: str) -> str:
    try:
        parts = urlsplit(url := text.strip().rstrip("/"))
        is_plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https") or not url.isprintable():
        raise InvalidError("it must be like https://host:8080, with at most a path after it.")
    if "@" in parts.netloc:
        raise InvalidError("it must not hold a login.")
    return url


def _peer(name: str, given: dict[str, Any]) -> Peer:
    check_name(name, "A peer's name")
    check_keys(given, _KEYS)
    if missing := [key for key in ("kind", "url") if key not in given]:
        raise InvalidError(f"it needs {' and '.join(missing)}.")
    with naming("kind"):
        kind = PeerKind(read_choice(given["kind"], [each.value for each in PeerKind]))
    with naming("url"):
        url = read_server_url(str(given["url"]))
    watch, forward = _patterns(given, "watch"), _patterns(given, "forward")
    if not (watch or forward):
        raise InvalidError("it needs watch or forward: a list of URIs.")
    if kind is PeerKind.HEADWATER and "overlap" in given:
        raise InvalidError("overlap is only for Airflow: a Headwater's events commit in order.")
    poll = _duration(given, "poll", "1s" if kind is PeerKind.HEADWATER else "5s")
    overlap = _duration(given, "overlap", "5m")
    return Peer(name, kind, url, watch, forward, *_login(given), poll, overlap)


def _duration(given: dict[str, Any], key: str, default: str) -> timedelta:
    with naming(key):
        length = read_duration(given.get(key, default))
        if not timedelta(0) < length <= timedelta(days=7):
            raise InvalidError("it must be above zero, and at most 7 days.")
    return length


def _patterns(given: dict[str, Any], key: str) -> tuple[str, ...]:
    written = given.get(key, [])
    if not isinstance(written, list) or not all(isinstance(each, str) for each in written):
        raise InvalidError(f'{key} must be a list of URIs, such as ["s3://lake/raw/*"].')
    if len(written) > _MAX_PATTERNS:
        raise InvalidError(f"{key} has more than {_MAX_PATTERNS:,} URIs. End one in * for many.")
    try:
        return tuple(dict.fromkeys(map(_pattern, written)))
    except ValueError as error:
        raise InvalidError(f"{key}: {error}") from None


def _pattern(text: str) -> str:
    """The beginning of a URI need not be a URI, so it is compared as it is written."""
    return text if text.endswith("*") else normalise_uri(text)


def _login(given: dict[str, Any]) -> tuple[str | None, str | None, str | None, str | None]:
    keys = [key for key in _LOGIN_KEYS if key in given]
    if keys not in (["connection"], ["token"], ["username", "password"]):
        raise InvalidError("it needs one login: connection, or token, or username and password.")
    if wrong := [key for key in keys if not isinstance(given[key], str) or not given[key]]:
        raise InvalidError(f"{wrong[0]} must be text, in quotes and not empty.")
    password, token = _variable(given, "password"), _variable(given, "token")
    return given.get("connection"), given.get("username"), password, token


def _variable(given: dict[str, Any], key: str) -> str | None:
    if key not in given:
        return None
    if not (found := _VARIABLE.fullmatch(given[key])):
        raise InvalidError(
            f'{key} must name an environment variable, as in "$PEER_{key.upper()}". '
            "Or keep the secret in a Connection, and give connection."
        )
    return found[1] or found[2]
