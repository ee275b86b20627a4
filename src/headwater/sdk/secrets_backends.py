"""The secrets back end that `[secrets] backend` names. It is asked before anything else."""

import functools
import json
from typing import TYPE_CHECKING, Any

from headwater.sdk.classes import import_string
from headwater.sdk.exceptions import AirflowConfigException
from headwater.sdk.logs import task_logger
from headwater.sdk.project_settings import airflow_setting

if TYPE_CHECKING:
    from headwater.sdk.connections import Connection

_OPTIONS = (("workers", "secrets_backend"), ("secrets", "backend"))


class BaseSecretsBackend:
    """A subclass defines what it holds. None means "not here"."""

    @staticmethod
    def build_path(path_prefix: str, secret_id: str, sep: str = "/") -> str:
        return sep.join((path_prefix, secret_id))

    def get_conn_value(self, conn_id: str) -> str | None:
        """A Connection as a URI or as JSON."""
        return None

    def get_variable(self, key: str) -> str | None:
        return None

    def deserialize_connection(self, conn_id: str, value: str) -> "Connection":
        from headwater.sdk.connections import Connection  # It asks this module.

        return Connection.from_json(value.strip(), conn_id)

    def get_connection(self, conn_id: str) -> "Connection | None":
        value = self.get_conn_value(conn_id=conn_id)
        return self.deserialize_connection(conn_id, value) if value else None


@functools.cache
def _built(option: str, path: str, arguments: str) -> Any:
    try:
        return import_string(path)(**json.loads(arguments or "{}"))
    except Exception as error:
        raise AirflowConfigException(
            f"The secrets back end {path}, named by {option}, cannot be made: {error}"
        ) from error


def ask_backend(method: str, key: str) -> Any:
    """None if there is no back end, or it lacks the key. As on Airflow, also if it fails."""
    for section, name in _OPTIONS:
        if path := airflow_setting(section, name):
            arguments = airflow_setting(section, f"{name}_kwargs")
            backend = _built(f"[{section}] {name}", path, arguments)
            try:
                return getattr(backend, method)(key)
            except Exception as error:
                message = "%s failed to look up '%s' (%r). Trying the environment and the store."
                task_logger().warning(message, type(backend).__name__, key, error)
                return None
    return None
