"""How an event's partition key becomes the keys of a consumer's runs."""

from datetime import datetime
from enum import StrEnum

from headwater.model.assets import AssetPointer
from headwater.model.base import Record, Variant


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


class PeriodSteps(Variant, frozen=True):
    """An hour's minutes, a day's hours, a week's or month's days, a longer period's months."""

    period: Period
    backward: bool = False
    """The steps end at the period's start instead of beginning there."""


class Segments(Variant, frozen=True):
    keys: tuple[str, ...]


KeyWindow = PeriodSteps | Segments


class _BuiltIn(Variant, frozen=True, kw_only=True):
    max_keys: int | None = None
    """How many consumer keys one event may make, if not `MAX_PARTITION_FAN_OUT`."""


class SameKey(_BuiltIn, frozen=True):
    pass


class AllowedKeys(_BuiltIn, frozen=True):
    keys: tuple[str, ...]


class FixedKey(_BuiltIn, frozen=True):
    key: str


class StartOf(_BuiltIn, frozen=True):
    period: Period
    zone: str = "UTC"
    input_format: str = "%Y-%m-%dT%H:%M:%S"
    output_format: str | None = None


class Chain(_BuiltIn, frozen=True):
    parts: tuple["Mapper", ...]


class Product(_BuiltIn, frozen=True):
    parts: tuple["Mapper", ...]
    delimiter: str = "|"


class Rollup(_BuiltIn, frozen=True):
    upstream: "Mapper"
    window: KeyWindow
    minimum: int | None = None
    """How many of the window's keys must come: None for all, a negative for all but so many."""


class FanOut(_BuiltIn, frozen=True):
    upstream: "Mapper"
    window: KeyWindow
    downstream: "Mapper"


class CustomMapper(Variant, frozen=True):
    """A mapper with an author's own class anywhere in it, which only a runner may ask."""

    classpath: str


Mapper = (
    SameKey | AllowedKeys | FixedKey | StartOf | Chain | Product | Rollup | FanOut | CustomMapper
)


class Partitioning(Record, frozen=True):
    default: Mapper = SameKey()
    by_asset: tuple[tuple[AssetPointer, Mapper], ...] = ()


class Route(Record, frozen=True):
    """One consumer key that an event counts towards."""

    key: str
    partition_date: datetime | None = None
    expected: tuple[str, ...] = ()
    """For a roll-up, the asset's keys that make up `key`. Empty if one event is enough."""
    needed: int = 0
    """How many of `expected` must have come."""
    counts_as: str | None = None
    """The event's key as `expected` spells it, if that differs: the same hour in another zone."""
