"""Connections as text: the URI and JSON forms that `AIRFLOW_CONN_*` and export files use."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from headwater.model.errors import InvalidError
from headwater.model.secrets import Connection

_WHOLE_EXTRA = "__extra__"
_FIELDS = ("conn_type", "description", "host", "schema", "login", "password", "port", "extra")


def parse_connection(conn_id: str, text: str) -> Connection:
    """Read either form. Errors never quote the text, since it holds a password."""
    text = text.strip()
    if not text.startswith("{"):
        return connection_from_uri(conn_id, text)
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"Connection '{conn_id}' is not valid JSON: {error}.") from None
    return connection_from_fields(conn_id, fields)


def connection_from_fields(conn_id: str, fields: Mapping[str, Any]) -> Connection:
    """From the JSON form's object. `extra` may be an object or JSON text."""
    given = {name: value for name, value in fields.items() if name != "conn_id"}
    if list(given) == ["uri"]:
        return connection_from_uri(conn_id, str(given["uri"]))
    if "extra_dejson" in given and not given.get("extra"):
        given["extra"] = given.pop("extra_dejson")
    if unknown := sorted(set(given) - set(_FIELDS)):
        raise InvalidError(
            f"Connection '{conn_id}' has no field '{unknown[0]}'. "
            f"Its fields are {', '.join(_FIELDS)}; anything else belongs in extra."
        )
    port, extra = given.pop("port", None), given.pop("extra", None)
    texts = {name: str(value) for name, value in given.items() if value is not None}
    if "conn_type" in texts:
        texts["conn_type"] = _conn_type(texts["conn_type"])
    if extra is not None and not isinstance(extra, str):
        extra = json.dumps(extra)
    _check_unicode(conn_id, *texts.values(), extra or "")
    return Connection(conn_id, port=_port(conn_id, port), extra=extra or None, **texts)


def connection_from_uri(conn_id: str, uri: str) -> Connection:
    _check_unicode(conn_id, uri)
    scheme, separator, rest = uri.partition("://")
    if not separator:
        raise InvalidError(
            f"Connection '{conn_id}' is neither JSON nor a URI such as "
            "type://login:password@host:port/schema."
        )
    protocol, rest = _split_protocol(rest)
    try:
        parts = urlsplit(f"//{rest}")
    except ValueError:
        raise InvalidError(
            f"Connection '{conn_id}' has a malformed URI. Percent-encode special characters."
        ) from None
    address = parts.netloc.rpartition("@")[2]
    host, port = _split_port(address)
    # An encoded host is a path, such as a socket's, and keeps its case.
    host = unquote(host if "%2f" in host.lower() else host.lower()).strip("[]")
    return Connection(
        conn_id,
        conn_type=_conn_type(scheme.lower()),
        host=f"{protocol}://{host}" if protocol else host,
        schema=unquote(parts.path[1:]),
        login=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        port=_port(conn_id, port),
        extra=_extra(parts.query),
    )


def _check_unicode(conn_id: str, *texts: str) -> None:
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise InvalidError(f"Connection '{conn_id}' is not valid Unicode. Use UTF-8.") from None


def _split_protocol(rest: str) -> tuple[str, str]:
    """A host may carry a protocol of its own: `http://https://example.com`."""
    protocol, separator, remainder = rest.partition("://")
    if separator and not set(protocol) & set("@:/?"):
        return protocol, remainder
    return "", rest


def _split_port(address: str) -> tuple[str, str]:
    host, separator, port = address.rpartition(":")
    return (host, port) if separator and "]" not in port else (address, "")


def _conn_type(scheme: str) -> str:
    return "postgres" if scheme == "postgresql" else scheme.replace("-", "_")


def _port(conn_id: str, value: object) -> int | None:
    if value is None or value == "":
        return None
    digits = str(value)
    if not digits.isdecimal() or len(digits) > 20 or int(digits) > 65535:
        raise InvalidError(
            f"The port of connection '{conn_id}' is not a number up to 65535. "
            "In a URI, percent-encode special characters in the password."
        )
    return int(digits)


def _extra(query: str) -> str | None:
    if not query:
        return None
    pairs = dict(parse_qsl(query, keep_blank_values=True))
    return (pairs[_WHOLE_EXTRA] or None) if _WHOLE_EXTRA in pairs else json.dumps(pairs)


def connection_uri(connection: Connection) -> str:
    """The URI form, which has no place for a description."""
    protocol, _, host = (connection.host or "").rpartition("://")
    login = quote(connection.login, safe="") if connection.login is not None else ""
    if connection.password is not None:
        login += f":{quote(connection.password, safe='')}"
    address = quote(host, safe="") + (f":{connection.port}" if connection.port else "")
    uri = f"{(connection.conn_type or '').lower().replace('_', '-')}://"
    uri += f"{protocol}://" if protocol else ""
    uri += f"{login}@{address}" if login or address.startswith(":") else address
    uri += f"/{quote(connection.schema, safe='')}" if connection.schema else ""
    if connection.extra:
        uri += f"{'' if connection.schema else '/'}?{_query(connection.extra)}"
    return uri


def _query(extra: str) -> str:
    """Plain pairs if they say all that `extra` does."""
    try:
        pairs = json.loads(extra)
    except ValueError:
        pairs = None
    flat = isinstance(pairs, dict) and all(isinstance(value, str) for value in pairs.values())
    return urlencode(pairs if flat and pairs else {_WHOLE_EXTRA: extra})


def connection_fields(connection: Connection) -> dict[str, Any]:
    """The JSON form's object: the fields that are set, with `extra` as JSON text."""
    return {name: value for name in _FIELDS if (value := getattr(connection, name)) is not None}
