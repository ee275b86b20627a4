"""Small things that only providers take from Airflow's core."""

import contextlib
import importlib
import os
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from headwater.sdk.classes import import_string
from headwater.sdk.exceptions import AirflowException
from headwater.sdk.resolving import ArgNotSet

DEFAULT_QUEUE = "default"


class SetDuringExecution(ArgNotSet):
    """The value of a template field that the operator fills in when it runs."""

    def __repr__(self) -> str:
        return "(set when the task runs)"

    def __reduce__(self) -> str:
        return "SET_DURING_EXECUTION"


SET_DURING_EXECUTION = SetDuringExecution()


def is_arg_set(value: object) -> bool:
    return not isinstance(value, ArgNotSet)


def validate_key(k: str, max_length: int = 250) -> None:
    if not isinstance(k, str):
        raise TypeError(f"A name must be a string, not {type(k).__name__}.")
    if len(k) > max_length or not re.fullmatch(r"[\w.-]+", k):
        raise AirflowException(
            f"{k!r} cannot be a name. Use up to {max_length} letters, digits, '-', '.' and '_'."
        )


def convert_camel_to_snake(camel_str: str) -> str:
    return re.sub(r"(?<=.)([A-Z]+)", r"_\1", camel_str).lower()


def iter_namespace(ns: ModuleType) -> Iterator[pkgutil.ModuleInfo]:
    return pkgutil.iter_modules(ns.__path__, f"{ns.__name__}.")


@contextlib.contextmanager
def patch_environ(new_env_variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in new_env_variables}
    os.environ.update(new_env_variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def pod_mutation_hook(pod: object) -> None:
    """Passes a pod to the function of this name in the project's `airflow_local_settings`."""
    try:
        local_settings = importlib.import_module("airflow_local_settings")
    except ModuleNotFoundError as error:
        if error.name != "airflow_local_settings":
            raise
        return
    if mutate := getattr(local_settings, "pod_mutation_hook", None):
        mutate(pod)


def add_deprecated_classes(moved: Mapping[str, Mapping[str, str]], package: str) -> None:
    """Keeps a provider's old modules importable: for each, where its names now are."""
    for name, paths in moved.items():
        module = ModuleType(f"{package}.{name}")
        vars(module)["__getattr__"] = _finder_of(module.__name__, paths)
        sys.modules.setdefault(module.__name__, module)


def _finder_of(module: str, paths: Mapping[str, str]) -> object:
    def find(name: str) -> Any:
        if name not in paths:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return import_string(paths[name])

    return find


_SCRIPT = """\
from __future__ import annotations

import sys
import {pickling_library}

{python_callable_source}

def _call_task(function, has_arguments):
    call = {{"args": (), "kwargs": {{}}}}
    if has_arguments:
        with open(sys.argv[1], "rb") as source:
            call = {pickling_library}.load(source)
    result = function(*call["args"], **call["kwargs"])
    with open(sys.argv[2], "wb") as sink:
        if result is not None:
            {pickling_library}.dump(result, sink)

_call_task({python_callable}, {has_arguments})
"""


def write_python_script(
    jinja_context: Mapping[str, Any], filename: str, render_template_as_native_obj: bool = False
) -> None:
    """What `@task.docker` and `@task.kubernetes` run as `script ARGUMENTS_FILE RESULT_FILE`.

    A script is text, however the DAG renders its templates.
    """
    has_arguments = bool(jinja_context["op_args"] or jinja_context["op_kwargs"])
    text = _SCRIPT.format_map({**jinja_context, "has_arguments": has_arguments})
    Path(filename).write_text(text, encoding="utf-8")


class NoOpCollector:
    """Hooks tell it what they read and write. Only inlets and outlets are lineage here."""

    has_collected = False
    collected_assets = None
    _extra = None
    """Without it and the above, common.compat takes this for Airflow 2's, and patches it."""

    def _discard(self, *args: object, **kwargs: object) -> None:
        return None

    add_input_asset = add_output_asset = add_extra = create_asset = _discard


def get_hook_lineage_collector() -> NoOpCollector:
    return NoOpCollector()
