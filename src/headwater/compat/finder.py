"""The import hook that answers for `airflow` and everything under it."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType

from headwater.compat import refusals, table, wheels
from headwater.compat.modules import AirflowModule

# Airflow's example DAGs import each other under this name. They are DAG files, not Airflow.
_EXAMPLES = "airflow.example_dags"


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "airflow" or name.startswith(_EXAMPLES + "."):
            return None
        if name == _EXAMPLES and (folders := _example_folders()):
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = folders
            return spec
        if found := wheels.find_spec(name, path):
            return found
        if table.has_module(name):
            # An empty search path keeps Python's own finders away from an installed Airflow.
            return ModuleSpec(name, self, origin="headwater", is_package=True)  # type: ignore[arg-type]
        if sys._getframe(2).f_globals.get("__name__") == "importlib.util":
            # `find_spec` is how code asks whether a module exists, and it expects None.
            return None
        raise refusals.no_module(name, _wanted(name))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return AirflowModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Nothing to run: each name is looked up when it is first asked for."""


def _wanted(name: str) -> str:
    """Python imports `a.b.c` a package at a time; advice needs the name that the author wrote."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_filename.startswith("<frozen importlib"):
        name, frame = frame.f_locals.get("name", name), frame.f_back
    return name


def _example_folders() -> list[str]:
    candidates = (os.path.join(entry, *_EXAMPLES.split(".")) for entry in sys.path)
    return [folder for folder in candidates if os.path.isdir(folder)]


_FINDER = _Finder()


def install() -> None:
    """Make `import airflow` give Headwater's names in this process. Safe to call again."""
    if _FINDER in sys.meta_path:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "airflow"]:
        del sys.modules[name]
    sys.meta_path.insert(0, _FINDER)
