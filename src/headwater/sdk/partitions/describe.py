"""An author's mapper as data, or as a `CustomMapper` if any class in it is the author's own."""

from typing import Any

from msgspec.structs import replace

from headwater.model import partitions as data
from headwater.model.limits import MAX_PARTITION_FAN_OUT
from headwater.rules import mappers, windows
from headwater.rules.calendar_mappers import PERIOD_MAPPERS, FanOutMapper
from headwater.sdk import channel
from headwater.sdk.timezone import zone_name


class _OwnClassError(Exception):
    """Something in the mapper has no form as data."""


def describe_mapper(mapper: mappers.PartitionMapper) -> data.Mapper:
    try:
        described = _mapper(mapper)
    except _OwnClassError:
        return data.CustomMapper(f"{type(mapper).__module__}.{type(mapper).__qualname__}")
    cap = mapper.max_downstream_keys or default_fan_out_cap()
    return described if cap == MAX_PARTITION_FAN_OUT else replace(described, max_keys=cap)


def default_fan_out_cap() -> int:
    connected = channel.connected()
    scheduler = connected.settings.airflow_config.get("scheduler", {}) if connected else {}
    text = scheduler.get("partition_mapper_max_downstream_keys", "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        raise ValueError(
            f"The Airflow setting [scheduler] partition_mapper_max_downstream_keys is {text!r}. "
            "Set it to 1 or more."
        )
    return int(text or MAX_PARTITION_FAN_OUT)


def _mapper(mapper: Any) -> data.Mapper:
    kind = type(mapper)
    if kind is mappers.IdentityMapper:
        return data.SameKey()
    if kind is mappers.AllowedKeyMapper:
        return data.AllowedKeys(tuple(mapper.allowed_keys))
    if kind is mappers.FixedKeyMapper:
        return data.FixedKey(mapper.downstream_key)
    if kind in PERIOD_MAPPERS.values():
        zone = zone_name(mapper.timezone)
        return data.StartOf(mapper.period, zone, mapper.input_format, mapper.output_format)
    if kind is mappers.ChainMapper:
        return data.Chain(tuple(map(_mapper, mapper.mappers)))
    if kind is mappers.ProductMapper:
        return data.Product(tuple(map(_mapper, mapper.mappers)), mapper.delimiter)
    if kind is mappers.RollupMapper:
        minimum = _minimum(mapper.wait_policy)
        return data.Rollup(_mapper(mapper.upstream_mapper), _window(mapper.window), minimum)
    if kind is FanOutMapper:
        downstream = _mapper(mapper.downstream_mapper)
        return data.FanOut(_mapper(mapper.upstream_mapper), _window(mapper.window), downstream)
    raise _OwnClassError


def _window(window: Any) -> data.KeyWindow:
    if type(window) is windows.SegmentWindow:
        return data.Segments(window.segments)
    if type(window) in windows.PERIOD_WINDOWS.values():
        backward = window.direction is windows.Window.Direction.BACKWARD
        return data.PeriodSteps(window.period, backward)
    raise _OwnClassError


def _minimum(policy: windows.WaitPolicy) -> int | None:
    if type(policy) is windows.WaitForAll:
        return None
    if type(policy) is windows.MinimumCount:
        return policy.n
    raise _OwnClassError
