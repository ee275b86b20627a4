"""Each setting's name, and how its value is read from text or from TOML."""

import ipaddress
import math
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from headwater.model.dialects import Dialect
from headwater.model.errors import InvalidError
from headwater.project.broker_urls import check_broker_url
from headwater.project.database_urls import normalise_database_url
from headwater.project.text import written_path
from headwater.rules.alerts import read_urls
from headwater.rules.payloads import check_text
from headwater.rules.peer_options import read_peers

Reader = Callable[[object, Path], object]
"""Takes the value, and the folder that a relative path starts from."""

DialectRules = tuple[Dialect | None, tuple[tuple[str, Dialect], ...]]

_SWITCHES = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


def _text(value: object, _base: Path) -> str:
    if not isinstance(value, str) or not value:
        raise InvalidError("it must be text, in quotes and not empty.")
    check_text(value, "it")
    return value


def _texts(value: object, base: Path) -> tuple[str, ...]:
    """A list, or, as an environment variable must give it, one text with commas."""
    items = value if isinstance(value, list) else _text(value, base).split(",")
    return tuple(_text(item, base).strip() for item in items)


def _folder(value: object, base: Path) -> str:
    folder = os.path.realpath(written_path(_text(value, base), base))
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise InvalidError(f"{folder} is a file. Give a folder.")
    return folder


def _database(value: object, base: Path) -> str:
    return normalise_database_url(_text(value, base), base)


def _web_address(value: object, base: Path) -> str:
    address = _text(value, base).strip().rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise InvalidError(f"{address!r} must begin with http:// or https://.")
    try:
        parts = urlsplit(address)
        is_plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        is_plain = False
    if not is_plain:
        raise InvalidError("it must be a host, with at most a port and a path after it.")
    return address


def _server_address(value: object, base: Path) -> str:
    if "@" in _text(value, base):
        raise InvalidError("a worker needs no login. Leave the user and password out.")
    return _web_address(value, base)


def _file(value: object, base: Path) -> str:
    # Links are kept: a renewed certificate is a new file behind the same link.
    return str(written_path(_text(value, base), base).absolute())


def _host(value: object, base: Path) -> str:
    host = _text(value, base).strip().strip("[]").lower()
    if not host or "/" in host or host.count(":") == 1:
        raise InvalidError(f"{value!r} must be a name or an IP address, with no scheme or port.")
    return host


def _network(value: object, base: Path) -> str:
    try:
        return str(ipaddress.ip_network(_text(value, base).strip(), strict=False))
    except ValueError:
        raise InvalidError(f"{value!r} must be an IP address or a network.") from None


def _list_of(read: Reader) -> Reader:
    def read_all(value: object, base: Path) -> tuple[object, ...]:
        parts = value if isinstance(value, list) else _text(value, base).split(",")
        return tuple(read(each, base) for each in parts)

    return read_all


def _switch(value: object, _base: Path) -> bool:
    try:
        return _SWITCHES[str(value).strip().lower()]
    except KeyError:
        raise InvalidError(f"{value!r} must be true or false.") from None


def _whole_number(least: int, most: int) -> Reader:
    def read(value: object, _base: Path) -> int:
        text = str(value).strip()
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise InvalidError(f"{value!r} must be a whole number from {least} to {most}.")
        return int(text)

    return read


def _seconds(value: object, _base: Path) -> float:
    try:
        seconds = float(str(value))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InvalidError(f"{value!r} must be a number of seconds above 0.")
    return seconds


def _takeover_seconds(value: object, base: Path) -> float:
    if (seconds := _seconds(value, base)) < 2:
        raise InvalidError(f"{value!r} must be 2 or more, or one late beat would end a leadership.")
    return seconds


def _one_of(*choices: str) -> Reader:
    def read(value: object, _base: Path) -> str:
        if (choice := str(value).strip().lower()) not in choices:
            raise InvalidError(f"{value!r} must be one of {', '.join(choices)}.")
        return choice

    return read


def _dialect(value: object) -> Dialect:
    """A release such as 2.10.5 or 3.1 stands for the dialect that has its meaning."""
    numbers = str(value).strip().split(".")
    if all(each.isdecimal() and len(each) < 4 for each in numbers):
        match [int(each) for each in numbers]:
            case [2, *_]:
                return Dialect.V2
            case [3, minor, *_] if minor <= 4:
                return Dialect.V3_4 if minor == 4 else Dialect.V3_3
    raise InvalidError(f"{value!r} must be auto, 2, 3.3 (for Airflow 3.0 to 3.3) or 3.4.")


def _dialect_rules(value: object, _base: Path) -> DialectRules:
    if not isinstance(value, dict):
        return (None if str(value).strip().lower() == "auto" else _dialect(value)), ()
    for pattern, version in value.items():
        if isinstance(version, dict):
            raise InvalidError(f"the pattern that begins {pattern!r} has a dot. Put it in quotes.")
        if version == "auto":
            raise InvalidError(f"leave {pattern!r} out to have the dialect of its files guessed.")
    return None, tuple((pattern, _dialect(version)) for pattern, version in value.items())


READERS: dict[str, Reader] = {
    "home": _folder,
    "db": _database,
    "port": _whole_number(0, 65_535),
    "host": _host,
    "allowed_hosts": _list_of(_host),
    "trusted_proxies": _list_of(_network),
    "tls_certificate": _file,
    "tls_key": _file,
    "log_format": _one_of("text", "json"),
    "openlineage_url": _web_address,
    "openlineage_namespace": _text,
    "openlineage_api_key": _text,
    "admin_password": _text,
    "secret_key": _text,
    "airflow_version": _dialect_rules,
    "base_url": _web_address,
    "unpause": _switch,
    "parallelism": _whole_number(1, 100_000),
    "takeover_seconds": _takeover_seconds,
    "import_timeout_seconds": _seconds,
    "reuse_processes": _texts,
    "max_warm_parents": _whole_number(1, 100_000),
    "max_warm_memory_mb": _whole_number(1, 100_000_000),
    "max_task_memory_mb": _whole_number(0, 100_000_000),
    "max_task_log_mb": _whole_number(0, 100_000_000),
    "max_task_processes": _whole_number(0, 100_000_000),
    "ignore_syntax": _one_of("auto", "glob", "regexp"),
    "ignore_findings": _texts,
    "start_method": _one_of("auto", "fork", "spawn"),
    "broker_url": lambda value, base: check_broker_url(_text(value, base)),
    "server_url": _list_of(_server_address),
    "worker_timeout_seconds": _whole_number(3, 86_400),
    "alerts": lambda value, _base: read_urls(value),
    "peers": lambda value, _base: read_peers(value),
}
