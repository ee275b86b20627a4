"""Where logs lie, under the home. Ids are quoted, so that none can lead out of the folder."""

import functools
import hashlib
from urllib.parse import quote

from headwater.model.runs import Run, TaskInstance

KEPT_START_BYTES = 2 * 1024 * 1024
KEPT_END_BYTES = 6 * 1024 * 1024
"""Of a longer log the store keeps this much of the start and of the end."""

_MAX_NAME_BYTES = 200


def log_name(path: str) -> str:
    """What the store calls the log at `path`. It is the same under every home."""
    return path.rpartition("/logs/")[2]


def log_path(home: str, name: str) -> str:
    return f"{home}/logs/{name}"


@functools.lru_cache(maxsize=1024)
def _folder(label: str, name: str) -> str:
    quoted = quote(name, safe=":+")
    if len(quoted) > _MAX_NAME_BYTES:
        quoted = f"{quoted[:_MAX_NAME_BYTES]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return f"{label}={quoted}"


def dag_folder(home: str, dag_id: str) -> str:
    return f"{home}/logs/{_folder('dag_id', dag_id)}"


def run_folder_name(run_id: str) -> str:
    return _folder("run_id", run_id)


def run_folder(home: str, run: Run) -> str:
    return f"{dag_folder(home, run.dag_id)}/{run_folder_name(run.run_id)}"


def task_log(home: str, run: Run, instance: TaskInstance, try_number: int | None = None) -> str:
    parts = [run_folder(home, run), _folder("task_id", instance.task_id)]
    if instance.iteration:
        parts.append(f"iteration={instance.iteration}")
    if instance.map_index >= 0:
        parts.append(f"map_index={instance.map_index}")
    return "/".join([*parts, f"attempt={try_number or instance.try_number}.log"])


def callback_log(home: str, run: Run) -> str:
    return f"{run_folder(home, run)}/callbacks.log"


def alert_log(home: str, uri: str) -> str:
    return f"{home}/logs/alerts/{_folder('asset', uri)}.log"


def watcher_log(home: str, uri: str) -> str:
    return f"{home}/logs/watchers/{_folder('asset', uri)}.log"
