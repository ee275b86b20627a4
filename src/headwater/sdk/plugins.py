"""Airflow's plugins. Their macros work; their timetables and mappers need no registering."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

from headwater.sdk.configuration import get_airflow_home

_plugins: list[type["AirflowPlugin"]] = []


class AirflowPlugin:
    name: ClassVar[str | None] = None
    macros: ClassVar[Sequence[Callable[..., Any]]] = ()
    timetables: ClassVar[Sequence[type]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _plugins.append(cls)

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        """Called before the plugin's macros are first used."""


@functools.cache
def plugin_macros(name: str) -> SimpleNamespace | None:
    """What a template finds under `macros.<name>`. Plugins are imported only for this."""
    failures = [] if _named(name) else _import_plugins(Path(get_airflow_home(), "plugins"))
    plugin = _named(name)
    if plugin is None and failures:
        raise ImportError(f"No plugin is named {name!r}. These did not load: {'; '.join(failures)}")
    if plugin is None:
        return None
    plugin.on_load()
    return SimpleNamespace(**{macro.__name__: macro for macro in plugin.macros})


def _named(name: str) -> type[AirflowPlugin] | None:
    return next((plugin for plugin in _plugins if plugin.name == name), None)


def _import_plugins(folder: Path) -> list[str]:
    imported = {getattr(sys.modules.get(each.__module__), "__file__", None) for each in _plugins}
    failures = []
    for path in sorted(folder.rglob("*.py")):
        if str(path) in imported or b"AirflowPlugin" not in path.read_bytes():
            continue
        try:
            _import(path, folder)
        except Exception as error:
            failures.append(f"{path.relative_to(folder)} ({type(error).__name__}: {error})")
    return failures


def _import(path: Path, folder: Path) -> None:
    parts = path.relative_to(folder).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    if path.parent != folder:
        importlib.import_module(name)
    elif (spec := importlib.util.spec_from_file_location(f"plugin_{name}", path)) and spec.loader:
        # By path, since a DAG file or an installed package may have the same name.
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
