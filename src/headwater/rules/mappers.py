"""Mappers from an asset's partition keys to a consumer's, other than those of the calendar.

Authors use, combine and subclass these classes, so their names and methods are Airflow's. The
scheduler builds the same classes from their data.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar

from headwater.rules.windows import WaitForAll, WaitPolicy, Window


class PartitionMapper:
    is_rollup: ClassVar[bool] = False
    expected_decoded_type: ClassVar[type] = str
    max_downstream_keys: int | None = None

    def __init__(self, *, max_downstream_keys: int | None = None) -> None:
        cap = max_downstream_keys
        if cap is not None and (not isinstance(cap, int) or cap < 1):
            raise ValueError(f"max_downstream_keys must be 1 or more, or None, not {cap!r}.")
        self.max_downstream_keys = cap

    def to_downstream(self, key: str) -> str | Iterable[str]:
        raise NotImplementedError(f"{type(self).__name__} must define to_downstream.")

    def decode_downstream(self, downstream_key: str) -> Any:
        """The value from which a window lists its members."""
        return downstream_key

    def encode_upstream(self, decoded: Any) -> str:
        """The asset's key for one member of a window."""
        return str(decoded)

    def respell(self, key: str) -> str:
        """An asset's key as `encode_upstream` would have written it."""
        return key

    def members(self, window: Window, downstream_key: str) -> Iterable[Any]:
        return window.to_upstream(self.decode_downstream(downstream_key))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        return None

    def carry_partition_date(self, source_partition_date: datetime | None) -> datetime | None:
        """The partition date of a key that does not spell one."""
        return None

    def serialize(self) -> dict[str, Any]:
        cap = self.max_downstream_keys
        return {} if cap is None else {"max_downstream_keys": cap}


def downstream_keys(mapper: PartitionMapper, key: str) -> Iterable[str]:
    mapped = mapper.to_downstream(key)
    if isinstance(mapped, str) or not isinstance(mapped, Iterable):
        mapped = [mapped]
    for each in mapped:
        if not isinstance(each, str):
            raise TypeError(f"{type(mapper).__name__} gave {each!r} as a key, not a string")
        yield each


def only_key(mapper: PartitionMapper, key: str) -> str:
    mapped = mapper.to_downstream(key)
    if not isinstance(mapped, str):
        raise TypeError(f"{type(mapper).__name__} must give a single key here")
    return mapped


def checked_mappers(*mappers: PartitionMapper) -> list[PartitionMapper]:
    for mapper in mappers:
        if not isinstance(mapper, PartitionMapper):
            raise TypeError(f"{mapper!r} is not a mapper. Give one such as StartOfDayMapper().")
    return list(mappers)


class IdentityMapper(PartitionMapper):
    def to_downstream(self, key: str) -> str:
        return key

    def carry_partition_date(self, source_partition_date: datetime | None) -> datetime | None:
        return source_partition_date


class AllowedKeyMapper(PartitionMapper):
    def __init__(self, allowed_keys: Iterable[str], *, max_downstream_keys: int | None = None):
        super().__init__(max_downstream_keys=max_downstream_keys)
        self.allowed_keys = list(allowed_keys)
        if isinstance(allowed_keys, str) or not all(isinstance(k, str) for k in self.allowed_keys):
            raise ValueError(f"AllowedKeyMapper needs a list of strings, not {allowed_keys!r}.")

    def to_downstream(self, key: str) -> str:
        if key not in self.allowed_keys:
            raise ValueError(f"it is not one of the allowed keys {self.allowed_keys}")
        return key


class FixedKeyMapper(PartitionMapper):
    def __init__(self, downstream_key: str, *, max_downstream_keys: int | None = None) -> None:
        super().__init__(max_downstream_keys=max_downstream_keys)
        if not isinstance(downstream_key, str) or not downstream_key:
            raise ValueError(f"FixedKeyMapper needs a non-empty string, not {downstream_key!r}.")
        self.downstream_key = downstream_key

    def to_downstream(self, key: str) -> str:
        return self.downstream_key


class ChainMapper(PartitionMapper):
    """Each mapper takes the keys that the one before it gave."""

    def __init__(
        self,
        mapper0: PartitionMapper,
        mapper1: PartitionMapper,
        /,
        *mappers: PartitionMapper,
        max_downstream_keys: int | None = None,
    ) -> None:
        super().__init__(max_downstream_keys=max_downstream_keys)
        self.mappers = checked_mappers(mapper0, mapper1, *mappers)

    def to_downstream(self, key: str) -> str | list[str]:
        keys = [key]
        for mapper in self.mappers:
            keys = list(dict.fromkeys(new for old in keys for new in downstream_keys(mapper, old)))
        return keys[0] if len(keys) == 1 else keys

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        return self.mappers[-1].to_partition_date(downstream_key)


class ProductMapper(PartitionMapper):
    """Each mapper takes one part of a key such as `eu|2024-03-01T10:00:00`."""

    def __init__(
        self,
        mapper0: PartitionMapper,
        mapper1: PartitionMapper,
        /,
        *mappers: PartitionMapper,
        delimiter: str = "|",
        max_downstream_keys: int | None = None,
    ) -> None:
        super().__init__(max_downstream_keys=max_downstream_keys)
        self.mappers = checked_mappers(mapper0, mapper1, *mappers)
        if not isinstance(delimiter, str) or not delimiter:
            raise ValueError(f"ProductMapper needs a non-empty delimiter, not {delimiter!r}.")
        self.delimiter = delimiter

    def to_downstream(self, key: str) -> str:
        return self.delimiter.join(only_key(mapper, part) for mapper, part in self._parts(key))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        dates = [mapper.to_partition_date(part) for mapper, part in self._parts(downstream_key)]
        known = [date for date in dates if date]
        return known[0] if len(known) == 1 else None

    def _parts(self, key: str) -> Iterable[tuple[PartitionMapper, str]]:
        parts = key.split(self.delimiter)
        if len(parts) != len(self.mappers):
            raise ValueError(
                f"it should have {len(self.mappers)} parts joined by {self.delimiter!r}"
            )
        return zip(self.mappers, parts, strict=True)


def check_pairing(mapper: PartitionMapper, window: Window) -> None:
    checked_mappers(mapper)
    if not isinstance(window, Window):
        raise TypeError(f"{window!r} is not a window. Give one such as DayWindow().")
    listed, read = window.expected_decoded_type, mapper.expected_decoded_type
    if listed is not read:
        raise TypeError(
            f"{type(window).__name__} works on {listed.__name__} values, but "
            f"{type(mapper).__name__} reads keys as {read.__name__}. Pair a period's window with "
            "a StartOf mapper, and SegmentWindow with FixedKeyMapper."
        )


class RollupMapper(PartitionMapper):
    """Many keys of the asset make one run, which waits for the members of its window."""

    is_rollup: ClassVar[bool] = True

    def __init__(
        self,
        *,
        upstream_mapper: PartitionMapper,
        window: Window,
        wait_policy: WaitPolicy | None = None,
        max_downstream_keys: int | None = None,
    ) -> None:
        super().__init__(max_downstream_keys=max_downstream_keys)
        check_pairing(upstream_mapper, window)
        if not isinstance(wait_policy, WaitPolicy | None):
            raise TypeError(f"{wait_policy!r} is not a wait policy. Give one such as WaitForAll().")
        self.upstream_mapper = upstream_mapper
        self.window = window
        self.wait_policy = wait_policy or WaitForAll()

    def to_downstream(self, key: str) -> str | Iterable[str]:
        return self.upstream_mapper.to_downstream(key)

    def to_upstream(self, downstream_key: str) -> frozenset[str]:
        mapper = self.upstream_mapper
        return frozenset(map(mapper.encode_upstream, mapper.members(self.window, downstream_key)))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        return self.upstream_mapper.to_partition_date(downstream_key)
