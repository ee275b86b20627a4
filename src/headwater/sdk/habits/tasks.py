"""Finding a task's templates and its function."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2

from headwater.model.habits import Habit
from headwater.sdk import templating
from headwater.sdk.habits.functions import function_habits
from headwater.sdk.habits.templates import shell_habits, template_habits

_DEEPEST = 6


def habits_of(task: Any, file: str, listens: bool) -> tuple[Habit, ...]:
    """Only a DAG that `listens` to assets has events, or runs without a date."""
    found: list[Habit] = []
    if listens or task.inlets:
        for text in _texts(task, _argument(task, "bash_command")):
            found += shell_habits(text)
    if listens:
        own_names = set(task.dag.user_defined_macros or ())
        for name in task.template_fields:
            for text in _texts(task, _argument(task, name)):
                found += template_habits(text, own_names)
        if callable(function := _argument(task, "python_callable")):
            found += function_habits(function, file, *_arguments_given(task))
    return tuple(dict.fromkeys(found))


def _argument(task: Any, name: str) -> Any:
    if task.expansion is not None:
        return task.partial_kwargs.get(name)
    return vars(task).get(name)


def _arguments_given(task: Any) -> tuple[int, set[str] | None]:
    """How many by position, and which by name; None if that is only known when it runs."""
    by_position, by_name = _argument(task, "op_args") or (), _argument(task, "op_kwargs") or {}
    if task.expansion or not isinstance(by_position, list | tuple) or not isinstance(by_name, dict):
        return 0, None
    return len(by_position), set(by_name)


def _texts(task: Any, value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        if "{" in value:
            yield value
        elif value.endswith(tuple(task.template_ext)):
            yield from _file_text(task, value)
    elif depth < _DEEPEST and isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(task, item, depth + 1)


def _file_text(task: Any, name: str) -> Iterator[str]:
    """A file that cannot be read is the task's to report, when it runs."""
    environment = templating.environment(task.dag)
    with contextlib.suppress(jinja2.TemplateError, OSError, UnicodeError):
        if environment.loader is not None:
            yield environment.loader.get_source(environment, name)[0]
