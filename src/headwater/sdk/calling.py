"""Calling an author's function: the context by parameter name, and the metadata that it yields."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, MutableMapping
from datetime import datetime
from types import FunctionType, SimpleNamespace
from typing import Any, Self

from headwater.sdk.context import (
    OWN_KEYS,
    Context,
    NoLogicalDateError,
    explain_missing_date,
    refuse_mixed_dates,
)
from headwater.sdk.metadata import Metadata

_KIND = inspect.Parameter
_POSITIONAL = (_KIND.POSITIONAL_ONLY, _KIND.POSITIONAL_OR_KEYWORD)
_BY_NAME = (_KIND.POSITIONAL_OR_KEYWORD, _KIND.KEYWORD_ONLY)


def determine_kwargs(
    func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The entries of `kwargs` that `func` takes beside `args`: all of them if it has `**`."""
    if _is_satisfied(func, len(args)):
        return {}
    try:
        parameters = inspect.signature(func).parameters.values()
    except ValueError:
        # Some built-ins publish no signature, and none of them wants the context.
        return {}
    filled = {p.name for p in list(parameters)[: len(args)] if p.kind in _POSITIONAL}
    if any(p.kind is _KIND.VAR_KEYWORD for p in parameters):
        # Going by `items` leaves a context's lazy values unfetched.
        chosen = {name: value for name, value in kwargs.items() if name not in filled}
    else:
        chosen = {}
    for parameter in parameters:
        name = parameter.name
        if parameter.kind not in _BY_NAME or name in filled:
            continue
        if _keeps_default(parameter, kwargs):
            chosen.pop(name, None)
            continue
        refuse_mixed_dates(kwargs, name)
        if name in kwargs:
            chosen[name] = kwargs[name]
        elif parameter.default is parameter.empty and (why := explain_missing_date(kwargs, name)):
            raise NoLogicalDateError(why)
    return chosen


def _is_satisfied(func: Callable[..., Any], count: int) -> bool:
    """Whether it is a bare function that so many arguments fill. A signature is slow to make."""
    if type(func) is not FunctionType or func.__dict__:
        return False
    code = func.__code__
    takes_names = code.co_kwonlyargcount or code.co_flags & inspect.CO_VARKEYWORDS
    return not takes_names and code.co_argcount <= count


def _keeps_default(parameter: inspect.Parameter, kwargs: Mapping[str, Any]) -> bool:
    """Under Airflow `data_date="latest"` is left alone, unless the task's own keywords give it."""
    name, default = parameter.name, parameter.default
    if name not in OWN_KEYS or default is None or default is parameter.empty:
        return False
    return name not in kwargs or kwargs[name] is getattr(kwargs.get("dag_run"), name, default)


def make_kwargs_callable(func: Callable[..., Any]) -> Callable[..., Any]:
    """`func`, made to pass over the keywords that it does not take."""

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **determine_kwargs(func, args, kwargs))

    return call


class KeywordParameters:
    """`determine_kwargs`, in the form that providers' operators use."""

    def __init__(self, kwargs: Mapping[str, Any]) -> None:
        self._kwargs = kwargs

    @classmethod
    def determine(
        cls, func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any]
    ) -> Self:
        return cls(determine_kwargs(func, args, kwargs))

    def unpacking(self) -> Mapping[str, Any]:
        return self._kwargs

    serializing = unpacking


def offered(context: MutableMapping[str, Any], op_kwargs: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a callable can ask for by name: the task's own keywords, then the context.

    Callbacks and templates expect to find those keywords in the context too, so they are added to
    it, except where that would hide one of its own entries from the runner.
    """
    for name, value in op_kwargs.items():
        if name not in context:
            context[name] = value
    return Context({**context, **op_kwargs})


def is_async_callable(func: Any) -> bool:
    if type(func) is FunctionType and not func.__dict__:
        return bool(func.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR))
    while isinstance(func, functools.partial):
        func = func.func
    body = func if inspect.isroutine(func) else type(func).__call__
    return any(
        inspect.iscoroutinefunction(layer) or inspect.isasyncgenfunction(layer)
        for layer in (body, inspect.unwrap(body))
    )


def call_for_result(
    func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any], outlet_events: Any
) -> Any:
    """Call `func`. A generator is run to its end, and the `Metadata` that it yields is noted."""
    result = func(*args, **kwargs)
    if inspect.isgenerator(result) and inspect.isgeneratorfunction(inspect.unwrap(func)):
        return outlet_events.drain(result)
    return result


async def await_result(
    func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any], outlet_events: Any
) -> Any:
    """Likewise for `async def`. An async generator cannot return, so its values are its result."""
    pending = func(*args, **kwargs)
    if not inspect.isasyncgen(pending):
        return await pending if inspect.isawaitable(pending) else pending
    values = []
    async for value in pending:
        if isinstance(value, Metadata):
            outlet_events.note(value)
        else:
            values.append(value)
    return values or None


def call_to_end(
    func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any], outlet_events: Any
) -> Any:
    """Whichever of the two `func` needs, for a caller that is not itself `async`."""
    if not is_async_callable(func):
        return call_for_result(func, args, kwargs, outlet_events)
    import asyncio

    return asyncio.run(await_result(func, args, kwargs, outlet_events))


def ExecutionCallableRunner(
    func: Callable[..., Any], outlet_events: Any, *, logger: object = None
) -> SimpleNamespace:
    """`call_for_result`, in the form that providers' operators use."""
    return SimpleNamespace(
        run=lambda *args, **kwargs: call_for_result(func, args, kwargs, outlet_events)
    )


def context_to_airflow_vars(
    context: Mapping[str, Any], in_env_var_format: bool = False
) -> dict[str, str]:
    """Which attempt this is, as `AIRFLOW_CTX_DAG_ID` or `airflow.ctx.dag_id` and their kin."""
    ti, task, run = (context.get(name) for name in ("task_instance", "task", "dag_run"))
    logical_date = getattr(run, "logical_date", None)
    facts = {
        "dag_email": getattr(task, "email", None),
        "dag_owner": getattr(task, "owner", None),
        "dag_id": getattr(ti, "dag_id", None),
        "task_id": getattr(ti, "task_id", None),
        "logical_date": logical_date,
        "execution_date": logical_date,
        "try_number": getattr(ti, "try_number", None),
        "dag_run_id": getattr(run, "run_id", None),
    }
    return {
        f"AIRFLOW_CTX_{name.upper()}" if in_env_var_format else f"airflow.ctx.{name}": _text(value)
        for name, value in facts.items()
        if value
    }


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
