"""How `default_args`, the open DAG and the open group reach every operator's `__init__`."""

import abc
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from headwater.sdk.findings import author_trail
from headwater.sdk.ids import unknown_arguments
from headwater.sdk.params import ParamsDict
from headwater.sdk.scopes import DagContext, TaskGroupContext

F = TypeVar("F", bound=Callable[..., Any])

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def surroundings(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The `dag`, `task_group`, `default_args` and `params` of a task made now with `kwargs`."""
    dag = kwargs.get("dag") or DagContext.get_current()
    if dag is not None and not hasattr(dag, "task_dict"):
        raise TypeError(
            f"Task {kwargs.get('task_id')!r} got dag={dag!r}, which is not a DAG. "
            "Inside a @dag function or `with DAG(...)`, leave dag= out."
        )
    group = kwargs.get("task_group") or TaskGroupContext.get_current(dag)
    dag = dag or (group.dag if group else None)
    own_defaults = kwargs.get("default_args") or {}
    if not isinstance(own_defaults, Mapping):
        raise TypeError(f"default_args must be a dict, not {own_defaults!r}.")
    defaults = {**(dag.default_args if dag else {}), **(group.default_args if group else {})}
    defaults.update(own_defaults)
    params = ParamsDict(dag.params if dag else None)
    for layer in (defaults.pop("params", None), kwargs.get("params")):
        if layer:
            params.update(ParamsDict(layer))
    return {"dag": dag, "task_group": group, "default_args": defaults, "params": params}


@functools.cache
def init_parameters(operator_class: type) -> Mapping[str, inspect.Parameter]:
    """The named parameters of a class's `__init__` and of all that it may pass the rest to."""
    found: dict[str, inspect.Parameter] = {}
    for base in reversed(operator_class.__mro__[:-1]):
        if "__init__" in vars(base):
            found |= _named_parameters(vars(base)["__init__"])
    return found


def reject_unknown(operator_class: type, task_id: object, unknown: Collection[str]) -> None:
    if unknown:
        subject = f"{operator_class.__name__} (task {task_id!r})"
        raise unknown_arguments(subject, unknown, init_parameters(operator_class))


def _named_parameters(init: Callable[..., None]) -> dict[str, inspect.Parameter]:
    parameters = list(inspect.signature(init).parameters.values())[1:]
    return {each.name: each for each in parameters if each.kind not in _VARIADIC}


def _with_defaults(init: Callable[..., None]) -> Callable[..., None]:
    named = _named_parameters(init)
    required = [name for name, each in named.items() if each.default is each.empty]
    takes_any = any(
        each.kind is each.VAR_KEYWORD for each in inspect.signature(init).parameters.values()
    )

    @functools.wraps(init)
    def build(self: Any, *args: Any, **kwargs: Any) -> None:
        name = type(self).__name__
        if args:
            raise TypeError(f"{name} takes only keyword arguments, as in {name}(task_id=...).")
        outermost = "_trail" not in vars(self)
        if outermost:
            vars(self).update(_trail=author_trail(), _unmapped=kwargs.pop("_unmapped", False))
        around = surroundings(kwargs)
        for key, value in around.items():
            if (takes_any or key in named) and (value or key == "default_args"):
                kwargs[key] = value
        defaults = around["default_args"]
        kwargs = {key: value for key, value in defaults.items() if key in named} | kwargs
        if missing := [key for key in required if key not in kwargs]:
            raise TypeError(
                f"{name} (task {kwargs.get('task_id')!r}) needs {', '.join(map(repr, missing))}. "
                "Pass each as a keyword argument or in default_args."
            )
        init(self, **kwargs)
        if outermost:
            self._finish_building()

    build.takes_defaults = True  # type: ignore[attr-defined]
    return build


class BaseOperatorMeta(abc.ABCMeta):
    """Gives each `__init__` in an operator's ancestry the defaults that its signature names."""

    def __init__(cls, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        init = cls.__init__  # type: ignore[misc]
        if "__init__" in vars(cls) or not hasattr(init, "takes_defaults"):
            cls.__init__ = _with_defaults(init)  # type: ignore[misc]


def apply_defaults(init: F) -> F:
    """Airflow 1's way to ask for `default_args`, which every operator now gets unasked."""
    return init
