"""`@task_group`: a function whose tasks form a group, called once, mapped or looped."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from headwater.sdk import findings
from headwater.sdk.decorators.signatures import check_names
from headwater.sdk.expansion import Expansion, MappedArgument, Product, Rows
from headwater.sdk.groups import LoopTaskGroup, MappedTaskGroup, TaskGroup
from headwater.sdk.loops import close_loop
from headwater.sdk.mapping import reject_repeats
from headwater.sdk.resolving import NOTSET


class TaskGroupFactory:
    """Calling it gives what the function returns, or the group if that is None."""

    def __init__(
        self,
        function: Callable[..., Any],
        tg_kwargs: Mapping[str, Any],
        partial_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.tg_kwargs: dict[str, Any] = {
            "group_id": function.__name__,
            "add_suffix_on_collision": True,
            **tg_kwargs,
        }
        self.partial_kwargs = dict(partial_kwargs or {})
        self._subject = f"Task group {self.tg_kwargs['group_id']!r}"
        check_names(self._subject, TaskGroup, tg_kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._fill(TaskGroup(**self.tg_kwargs), *args, **kwargs)

    def _fill(self, group: TaskGroup, /, *args: Any, **kwargs: Any) -> Any:
        group.tooltip = group.tooltip or inspect.getdoc(self.function) or ""
        with group:
            returned = self.function(*args, **self.partial_kwargs, **kwargs)
        return group if returned is None else returned

    def override(self, **kwargs: Any) -> "TaskGroupFactory":
        return TaskGroupFactory(self.function, self.tg_kwargs | kwargs, self.partial_kwargs)

    def _check_arguments(self, kwargs: Mapping[str, Any]) -> None:
        check_names(self._subject, self.function, kwargs)
        reject_repeats(self._subject, self.partial_kwargs, kwargs)

    def partial(self, /, **kwargs: Any) -> "TaskGroupFactory":
        self._check_arguments(kwargs)
        return TaskGroupFactory(self.function, self.tg_kwargs, self.partial_kwargs | kwargs)

    def expand(self, /, **kwargs: Any) -> Any:
        self._check_arguments(kwargs)
        return self._mapped(Product(self._subject, kwargs), dict.fromkeys(kwargs, NOTSET))

    def expand_kwargs(self, kwargs: Any) -> Any:
        parameters = inspect.signature(self.function).parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            raise TypeError(
                f"{self._subject} cannot use expand_kwargs(), as its function takes * or **. "
                "Name each parameter."
            )
        defaults = {
            each.name: NOTSET if each.default is each.empty else each.default
            for each in parameters
            if each.name not in self.partial_kwargs
        }
        return self._mapped(Rows(self._subject, kwargs), defaults)

    def _mapped(self, expansion: Expansion, defaults: Mapping[str, Any]) -> Any:
        group = MappedTaskGroup(expansion=expansion, **self.tg_kwargs)
        arguments = {name: MappedArgument(expansion, name, defaults[name]) for name in defaults}
        return self._fill(group, **arguments)

    def loop(self, *, max_iterations: int, until: Callable[..., Any] | None = None) -> TaskGroup:
        """Run the group until `until` holds after it, or just `max_iterations` times."""
        group = LoopTaskGroup(max_iterations=max_iterations, **self.tg_kwargs)
        self._fill(group)
        close_loop(group, until)
        return group


def task_group(python_callable: Any = None, **tg_kwargs: Any) -> Any:
    """Takes the arguments of `TaskGroup`. The group's id is by default the function's name."""
    if callable(python_callable):
        return TaskGroupFactory(python_callable, tg_kwargs)
    if python_callable is not None:
        # Airflow drops a positional id, so the ids in a team's history are the function's name.
        findings.report(
            "ignored-argument",
            f"@task_group({python_callable!r}) does not name the group: its function does.",
            f"Write @task_group(group_id={python_callable!r}).",
        )
    return functools.partial(TaskGroupFactory, tg_kwargs=tg_kwargs)
