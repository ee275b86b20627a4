"""How an event's partition key becomes the keys of a consumer's runs."""

from datetime import datetime

from headwater.model.assets import AssetPointer
from headwater.model.base import Record, Variant


class SameKey(Variant, frozen=True):
    pass


class CustomMapper(Variant, frozen=True):
    """A mapper with an author's own class anywhere in it, which only a runner may ask."""

    classpath: str


Mapper = SameKey | CustomMapper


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
