"""One call of a function in another Python: what is sent to it, and what comes back."""

import ast
import inspect
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from headwater.sdk import channel
from headwater.sdk.context import OWN_KEYS
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.hooks.subprocess import SubprocessHook
from headwater.sdk.lazy import unwrap
from headwater.sdk.operators import isolated_child

_RUN_FIELDS = (
    *("dag_id", "run_id", "run_type", "state", "conf", "logical_date", "run_after"),
    *("data_interval_start", "data_interval_end", "start_date", "partition_key"),
)
_EVENT_FIELDS = (
    *("extra", "timestamp", "partition_key", "data_date", "version", "warnings"),
    *("source_dag_id", "source_task_id", "source_run_id", "source_map_index"),
)
_COPIED_FIELDS = {
    "dag_run": _RUN_FIELDS,
    "dag": ("dag_id", "description", "tags", "fileloc"),
    "task": ("task_id", "dag_id", "owner", "retries"),
}
_LIVE_OBJECT = object()


class Call(NamedTuple):
    function: Callable[..., Any]
    args: list[Any]
    kwargs: dict[str, Any]
    string_args: list[str]
    serializer: str


class Answer(NamedTuple):
    exit_code: int
    result: Any = None
    error: str | None = None


def call_in(python: str, call: Call, env: Mapping[str, str], hook: SubprocessHook) -> Answer:
    with tempfile.TemporaryDirectory(prefix="headwater-call-") as name:
        # A script's folder leads sys.path, and ours has an `email` and a `datetime` in it.
        script = shutil.copy(isolated_child.__file__, name)
        request, reply = Path(name, "call.json"), Path(name, "answer.json")
        request.write_text(json.dumps(_request(call)), encoding="utf-8")
        command = [python, "-u", script, str(request), str(reply)]
        exit_code = hook.run_command(command, env=env, cwd=os.getcwd()).exit_code
        answer = json.loads(reply.read_bytes()) if reply.exists() else {}
    try:
        result = isolated_child.unpack(answer.get("result"), call.serializer)
    except Exception as error:
        raise AirflowException(
            f"What {call.function.__name__} returned cannot be read outside its environment "
            f"({type(error).__name__}: {error}). Return plain data, such as dicts and lists."
        ) from error
    return Answer(exit_code, result, answer.get("error"))


def _source_of(function: Callable[..., Any]) -> str:
    """The function without its decorators, on the lines that it has in its file."""
    if hasattr(function, "__wrapped__"):
        raise AirflowException(
            f"{function.__name__} has a decorator of its own, which cannot follow it into another "
            "Python. Apply the decorator to a function defined inside it."
        )
    lines, first_line = inspect.getsourcelines(function)
    # Taking the indentation off instead would change strings that span lines.
    opening = ["if True:\n"] if lines[0][0].isspace() else []
    tree = ast.parse("".join(opening + lines))
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef)
    definition = next(node for node in ast.walk(tree) if isinstance(node, kinds))
    decorator_lines = definition.lineno - 1 - len(opening)
    padding = "\n" * (first_line - 1 + decorator_lines - len(opening))
    return "".join([padding, *opening, *lines[decorator_lines:]])


def portable_context(context: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that can cross as data. `ti`, `var` and their kin need the task's own process."""
    entries = {name: _portable(name, unwrap(value)) for name, value in context.items()}
    return {name: value for name, value in entries.items() if value is not _LIVE_OBJECT}


def _portable(name: str, value: Any) -> Any:
    if name in _COPIED_FIELDS:
        return _copied(value, _COPIED_FIELDS[name])
    if name in ("params", "templates_dict") and value is not None:
        return dict(value)
    if name in ("inlets", "outlets"):
        return [_copied(asset, ("uri", "name", "group", "extra")) for asset in value]
    if name in ("triggering_asset_events", "triggering_dataset_events"):
        return {
            getattr(asset, "uri", None) or getattr(asset, "name", asset): [
                _copied(event, _EVENT_FIELDS) for event in events
            ]
            for asset, events in value.items()
        }
    is_plain = value is None or isinstance(value, str | int | float | date)
    return value if is_plain or name in OWN_KEYS else _LIVE_OBJECT


def _copied(source: object, fields: tuple[str, ...]) -> SimpleNamespace:
    values = {name: getattr(source, name, None) for name in fields}
    return SimpleNamespace(
        **{name: str.__str__(v) if isinstance(v, str) else v for name, v in values.items()}
    )


def _request(call: Call) -> dict[str, Any]:
    connection = channel.connected()
    return {
        "name": call.function.__code__.co_name,
        "file": call.function.__code__.co_filename,
        "source": _source_of(call.function),
        "args": ["list", [_packed(call, f"number {n}", v) for n, v in enumerate(call.args, 1)]],
        "kwargs": ["dict", [[k, _packed(call, repr(k), v)] for k, v in call.kwargs.items()]],
        "string_args": call.string_args,
        "serializer": call.serializer,
        "import_paths": connection.settings.import_paths if connection else (),
    }


def _packed(call: Call, label: str, value: Any) -> Any:
    try:
        return isolated_child.pack(value, call.serializer)
    except Exception as error:
        raise AirflowException(
            f"Argument {label} of {call.function.__name__} cannot be sent to another Python with "
            f"{call.serializer} ({type(error).__name__}: {error}). Pass plain data, or choose an "
            "installed serializer that can carry it."
        ) from error
