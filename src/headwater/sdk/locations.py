"""The constants of `airflow.settings`. They are computed when read, once the project is known."""

import json
import os
from collections.abc import Callable

from headwater.sdk import timezone
from headwater.sdk.configuration import conf, get_airflow_home

_CONSTANTS: dict[str, Callable[[], object]] = {
    "AIRFLOW_CONFIG": lambda: os.path.join(get_airflow_home(), "airflow.cfg"),
    "AIRFLOW_HOME": get_airflow_home,
    "DAGS_FOLDER": lambda: conf.get("core", "dags_folder"),
    "PLUGINS_FOLDER": lambda: conf.get("core", "plugins_folder"),
    "TIMEZONE": timezone.default_timezone,
}

__all__ = [*_CONSTANTS, "json"]


def __getattr__(name: str) -> object:
    if name not in _CONSTANTS:
        raise AttributeError(name)
    return _CONSTANTS[name]()
