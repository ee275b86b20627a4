"""The base of sensors: ask until the answer is yes, or until time runs out."""

import random
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn, TypeVar

from headwater.sdk import findings
from headwater.sdk.configuration import conf
from headwater.sdk.context import Context
from headwater.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
    TaskDeferralError,
    TaskDeferralTimeout,
)
from headwater.sdk.operator import BaseOperator
from headwater.sdk.operators.branch import SkipMixin

_DEFAULT_TIMEOUT = timedelta(days=7)
_MAX_DOUBLINGS = 40

S = TypeVar("S", bound="BaseSensorOperator")


class PokeReturnValue:
    """A poke's answer, with the value that the sensor returns once it is done."""

    def __init__(self, is_done: bool, xcom_value: Any = None) -> None:
        self.is_done = is_done
        self.xcom_value = xcom_value

    def __bool__(self) -> bool:
        return bool(self.is_done)


class BaseSensorOperator(BaseOperator, SkipMixin):
    """Override `poke`. Between pokes, mode `poke` keeps its process and `reschedule` ends it.

    `soft_fail` turns a time-out or an `AirflowFailException` into a skip, and `never_fail` any
    error of a poke. `silent_fail` logs a poke's error and goes on.
    """

    valid_modes: Iterable[str] = ("poke", "reschedule")

    def __init__(
        self,
        *,
        poke_interval: timedelta | float = 60,
        timeout: timedelta | float | None = None,
        soft_fail: bool = False,
        mode: str = "poke",
        exponential_backoff: bool = False,
        max_wait: timedelta | float | None = None,
        silent_fail: bool = False,
        never_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if mode not in self.valid_modes:
            raise ValueError(
                f"Sensor {self.task_id!r} has mode {mode!r}. Use 'poke' or 'reschedule'."
            )
        if soft_fail and never_fail:
            raise ValueError(f"Sensor {self.task_id!r} has soft_fail and never_fail. Keep one.")
        self._has_own_timeout = timeout is not None
        if timeout is None:
            timeout = conf.getfloat(
                "sensors", "default_timeout", fallback=_DEFAULT_TIMEOUT.total_seconds()
            )
        self.poke_interval = self._checked_duration("poke_interval", poke_interval).total_seconds()
        self.timeout = self._checked_duration("timeout", timeout).total_seconds()
        self.max_wait = None if max_wait is None else self._checked_duration("max_wait", max_wait)
        self.mode = mode
        self.exponential_backoff = exponential_backoff
        self.soft_fail = soft_fail
        self.silent_fail = silent_fail
        self.never_fail = never_fail

    @property
    def reschedule(self) -> bool:
        return self.mode == "reschedule"

    def poke(self, context: Context) -> bool | PokeReturnValue:
        raise NotImplementedError(f"{type(self).__name__} must define `poke`.")

    def execute(self, context: Context) -> Any:
        ti = context.get("ti")
        resumed = self.reschedule and ti is not None
        started = ti.first_started if resumed else datetime.now(UTC)
        pokes = ti.sleeps if resumed else 0
        while not (answer := self._tolerating(lambda: self.poke(context))):
            pokes += 1
            left_seconds = self.timeout - (datetime.now(UTC) - started).total_seconds()
            if left_seconds <= 0:
                self._time_out()
            pause_seconds = min(self._pause_seconds(pokes), left_seconds)
            if self.reschedule:
                wake_at = datetime.now(UTC) + timedelta(seconds=pause_seconds)
                raise AirflowRescheduleException(wake_at)
            time.sleep(pause_seconds)
        self.log.info("The condition is met.")
        return answer.xcom_value if isinstance(answer, PokeReturnValue) else None

    def resume_execution(
        self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context
    ) -> Any:
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except TaskDeferralTimeout:
            self._fail_or_skip(self._timeout_error())
        except (AirflowSkipException, AirflowRescheduleException):
            raise
        except (AirflowException, TaskDeferralError) as error:
            self._fail_or_skip(error)

    def _tolerating(self, poke: Callable[[], bool | PokeReturnValue]) -> bool | PokeReturnValue:
        """One poke, with its errors treated as the three `*_fail` arguments say."""
        try:
            return poke()
        except (AirflowSensorTimeout, AirflowTaskTimeout, AirflowFailException) as error:
            self._fail_or_skip(error)
        except (AirflowSkipException, AirflowRescheduleException):
            raise
        except Exception as error:
            if self.silent_fail:
                self.log.exception("The poke failed. Going on, as silent_fail is set.")
                return False
            if self.never_fail:
                self._fail_or_skip(error)
            raise

    def _time_out(self) -> NoReturn:
        """`never_fail` covers the errors of a poke or a trigger, and not this one."""
        if self.soft_fail:
            self._fail_or_skip(self._timeout_error())
        raise self._timeout_error()

    def _timeout_error(self) -> AirflowSensorTimeout:
        return AirflowSensorTimeout(f"Sensor {self.task_id!r} timed out after {self.timeout:g} s.")

    def _fail_or_skip(self, error: BaseException) -> NoReturn:
        if self.soft_fail or self.never_fail:
            argument = "soft_fail" if self.soft_fail else "never_fail"
            raise AirflowSkipException(f"Skipped, as {argument} is set: {error}") from error
        raise error

    def _pause_seconds(self, pokes: int) -> float:
        """With back-off: half to all of a ceiling that starts at `poke_interval` and doubles."""
        if not self.exponential_backoff:
            return self.poke_interval
        ceiling = max(self.poke_interval * 2.0 ** min(pokes - 1, _MAX_DOUBLINGS), 1.0)
        pause = random.uniform(ceiling / 2, ceiling)
        return min(pause, self.max_wait.total_seconds()) if self.max_wait else pause

    def _checked_duration(self, argument: str, value: object) -> timedelta:
        duration = timedelta(seconds=value) if isinstance(value, int | float) else value
        if not isinstance(duration, timedelta) or duration < timedelta():
            raise ValueError(
                f"The {argument} of sensor {self.task_id!r} is {value!r}. "
                "Give a timedelta or a number of seconds, not below zero."
            )
        return duration


def poke_mode_only(cls: type[S]) -> type[S]:
    """Marks a sensor that keeps state between pokes, and so cannot be rescheduled."""
    if not issubclass(cls, BaseSensorOperator):
        raise ValueError(f"@poke_mode_only is for sensors, and {cls.__name__} is not one.")

    def refuse_others(_: object, mode: str) -> None:
        if mode != "poke":
            raise ValueError(f"{cls.__name__} cannot have mode {mode!r}. It works only in 'poke'.")

    cls.mode = property(lambda _: "poke", refuse_others)  # type: ignore[assignment]
    return cls


def wants_deferral(deferrable: bool | None) -> bool:
    """An operator's `deferrable` argument, or the project's default for it."""
    if deferrable is None:
        return bool(conf.getboolean("operators", "default_deferrable", fallback=False))
    return deferrable


def report_trigger_kwargs(task_id: str, trigger_kwargs: dict[str, Any] | None) -> None:
    if trigger_kwargs:
        findings.report(
            "ignored-argument",
            f"Sensor {task_id!r} builds its trigger from its own arguments, not `trigger_kwargs`.",
            "Pass those values to the sensor itself.",
        )
