"""The sensor that waits for events of an asset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Protocol, runtime_checkable

from headwater.sdk.context import Context, explain_missing_date
from headwater.sdk.events import AssetEvent, InletEventsAccessors
from headwater.sdk.sensors.base import BaseSensorOperator, PokeReturnValue


@runtime_checkable
class AssetEventTimeBound(Protocol):
    """A moment that is known only once there is a run."""

    def resolve(self, context: Context) -> datetime | str: ...


@dataclass(frozen=True, kw_only=True)
class _RunMoment:
    attribute: ClassVar[str]
    offset: timedelta = timedelta()

    def resolve(self, context: Context) -> datetime:
        moment: datetime | None = getattr(context["dag_run"], self.attribute)
        if moment is None:
            why = explain_missing_date(context, self.attribute) or "the run does not have it."
            raise ValueError(f"{type(self).__name__}() needs {self.attribute}, but {why}")
        return moment + self.offset


class RunStart(_RunMoment):
    attribute = "start_date"


class RunAfter(_RunMoment):
    attribute = "run_after"


class LogicalDate(_RunMoment):
    attribute = "logical_date"


class DataIntervalStart(_RunMoment):
    attribute = "data_interval_start"


class DataIntervalEnd(_RunMoment):
    attribute = "data_interval_end"


TimeBound = datetime | str | AssetEventTimeBound | Callable[..., datetime | str] | None
_FILTERS = ("after", "before", "partition_key", "partition_key_regexp_pattern")


class AssetEventSensor(BaseSensorOperator):
    """Waits until enough of an asset's events pass its filters, and returns those events."""

    template_fields: Sequence[str] = (*_FILTERS, "extra")

    def __init__(
        self,
        *,
        asset: Any,
        after: TimeBound = None,
        before: TimeBound = None,
        ascending: bool = True,
        limit: int | None = None,
        partition_key: str | None = None,
        partition_key_regexp_pattern: str | None = None,
        extra: dict[str, str] | None = None,
        expected_count: int = 1,
        count_policy: str = "minimum",
        process_result: Callable[[list[AssetEvent]], list[Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.asset = asset
        if asset not in self.inlets:
            self.inlets = [*self.inlets, asset]
        self.after = after
        self.before = before
        self.ascending = ascending
        self.limit = limit
        self.partition_key = partition_key
        self.partition_key_regexp_pattern = partition_key_regexp_pattern
        self.extra = extra
        self.expected_count = expected_count
        self.count_policy = count_policy
        self.process_result = process_result
        self._check_arguments()

    def poke(self, context: Context) -> PokeReturnValue:
        for name in ("after", "before"):
            if isinstance(bound := getattr(self, name), AssetEventTimeBound):
                setattr(self, name, bound.resolve(context))
        # A template may have rendered the only filter to None.
        self._check_arguments()
        events = InletEventsAccessors([self.asset])[self.asset].ascending(self.ascending)
        for name in (*_FILTERS, "limit"):
            if (value := getattr(self, name)) is not None:
                events = getattr(events, name)(value)
        for key, value in (self.extra or {}).items():
            events = events.extra(key, value)
        found = list(self.process_result(list(events)) if self.process_result else events)
        self.log.info(
            "%d events match; the %s is %d", len(found), self.count_policy, self.expected_count
        )
        too_many = self.count_policy == "exact" and len(found) > self.expected_count
        if too_many or len(found) < self.expected_count:
            return PokeReturnValue(False)
        return PokeReturnValue(True, [_as_data(item) for item in found])

    def _check_arguments(self) -> None:
        sensor = f"Sensor {self.task_id!r}"
        if not self.extra and all(getattr(self, name) is None for name in _FILTERS):
            raise ValueError(
                f"{sensor} has no filter, so any old event would satisfy it. "
                f"Give one of {', '.join(_FILTERS)} or extra."
            )
        if self.count_policy not in ("minimum", "exact"):
            raise ValueError(f"{sensor} needs a count_policy of 'minimum' or 'exact'.")
        if self.expected_count < 0:
            raise ValueError(f"{sensor} needs an expected_count of 0 or more.")
        # Telling an exact count from a higher one takes one event more.
        needed = self.expected_count + (self.count_policy == "exact")
        least_limit = 1 if self.process_result else max(needed, 1)
        if self.limit is not None and self.limit < least_limit:
            raise ValueError(f"{sensor} needs a limit of {least_limit} or more, not {self.limit}.")


def _as_data(item: Any) -> Any:
    if not isinstance(item, AssetEvent):
        return item
    copied = ("id", "extra", "partition_key")
    sources = ("source_dag_id", "source_task_id", "source_run_id", "source_map_index")
    return {name: getattr(item, name) for name in (*copied, *sources)} | {
        "timestamp": item.timestamp.isoformat().replace("+00:00", "Z"),
        "asset": {name: getattr(item.asset, name) for name in ("name", "uri", "group", "extra")},
    }
