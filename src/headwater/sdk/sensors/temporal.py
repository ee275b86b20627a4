"""Sensors that wait for a moment."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from datetime import time as time_of_day
from typing import Any

from headwater.sdk import timezone
from headwater.sdk.context import Context
from headwater.sdk.operators import links
from headwater.sdk.sensors.base import BaseSensorOperator, report_trigger_kwargs, wants_deferral
from headwater.sdk.triggers.temporal import DateTimeTrigger, as_moment, seconds_until


class MomentSensor(BaseSensorOperator):
    """Waits until `_target`, and ends on time whatever its `poke_interval`.

    Deferred, which `start_from_trigger` implies, it is a timer in the scheduler.
    """

    _seconds_left = 0.0

    def __init__(
        self,
        *,
        deferrable: bool | None = None,
        start_from_trigger: bool = False,
        end_from_trigger: bool = False,
        trigger_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        report_trigger_kwargs(self.task_id, trigger_kwargs)
        self.deferrable = wants_deferral(deferrable) or start_from_trigger
        self.end_from_trigger = end_from_trigger

    def poke(self, context: Context) -> bool:
        target = self._target(context)
        self.log.info("Waiting until %s", target.isoformat())
        self._seconds_left = seconds_until(target)
        return self._seconds_left <= 0

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        target = self._target(context)
        if seconds_until(target) <= 0:
            return self.execute_complete(context, target)
        self.log.info("Waiting until %s", target.isoformat())
        return self.defer(
            trigger=DateTimeTrigger(target, end_from_trigger=self.end_from_trigger),
            method_name="execute_complete",
            timeout=self._deferral_timeout(),
        )

    def execute_complete(self, context: Context, event: Any = None) -> None:
        self.log.info("The time has come.")

    def _target(self, context: Context) -> datetime:
        raise NotImplementedError

    def _deferral_timeout(self) -> timedelta | None:
        """As on Airflow, a deferred wait for a moment may outlast the default time-out."""
        return timedelta(seconds=self.timeout) if self._has_own_timeout else None

    def _pause_seconds(self, pokes: int) -> float:
        pause = super()._pause_seconds(pokes)
        return min(pause, self._seconds_left) if self._seconds_left > 0 else pause


class DateTimeSensor(MomentSensor):
    """Waits until a given moment."""

    template_fields: Sequence[str] = ("target_time",)

    def __init__(self, *, target_time: str | datetime, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    def _target(self, context: Context) -> datetime:
        return as_moment(self.target_time, f"The target_time of {self.task_id!r}")


class TimeSensor(MomentSensor):
    """Waits until a time of day, in the DAG's zone, on the day on which it began to wait."""

    def __init__(self, *, target_time: time_of_day, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(target_time, time_of_day):
            raise TypeError(
                f"The target_time of {self.task_id!r} is {target_time!r}. Give a datetime.time."
            )
        self.target_time = target_time

    @property
    def target_datetime(self) -> datetime:
        return self._on_day_of(timezone.utcnow())

    def _target(self, context: Context) -> datetime:
        return self._on_day_of(context["ti"].first_started)

    def _on_day_of(self, moment: datetime) -> datetime:
        zone = self.target_time.tzinfo or self.dag.timezone
        local = datetime.combine(moment.astimezone(zone).date(), self.target_time, tzinfo=None)
        return timezone.convert_to_utc(timezone.make_aware(local, zone))


class TimeDeltaSensor(MomentSensor):
    """Waits until `delta` after the end of the run's interval, or else after its `run_after`."""

    template_fields: Sequence[str] = ("delta",)

    def __init__(self, *, delta: timedelta | int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def _target(self, context: Context) -> datetime:
        base: datetime = context.get("data_interval_end") or context["dag_run"].run_after
        return base + _as_duration(self.delta)


class WaitSensor(MomentSensor):
    """Waits for a length of time."""

    template_fields: Sequence[str] = ("time_to_wait",)

    def __init__(self, *, time_to_wait: timedelta | int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.time_to_wait = time_to_wait

    def execute(self, context: Context) -> Any:
        if self.deferrable or links.is_the_task(self, context):
            return super().execute(context)
        return time.sleep(_as_duration(self.time_to_wait).total_seconds())

    def _target(self, context: Context) -> datetime:
        started: datetime = context["ti"].first_started
        return started + _as_duration(self.time_to_wait)


class DateTimeSensorAsync(DateTimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        kwargs["deferrable"] = True
        super().__init__(**kwargs)


class TimeSensorAsync(TimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        kwargs["deferrable"] = True
        super().__init__(**kwargs)


class TimeDeltaSensorAsync(TimeDeltaSensor):
    def __init__(self, **kwargs: Any) -> None:
        kwargs["deferrable"] = True
        super().__init__(**kwargs)


def _as_duration(value: timedelta | float | str) -> timedelta:
    """A number, or the text that a template renders one to, counts minutes."""
    return timedelta(minutes=float(value)) if isinstance(value, int | float | str) else value
