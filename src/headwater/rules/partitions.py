"""Which of a partitioned consumer's keys an event counts towards."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice

from headwater.model.assets import AssetPointer, ByAlias, ByName, ByUri
from headwater.model.base import utc
from headwater.model.definitions import Schedule
from headwater.model.events import Event
from headwater.model.jobs import Routing
from headwater.model.limits import MAX_PARTITION_FAN_OUT, MAX_PARTITION_KEY_CHARS
from headwater.model.partitions import (
    AllowedKeys,
    Chain,
    CustomMapper,
    FanOut,
    FixedKey,
    KeyWindow,
    Mapper,
    Partitioning,
    Product,
    Rollup,
    Route,
    SameKey,
    Segments,
    StartOf,
)
from headwater.model.timetables import CronPartitions
from headwater.rules import mappers, windows
from headwater.rules.calendar_mappers import PERIOD_MAPPERS, FanOutMapper
from headwater.rules.mappers import PartitionMapper, RollupMapper
from headwater.rules.zones import instant_of, zone_of


def mapper_for(partitioning: Partitioning, event: Event) -> Mapper:
    by_asset = dict(partitioning.by_asset)
    return next((by_asset[p] for p in pointers_to(event) if p in by_asset), partitioning.default)


def pointers_to(event: Event) -> list[AssetPointer]:
    """Every way in which a consumer can have named the event's asset, the closest first."""
    return [ByName(event.asset.name), ByUri(event.asset.uri), *map(ByAlias, event.aliases)]


def route(mapper: Mapper, event: Event) -> Routing:
    return route_by(_build(mapper), event)


def route_by(
    mapper: PartitionMapper, event: Event, default_cap: int = MAX_PARTITION_FAN_OUT
) -> Routing:
    """Whatever goes wrong in a mapper costs this one event, and is given as the reason."""
    key = event.partition_key
    if key is None:
        return Routing(error="the event has no partition key, and this DAG runs by partition")
    try:
        keys = _capped_keys(mapper, key, mapper.max_downstream_keys or default_cap)
        return Routing(tuple(_route_to(each, mapper, event) for each in keys))
    except Exception as error:
        cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        return Routing(error=f"{type(mapper).__name__} cannot map partition key {key!r}: {cause}")


def partition_date_of(schedule: Schedule, key: str) -> datetime | None:
    """The date that a manual run's key spells, if any. `ValueError` if it should and does not."""
    timetable, partitioning = schedule.timetable, schedule.partitioning
    if isinstance(timetable, CronPartitions):
        read = datetime.strptime(key, timetable.key_format)
        return utc(read) if read.tzinfo else instant_of(read, zone_of(timetable.zone))
    if partitioning is None:
        return None
    used = [partitioning.default, *(mapper for _, mapper in partitioning.by_asset)]
    built = [_build(mapper) for mapper in used if not isinstance(mapper, CustomMapper)]
    dates = {date for mapper in built if (date := _spelled_date(mapper, key))}
    return dates.pop() if len(dates) == 1 else None


def _capped_keys(mapper: PartitionMapper, key: str, cap: int) -> Iterable[str]:
    keys = list(islice(mappers.downstream_keys(mapper, key), cap + 1))
    if not keys:
        raise ValueError("it maps to no key")
    if len(keys) > cap:
        raise ValueError(f"it maps to more than {cap} keys. Raise max_downstream_keys to allow it")
    for each in keys:
        if not each.strip() or len(each) > MAX_PARTITION_KEY_CHARS or not each.isprintable():
            raise ValueError(
                f"it maps to {each[:60]!r}, but a key has 1 to {MAX_PARTITION_KEY_CHARS} "
                "printable characters"
            )
    return dict.fromkeys(keys)


def _route_to(key: str, mapper: PartitionMapper, event: Event) -> Route:
    date = _spelled_date(mapper, key) or mapper.carry_partition_date(event.partition_date)
    date = utc(date) if date else None
    if not isinstance(mapper, RollupMapper):
        return Route(key, date)
    expected, needed = _awaited(mapper.wait_policy, mapper.to_upstream(key))
    written = event.partition_key or ""
    counts_as = None if written in expected else mapper.upstream_mapper.respell(written)
    return Route(key, date, expected, needed, counts_as if counts_as in expected else None)


def _spelled_date(mapper: PartitionMapper, key: str) -> datetime | None:
    try:
        date = mapper.to_partition_date(key)
    except ValueError:
        # An output format need not be readable back; the key is good without a date.
        return None
    return utc(date) if date else None


def _awaited(policy: windows.WaitPolicy, window: frozenset[str]) -> tuple[tuple[str, ...], int]:
    """A policy as "so many of these keys", the one form that the scheduler can check alone."""

    def met_by(keys: Iterable[str]) -> bool:
        return policy.is_satisfied_by_keys(matched=frozenset(keys), expected=window).satisfied

    ordered = tuple(sorted(window))
    if not met_by(ordered):
        raise ValueError(f"{policy!r} cannot be met by a window of {len(window)} keys")
    essential = tuple(key for key in ordered if not met_by(window - {key}))
    if essential and met_by(essential):
        return essential, len(essential)
    needed = next(count for count in range(len(ordered) + 1) if met_by(ordered[:count]))
    starts = range(len(ordered) - needed + 1)
    if essential or not all(met_by(ordered[start : start + needed]) for start in starts):
        raise ValueError(
            f"{type(policy).__name__} must wait for a number of keys or for a fixed set of them"
        )
    return ordered, needed


def _build(mapper: Mapper) -> PartitionMapper:
    if isinstance(mapper, CustomMapper):
        raise TypeError(f"Only a runner can ask the custom mapper {mapper.classpath}.")
    built: PartitionMapper
    match mapper:
        case SameKey():
            built = mappers.IdentityMapper()
        case AllowedKeys():
            built = mappers.AllowedKeyMapper(mapper.keys)
        case FixedKey():
            built = mappers.FixedKeyMapper(mapper.key)
        case StartOf():
            built = PERIOD_MAPPERS[mapper.period](
                timezone=mapper.zone,
                input_format=mapper.input_format,
                output_format=mapper.output_format,
            )
        case _:
            built = _build_composite(mapper)
    built.max_downstream_keys = mapper.max_keys
    return built


def _build_composite(mapper: Chain | Product | Rollup | FanOut) -> PartitionMapper:
    if isinstance(mapper, Chain):
        return mappers.ChainMapper(*map(_build, mapper.parts))
    if isinstance(mapper, Product):
        return mappers.ProductMapper(*map(_build, mapper.parts), delimiter=mapper.delimiter)
    upstream, window = _build(mapper.upstream), _build_window(mapper.window)
    if isinstance(mapper, FanOut):
        downstream = _build(mapper.downstream)
        return FanOutMapper(upstream_mapper=upstream, window=window, downstream_mapper=downstream)
    policy = None if mapper.minimum is None else windows.MinimumCount(mapper.minimum)
    return RollupMapper(upstream_mapper=upstream, window=window, wait_policy=policy)


def _build_window(window: KeyWindow) -> windows.Window:
    if isinstance(window, Segments):
        return windows.SegmentWindow(window.keys)
    direction = "backward" if window.backward else "forward"
    return windows.PERIOD_WINDOWS[window.period](direction=direction)
