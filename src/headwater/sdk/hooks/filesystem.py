"""A folder, described by a Connection."""

import os
from typing import Any

from headwater.sdk.hooks.base import BaseHook


class FSHook(BaseHook):
    """The folder is the Connection's extra `path`. `fs_default` is `/` until it is defined."""

    conn_name_attr = "fs_conn_id"
    default_conn_name = "fs_default"
    conn_type = "fs"
    hook_name = "Folder"

    def __init__(self, fs_conn_id: str = default_conn_name, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fs_conn_id = fs_conn_id
        self.conn = self.get_connection(fs_conn_id)
        self.basepath: str = self.conn.extra_dejson.get("path", "")

    def get_conn(self) -> None:
        """A folder needs no connecting to."""

    def get_path(self) -> str:
        return self.basepath

    def test_connection(self) -> tuple[bool, str]:
        if not self.basepath:
            return False, f"Connection {self.fs_conn_id!r} has no `path` in its extra."
        exists = os.path.exists(self.basepath)
        return exists, f"{self.basepath} {'exists' if exists else 'does not exist'}."
