"""Variables and Connections that are kept in JSON, YAML or env files."""

from pathlib import Path
from typing import Any

from headwater.rules.exchange import connection_from_entry, variable_from_entry
from headwater.rules.tables import format_of, parse_table
from headwater.sdk.connections import Connection
from headwater.sdk.secrets_backends import BaseSecretsBackend


def entries_in(path: str | None) -> dict[str, Any]:
    if not path:
        return {}
    return parse_table(Path(path).read_text("utf-8-sig"), format_of(str(path)), str(path))


class LocalFilesystemBackend(BaseSecretsBackend):
    """Each look-up reads its file again, so an edit needs no restart."""

    def __init__(
        self, variables_file_path: str | None = None, connections_file_path: str | None = None
    ) -> None:
        self.variables_file = variables_file_path
        self.connections_file = connections_file_path

    def get_variable(self, key: str) -> str | None:
        entry = entries_in(self.variables_file).get(key)
        return None if entry is None else variable_from_entry(key, entry).value

    def get_connection(self, conn_id: str) -> Connection | None:
        entry = entries_in(self.connections_file).get(conn_id)
        if entry is None:
            return None
        return Connection._from_record(connection_from_entry(conn_id, entry))
