"""The base of every hook."""

from typing import Any

from headwater.sdk import providers
from headwater.sdk.awaitables import off_loop
from headwater.sdk.classes import import_string
from headwater.sdk.connections import Connection
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.logs import LoggingMixin

_BY_CONN_TYPE: dict[str | None, type] = {}


class BaseHook(LoggingMixin):
    def __init__(self, logger_name: str | None = None) -> None:
        super().__init__()
        self._logger_name = logger_name

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        conn_type = vars(cls).get("conn_type")
        if isinstance(conn_type, str) and hasattr(cls, "conn_name_attr"):
            _BY_CONN_TYPE.setdefault(conn_type, cls)

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        return Connection.get(conn_id)

    @classmethod
    async def aget_connection(cls, conn_id: str) -> Connection:
        return await off_loop(cls.get_connection, conn_id)

    @classmethod
    def get_hook(cls, conn_id: str, hook_params: dict[str, Any] | None = None) -> Any:
        return cls.get_connection(conn_id).get_hook(hook_params=hook_params)

    def get_conn(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define get_conn().")

    @classmethod
    def get_connection_form_widgets(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {}


def hook_class_for(conn_type: str | None) -> Any:
    """A provider's comes first: a subclass that repeats its `conn_type` does not replace it."""
    declared = providers.class_paths("connection-types", "connection-type", "hook-class-name")
    if conn_type in declared:
        return import_string(declared[conn_type])
    if conn_type not in _BY_CONN_TYPE:
        raise AirflowException(
            f"No hook is known for the connection type '{conn_type}'. Install its provider with "
            "`headwater providers install`, or import a hook class that sets conn_type to it and "
            "has a conn_name_attr."
        )
    return _BY_CONN_TYPE[conn_type]
