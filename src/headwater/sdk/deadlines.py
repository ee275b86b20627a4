"""Deadline alerts: a callback for a run that has not ended in time."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from headwater.model.base import utc
from headwater.model.definitions import Deadline, DeadlineAnchor
from headwater.sdk import findings, timezone


class Callback:
    """A function, a notifier class or the dotted path of one, with its keyword arguments."""

    def __init__(
        self, callback_callable: Callable[..., Any] | str, kwargs: Mapping[str, Any] | None = None
    ) -> None:
        if not (callable(callback_callable) or isinstance(callback_callable, str)):
            raise TypeError(f"A callback is a function or its path, not {callback_callable!r}.")
        self.target = callback_callable
        self.kwargs = dict(kwargs or {})
        if "context" in self.kwargs:
            raise ValueError("A callback is given `context` when it runs. Rename that argument.")

    def run(self, context: Mapping[str, Any]) -> None:
        target = self.target
        function: Any = pkgutil.resolve_name(target.strip()) if isinstance(target, str) else target
        if inspect.isclass(function):
            notifier: Any = function(**self.kwargs)
            outcome = notifier(context)
        else:
            parameters = inspect.signature(function).parameters.values()
            wanted = any(p.name == "context" or p.kind is p.VAR_KEYWORD for p in parameters)
            outcome = function(**self.kwargs, **({"context": context} if wanted else {}))
        if inspect.iscoroutine(outcome):
            import asyncio  # Slow to import, and few callbacks need it.

            asyncio.run(outcome)


def _report_placement(name: str, value: str | None) -> None:
    if value is not None:
        findings.report(
            "ignored-argument",
            f"A deadline callback's {name} has no effect: it runs in a process of its own.",
            f"Remove {name}=.",
        )


class SyncCallback(Callback):
    def __init__(
        self,
        callback_callable: Callable[..., Any] | str,
        kwargs: Mapping[str, Any] | None = None,
        executor: str | None = None,
    ) -> None:
        super().__init__(callback_callable, kwargs)
        _report_placement("executor", executor)


class AsyncCallback(Callback):
    def __init__(
        self,
        callback_callable: Callable[..., Any] | str,
        kwargs: Mapping[str, Any] | None = None,
        *,
        queue: str | None = None,
    ) -> None:
        super().__init__(callback_callable, kwargs)
        _report_placement("queue", queue)


class BaseDeadlineReference:
    """The moment that a deadline counts from. Subclasses of one's own are never evaluated."""

    @property
    def reference_name(self) -> str:
        return type(self).__name__


class _BuiltInReference(BaseDeadlineReference):
    def __init__(self, anchor: DeadlineAnchor, **fields: Any) -> None:
        self.deadline = Deadline(anchor, timedelta(), **fields)


class DeadlineReference:
    class TYPES:
        DAGRUN_CREATED = "dagrun_created"
        DAGRUN_QUEUED = "dagrun_queued"

    DAGRUN_LOGICAL_DATE = _BuiltInReference(DeadlineAnchor.LOGICAL_DATE)
    DAGRUN_QUEUED_AT = _BuiltInReference(DeadlineAnchor.QUEUED_AT)

    @staticmethod
    def FIXED_DATETIME(dt: datetime) -> BaseDeadlineReference:
        return _BuiltInReference(DeadlineAnchor.FIXED, fixed=utc(timezone.convert_to_utc(dt)))

    @staticmethod
    def AVERAGE_RUNTIME(max_runs: int = 0, min_runs: int | None = None) -> BaseDeadlineReference:
        """The mean length of the last `max_runs` runs, once there are `min_runs`."""
        max_runs = max_runs or 10
        min_runs = max_runs if min_runs is None else min_runs
        if min_runs < 1:
            raise ValueError(f"AVERAGE_RUNTIME needs min_runs of 1 or more, not {min_runs}.")
        anchor = DeadlineAnchor.AVERAGE_RUNTIME
        return _BuiltInReference(anchor, max_runs=max_runs, min_runs=min_runs)

    @classmethod
    def register_custom_reference(
        cls, reference_class: type, deadline_reference_type: object = None
    ) -> type:
        setattr(cls, reference_class.__name__, reference_class())
        return reference_class


def deadline_reference(deadline_reference_type: Any = None) -> Any:
    if isinstance(deadline_reference_type, type):
        return DeadlineReference.register_custom_reference(deadline_reference_type)
    return DeadlineReference.register_custom_reference


@dataclass(frozen=True)
class VariableInterval:
    """An interval kept in a Variable, in seconds."""

    key: str

    def resolve(self) -> timedelta:
        from headwater.sdk.variables import Variable

        value = Variable.get(self.key)
        try:
            return timedelta(seconds=int(value))
        except (TypeError, ValueError):
            raise ValueError(
                f"Variable {self.key!r} is a deadline's interval, so it must be whole seconds."
            ) from None


class DeadlineAlert:
    def __init__(
        self,
        reference: BaseDeadlineReference,
        interval: timedelta | VariableInterval | float,
        callback: Callback,
        name: str | None = None,
    ) -> None:
        if not isinstance(interval, timedelta | VariableInterval | int | float):
            raise ValueError(f"A deadline's interval is a timedelta, not {interval!r}.")
        if not isinstance(callback, Callback):
            raise ValueError(f"Wrap the deadline callback {callback!r} in SyncCallback(...).")
        self.reference = reference
        self.interval = (
            timedelta(seconds=interval) if isinstance(interval, int | float) else interval
        )
        self.callback = callback
        self.name = name

    def definition(self) -> Deadline:
        assert isinstance(self.reference, _BuiltInReference)
        interval = self.interval
        span = interval.resolve() if isinstance(interval, VariableInterval) else interval
        return replace(self.reference.deadline, interval=span, name=self.name)


def supported_alerts(dag_id: str, alerts: list[Any]) -> list[DeadlineAlert]:
    """Those that Headwater can time. The others are reported."""
    supported = []
    for alert in alerts:
        if not isinstance(alert, DeadlineAlert):
            raise TypeError(f"DAG {dag_id!r} needs DeadlineAlerts as deadline=, not {alert!r}.")
        if isinstance(alert.reference, _BuiltInReference):
            supported.append(alert)
        else:
            findings.report(
                "unsupported-deadline",
                f"The deadline on {type(alert.reference).__name__} never fires: a custom reference "
                "is evaluated with Airflow's ORM session, which Headwater does not have.",
                "Use DAGRUN_QUEUED_AT, DAGRUN_LOGICAL_DATE, FIXED_DATETIME or AVERAGE_RUNTIME.",
                dag_id=dag_id,
            )
    return supported
