"""One-line relatives of the standard library that DAG files import from Airflow."""

import datetime
import decimal
import json
import os
import secrets
import socket
import string
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

ID_LEN = 250
TemporaryDirectory = tempfile.TemporaryDirectory
get_hostname = getfqdn = socket.getfqdn


def apply_defaults(func: F) -> F:
    """Every operator's constructor receives `default_args` without being decorated."""
    return func


def mkdirs(path: str, mode: int) -> None:
    os.makedirs(path, exist_ok=True)
    os.chmod(path, mode)


def qualname(o: Any) -> str:
    named = o if hasattr(o, "__qualname__") else type(o)
    return f"{named.__module__}.{named.__qualname__}"


def to_boolean(astring: str | None) -> bool:
    return (astring or "").strip().lower() in {"1", "t", "true", "y", "yes"}


def get_random_string(length: int = 8, choices: str = string.ascii_letters + string.digits) -> str:
    return "".join(secrets.choice(choices) for _ in range(length))


class AirflowJsonEncoder(json.JSONEncoder):
    def default(self, o: Any) -> Any:
        if isinstance(o, datetime.date):
            return o.isoformat()
        if isinstance(o, decimal.Decimal):
            return int(o) if o == o.to_integral_value() else float(o)
        if isinstance(o, bytes):
            return o.decode(errors="backslashreplace")
        return o.tolist() if hasattr(o, "tolist") else super().default(o)
