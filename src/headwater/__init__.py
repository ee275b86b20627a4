"""Headwater: a data-aware scheduler, compatible with Airflow DAG files.

`from headwater import DAG, Asset, task` gives the objects that the `airflow` names give. They are
imported when first asked for, so the command starts without them. Editors read `__init__.pyi`.
"""

import importlib
import importlib.util

_OLD_SPELLINGS = {"Dataset": "Asset", "DatasetAlias": "AssetAlias"}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("headwater")
    if name == "__all__":
        # Without the one that needs an extra, so that a star import works on every install.
        return [each for each in __dir__() if each != "ObjectStoragePath"]
    # `from headwater import store` asks here first, and must not pull in user code's side.
    if name.startswith("_") or importlib.util.find_spec(f"headwater.{name}"):
        raise AttributeError(name)
    homes = importlib.import_module("headwater.sdk.homes")
    if name not in homes.HOMES and name not in _OLD_SPELLINGS:
        raise AttributeError(f"module 'headwater' has no attribute {name!r}")
    globals()[name] = value = homes.find(_OLD_SPELLINGS.get(name, name))
    return value


def __dir__() -> list[str]:
    return sorted(importlib.import_module("headwater.sdk.homes").HOMES)
