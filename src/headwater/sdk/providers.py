"""What the installed providers declare through their entry points. Read when first needed."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from headwater.rules.provider_names import ENTRY_POINT_GROUP, STANDARD, canonical
from headwater.sdk.logs import task_logger


class Provider(NamedTuple):
    version: str
    data: Mapping[str, Any]
    """In the form of Airflow's `provider.yaml`."""


def folders() -> list[str]:
    """Where `airflow.providers.*` is found. No other part of an `airflow` folder is ever read."""
    candidates = (os.path.join(entry, "airflow", "providers") for entry in sys.path)
    return [folder for folder in dict.fromkeys(candidates) if os.path.isdir(folder)]


@functools.cache
def installed() -> dict[str, Provider]:
    """By package name. One that is broken must not take the others with it."""
    from importlib import metadata

    found = {}
    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
        if entry.dist is None or (package := canonical(entry.dist.name)) == STANDARD:
            continue
        try:
            found[package] = Provider(entry.dist.version, entry.load()())
        except Exception as error:
            task_logger().warning("%s does not load: %r. Run `headwater doctor`.", package, error)
    return found


def declared(section: str) -> Iterator[tuple[str, Any]]:
    """Each entry of one section, such as `task-decorators`, with its package's name."""
    for package, provider in installed().items():
        for entry in provider.data.get(section) or ():
            yield package, entry


def class_paths(section: str, key: str, path: str) -> dict[str, str]:
    return {entry[key]: entry[path] for _, entry in declared(section)}


def default_setting(section: str, key: str) -> str | None:
    for provider in installed().values():
        option = provider.data.get("config", {}).get(section, {}).get("options", {}).get(key, {})
        if option.get("default") is not None:
            return str(option["default"])
    return None
