"""The sensor that waits for a file."""

import functools
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.hooks.filesystem import FSHook
from headwater.sdk.sensors.base import BaseSensorOperator, report_trigger_kwargs, wants_deferral
from headwater.sdk.triggers.file import FileTrigger, matching_files


class FileSensor(BaseSensorOperator):
    """Waits until a path or glob pattern matches a file, or a folder with a file in it."""

    template_fields: Sequence[str] = ("filepath", "fs_conn_id")

    def __init__(
        self,
        *,
        filepath: str,
        fs_conn_id: str = FSHook.default_conn_name,
        recursive: bool = False,
        deferrable: bool | None = None,
        start_from_trigger: bool = False,
        trigger_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        report_trigger_kwargs(self.task_id, trigger_kwargs)
        self.filepath = filepath
        self.fs_conn_id = fs_conn_id
        self.recursive = recursive
        self.deferrable = wants_deferral(deferrable) or start_from_trigger

    @functools.cached_property
    def path(self) -> str:
        return os.path.join(FSHook(self.fs_conn_id).get_path(), self.filepath)

    def poke(self, context: Context) -> bool:
        found = next(matching_files(self.path, self.recursive), None)
        self.log.info("%s", f"Found {found}" if found else f"No file matches {self.path} yet")
        return found is not None

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        if self._tolerating(lambda: self.poke(context)):
            return None
        return self.defer(
            trigger=FileTrigger(os.path.abspath(self.path), self.recursive, self.poke_interval),
            method_name="execute_complete",
            timeout=timedelta(seconds=self.timeout),
        )

    def execute_complete(self, context: Context, event: bool | None = None) -> None:
        if not event:
            raise AirflowException(f"Sensor {self.task_id!r} found no file at {self.filepath}.")
        self.log.info("A file matches %s", self.filepath)
