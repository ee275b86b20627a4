"""Reads the tables of Airflow's modules.

A table maps a module's name to words separated by spaces:

- `Name` is the SDK's object of that name (see `sdk.homes`);
- `Old=Name` is that object under another name;
- `*module` is every public name of that module of the SDK, and `*:module` of any module;
- `@airflow.module` is all that the table lists for that other module.
"""

import functools
import importlib
from types import ModuleType

from headwater.compat import absent, airflow2, airflow3, for_providers
from headwater.sdk import homes

_TABLES = (airflow2.MODULES, airflow3.MODULES, for_providers.MODULES)
MODULES: dict[str, str] = {
    module: " ".join(each.get(module, "") for each in _TABLES)
    for listing in _TABLES
    for module in listing
}
_LISTED = frozenset(
    module.rsplit(".", depth)[0]
    for module in (*MODULES, *absent.PACKAGES)
    for depth in range(module.count(".") + 1)
)
_BORROWED_FUNCTIONS = frozenset({"chain", "conf", "get_current_context", "provide_session"})


def lists_module(module: str) -> bool:
    return module in _LISTED


def has_module(module: str) -> bool:
    return module in _LISTED or absent.package_gap(module) is not None


def all_modules() -> frozenset[str]:
    return _LISTED


def _words(module: str) -> list[str]:
    words: list[str] = []
    for word in MODULES.get(module, "").split():
        words += _words(word[1:]) if word.startswith("@") else [word]
    return words


@functools.cache
def declared(module: str) -> dict[str, str]:
    """From each name that the module lists to the SDK's name for it."""
    pairs = (word.partition("=") for word in _words(module) if not word.startswith("*"))
    return {name: target or name for name, _, target in pairs}


def mirrored(module: str) -> list[ModuleType]:
    return [
        importlib.import_module(word[2:] if word[1] == ":" else f"headwater.sdk.{word[1:]}")
        for word in _words(module)
        if word.startswith("*")
    ]


def exports(module: str) -> list[str]:
    """What `from module import *` gives."""
    found = set(declared(module))
    for source in mirrored(module):
        found.update(getattr(source, "__all__", None) or vars(source))
    return sorted(name for name in found if not name.startswith("_"))


def is_borrowed(name: str) -> bool:
    """Airflow's modules import each other's classes, and DAG files take them from any of them."""
    return name in homes.HOMES and (name[0].isupper() or name in _BORROWED_FUNCTIONS)
