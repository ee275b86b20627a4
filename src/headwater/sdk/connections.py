"""Connections: from a secrets back end, then `AIRFLOW_CONN_*`, then the store, then built in."""

import contextlib
import json
import os
from typing import Any

import msgspec

from headwater.model import secrets
from headwater.model.errors import InvalidError
from headwater.model.queries import GetConnection
from headwater.rules.connections import (
    connection_fields,
    connection_from_uri,
    connection_uri,
    parse_connection,
)
from headwater.sdk import channel
from headwater.sdk.awaitables import off_loop
from headwater.sdk.exceptions import AirflowException, AirflowNotFoundException
from headwater.sdk.logs import LoggingMixin
from headwater.sdk.masking import mask_secret
from headwater.sdk.secrets_backends import ask_backend

_MACHINES_OWN = {
    "aws_default": "aws",
    "azure_default": "azure",
    "google_cloud_default": "google_cloud_platform",
    "kubernetes_default": "kubernetes",
    "wasb_default": "wasb",
}
"""Empty Connections, with their types. A hook then uses the credentials of the machine."""


def _built_in(conn_id: str) -> secrets.Connection | None:
    """Those of Airflow's default Connections that name no server and no login."""
    if conn_id == "fs_default":
        return secrets.Connection(conn_id, conn_type="fs", extra=json.dumps({"path": "/"}))
    if conn_id == "sqlite_default":
        import tempfile

        path = os.path.join(tempfile.gettempdir(), "sqlite_default.db")
        return secrets.Connection(conn_id, conn_type="sqlite", host=path)
    conn_type = _MACHINES_OWN.get(conn_id)
    return secrets.Connection(conn_id, conn_type=conn_type) if conn_type else None


class Connection(LoggingMixin):
    def __init__(
        self,
        conn_id: str | None = None,
        conn_type: str | None = None,
        description: str | None = None,
        host: str | None = None,
        login: str | None = None,
        password: str | None = None,
        schema: str | None = None,
        port: int | None = None,
        extra: str | dict[str, Any] | None = None,
        uri: str | None = None,
    ) -> None:
        self.conn_id = conn_id
        self.conn_type = conn_type
        self.description = description
        self.host = host
        self.login = login
        self.password = password
        self.schema = schema
        self.port = port
        self.extra = json.dumps(extra) if isinstance(extra, dict) else extra
        if uri:
            if any((conn_type, host, login, password, schema, port, extra)):
                raise AirflowException(
                    f"Connection '{conn_id}' is given both a uri and its parts. Give one of them."
                )
            vars(self).update(connection_fields(connection_from_uri(conn_id or "", uri)))
        mask_secret(self.password)
        with contextlib.suppress(ValueError):
            mask_secret(json.loads(self.extra or "{}"), "extra")

    @classmethod
    def _from_record(cls, record: secrets.Connection) -> "Connection":
        return cls(**msgspec.structs.asdict(record))

    def _record(self) -> secrets.Connection:
        fields = secrets.Connection.__struct_fields__
        return secrets.Connection(**{name: getattr(self, name) for name in fields})

    @classmethod
    def get(cls, conn_id: str) -> "Connection":
        held: Connection | None = ask_backend("get_connection", str(conn_id))
        if held is not None:
            return held
        name = f"AIRFLOW_CONN_{str(conn_id).upper()}"
        if text := os.environ.get(name):
            try:
                return cls._from_record(parse_connection(conn_id, text))
            except InvalidError as error:
                raise AirflowException(f"{name} cannot be read. {error}") from None
        record = channel.ask(GetConnection(str(conn_id))) if channel.connected() else None
        record = record or _built_in(str(conn_id))
        if record is None:
            raise AirflowNotFoundException(
                f"Connection '{conn_id}' does not exist. Add it with `headwater connections add`, "
                f"or as {name} in the environment."
            )
        return cls._from_record(record)

    get_connection_from_secrets = get

    @classmethod
    async def async_get(cls, conn_id: str) -> "Connection":
        return await off_loop(cls.get, conn_id)

    @classmethod
    def from_uri(cls, uri: str, conn_id: str) -> "Connection":
        return cls(conn_id, uri=uri)

    @classmethod
    def from_json(cls, value: str, conn_id: str | None = None) -> "Connection":
        return cls._from_record(parse_connection(conn_id or "", value))

    def get_uri(self) -> str:
        return connection_uri(self._record())

    def to_dict(self, *, prune_empty: bool = False) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self._record()) | {"extra": self.extra_dejson}
        return {name: value for name, value in fields.items() if value or not prune_empty}

    def as_json(self) -> str:
        fields = self.to_dict(prune_empty=True)
        fields.pop("conn_id", None)
        return json.dumps(fields)

    @property
    def extra_dejson(self) -> dict[str, Any]:
        return self.get_extra_dejson()

    async def aextra_dejson(self) -> dict[str, Any]:
        return self.extra_dejson

    def get_extra_dejson(self, nested: bool = False) -> dict[str, Any]:
        """With `nested`, values that are JSON text themselves are decoded too."""
        try:
            extra: dict[str, Any] = json.loads(self.extra or "{}")
        except ValueError:
            self.log.error("The extra of connection '%s' is not JSON.", self.conn_id)
            return {}
        for key, value in extra.items() if nested else ():
            with contextlib.suppress(TypeError, ValueError):
                extra[key] = json.loads(value)
        mask_secret(extra, "extra")
        return extra

    def get_password(self) -> str | None:
        return self.password

    def set_password(self, value: str | None) -> None:
        mask_secret(value)
        self.password = value

    def get_extra(self) -> str | None:
        return self.extra

    def set_extra(self, value: str | None) -> None:
        self.extra = value

    def get_hook(self, *, hook_params: dict[str, Any] | None = None) -> Any:
        """A hook of the class that declares this connection's `conn_type`."""
        from headwater.sdk.hooks.base import hook_class_for

        hook_class = hook_class_for(self.conn_type)
        return hook_class(**{hook_class.conn_name_attr: self.conn_id}, **(hook_params or {}))

    def __repr__(self) -> str:
        return self.conn_id or ""


class ConnectionAccessor:
    """`conn` in templates."""

    def __getattr__(self, conn_id: str) -> Connection:
        if conn_id.startswith("__"):
            raise AttributeError(conn_id)
        return Connection.get(conn_id)

    def get(self, conn_id: str, default_conn: Any = None) -> Any:
        try:
            return Connection.get(conn_id)
        except AirflowNotFoundException:
            return default_conn

    def __repr__(self) -> str:
        return "<conn>"
