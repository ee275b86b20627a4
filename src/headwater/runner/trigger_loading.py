"""Finding the class of a stored trigger, in the code as it stands now."""

import os
import sys
from typing import Any

from headwater.model.assets import TriggerCall
from headwater.model.settings import RunnerSettings
from headwater.runner import project_imports
from headwater.runner.loader import load_file
from headwater.sdk.classes import find_class, import_string
from headwater.sdk.triggers.base import BaseTrigger

_Stamp = tuple[int, int] | None


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class TriggerClasses:
    """Not for use by two threads at once, since importing a DAG file touches global state."""

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._stamps: dict[str, _Stamp] = {}

    def find(self, call: TriggerCall) -> type[BaseTrigger]:
        cls = self._in_dag_file(call.file, call.classpath) if call.file else self._imported(call)
        if not (isinstance(cls, type) and issubclass(cls, BaseTrigger)):
            raise TypeError(
                f"'{call.classpath}' is not a trigger class. "
                "A trigger's serialize() must give the dotted path of its own class."
            )
        return cls

    def _changed(self, path: str) -> bool:
        stamp = _stamp(path)
        before, self._stamps[path] = self._stamps.get(path, stamp), stamp
        return stamp != before

    def _imported(self, call: TriggerCall) -> Any:
        found = import_string(call.classpath)
        module_name = getattr(found, "__module__", "")
        path = getattr(sys.modules.get(module_name), "__file__", None) or ""
        own = path.startswith((self._settings.project_folder, self._settings.dags_folder))
        if own and self._changed(path):
            del sys.modules[module_name]
            return import_string(f"{module_name}.{found.__qualname__}")
        return found

    def _in_dag_file(self, file: str, qualified: str) -> Any:
        module_name = project_imports.module_name(file)
        changed = self._changed(os.path.join(self._settings.dags_folder, file))
        if changed or module_name not in sys.modules:
            load = load_file(file, self._settings).load
            if fatal := [error for error in load.errors if error.dag_id is None]:
                sys.modules.pop(module_name, None)
                raise ImportError(f"{file}, which defines it, does not load: {fatal[0].message}")
        return find_class(f"{module_name}:{qualified}")
