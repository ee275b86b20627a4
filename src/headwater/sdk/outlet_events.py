"""What a task says about the events of its outlets, and the events that come of it."""

import json
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from msgspec.structs import replace

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.errors import InvalidError
from headwater.model.events import NewEvent
from headwater.model.limits import MAX_EXTRA_BYTES, MAX_PARTITION_KEY_CHARS
from headwater.model.runs import Run
from headwater.rules.event_details import read_data_date, read_version
from headwater.sdk.assets import Asset
from headwater.sdk.json_values import plain_json
from headwater.sdk.logs import task_logger
from headwater.sdk.metadata import Metadata
from headwater.sdk.pointers import LookupByName, declared_pointer, lineage, pointer_of


class _Added(NamedTuple):
    asset: Any
    extra: Any
    data_date: date | str | None
    version: str | int | None


class OutletEventAccessor:
    def __init__(self, key: Any, pointer: AssetPointer) -> None:
        self.key = key
        self.pointer = pointer
        self.extra: Any = {}
        self.data_date: date | str | None = None
        self.version: str | int | None = None
        self.partition_keys: set[str] = set()
        self.added: list[_Added] = []
        """For an alias: each asset that it stands for this time, with the event's extra."""

    def add(
        self,
        asset: Any,
        extra: Mapping[str, Any] | None = None,
        *,
        data_date: date | str | None = None,
        version: str | int | None = None,
    ) -> None:
        if not isinstance(self.pointer, ByAlias):
            task_logger().warning(
                "add() has no effect on '%s', which is not an alias among the outlets. "
                "To say more about an asset's event, set .extra.",
                self.pointer.value,
            )
            return
        target = Asset(asset) if isinstance(asset, str) else asset
        if isinstance(pointer_of(target), ByAlias):
            raise TypeError(f"The alias '{self.pointer.value}' cannot stand for another alias.")
        self.added.append(_Added(target, {} if extra is None else extra, data_date, version))

    def add_partitions(self, keys: str | Iterable[str]) -> None:
        if isinstance(self.pointer, ByAlias):
            raise TypeError(f"'{self.pointer.value}' is an alias; only an asset has partitions.")
        for key in [keys] if isinstance(keys, str) else keys:
            if not isinstance(key, str) or not key.strip() or len(key) > MAX_PARTITION_KEY_CHARS:
                raise ValueError(
                    f"A partition key of '{self.pointer.value}' must be a string of 1 to "
                    f"{MAX_PARTITION_KEY_CHARS} characters, not {key!r:.80}."
                )
            self.partition_keys.add(key)

    def __repr__(self) -> str:
        return f"OutletEventAccessor({self.pointer.value!r}, extra={self.extra!r})"


class OutletEventAccessors(LookupByName, Mapping[Any, OutletEventAccessor]):
    def __init__(self, outlets: Sequence[Any] = ()) -> None:
        self.outlets = outlets
        """As they are now: a task may add to them while it runs."""
        self._stored = {item.pointer for item in lineage(outlets)}
        self._accessors: dict[AssetPointer, OutletEventAccessor] = {}

    def __getitem__(self, key: Any) -> OutletEventAccessor:
        pointer = declared_pointer(key, lineage(self.outlets))
        return self._accessors.setdefault(pointer, OutletEventAccessor(key, pointer))

    def __iter__(self) -> Iterator[Any]:
        return iter([accessor.key for accessor in self._accessors.values()])

    def __len__(self) -> int:
        return len(self._accessors)

    def note(self, yielded: Any) -> None:
        """Take in what a task's function yielded."""
        if not isinstance(yielded, Metadata):
            kind = type(yielded).__name__
            task_logger().warning("A task can yield only Metadata; a %s is left out.", kind)
            return
        accessor = self[yielded.asset]
        extra = _as_dict(yielded.extra, accessor.pointer)
        accessor.extra = {**_as_dict(accessor.extra, accessor.pointer), **extra}
        details: dict[str, Any] = {"data_date": yielded.data_date, "version": yielded.version}
        vars(accessor).update((k, value) for k, value in details.items() if value is not None)
        if yielded.alias:
            self[yielded.alias].add(yielded.asset, extra, **details)

    def drain(self, generator: Generator[Any, None, Any]) -> Any:
        """Run a task's generator to its end, and give what it returns."""
        while True:
            try:
                yielded = next(generator)
            except StopIteration as end:
                return end.value
            self.note(yielded)

    def events(self, run: Run) -> tuple[NewEvent, ...]:
        """The events of a success. Raises ValueError if an extra is not a JSON object."""
        pointers = {item.pointer: item for item in lineage(self.outlets)}
        events = [
            event
            for pointer, outlet in pointers.items()
            if not isinstance(pointer, ByAlias)
            for event in self._direct_events(outlet)
        ]
        events += self._alias_events([p for p in pointers if isinstance(p, ByAlias)])
        self._warn_of_strays({*pointers, *(event.asset for event in events)})
        return tuple(_in_partition(event, run) for event in events)

    def _direct_events(self, outlet: Any) -> list[NewEvent]:
        pointer = outlet.pointer
        is_new = isinstance(outlet, Asset) and pointer not in self._stored
        definition = outlet.definition() if is_new else None
        accessor = self._accessors.get(pointer)
        if accessor is None:
            return [NewEvent(pointer, definition)]
        event = _detailed(
            NewEvent(pointer, definition, _checked(accessor.extra, pointer)), accessor
        )
        keys = sorted(accessor.partition_keys)
        return [replace(event, partition_key=key) for key in keys] or [event]

    def _alias_events(self, aliases: list[ByAlias]) -> list[NewEvent]:
        """The same asset and extra through several aliases is one event."""
        merged: dict[tuple[object, ...], NewEvent] = {}
        for alias in aliases:
            for added in self._accessors[alias].added if alias in self._accessors else ():
                asset, extra = added.asset, _checked(added.extra, added.asset.pointer)
                definition = asset.definition() if isinstance(asset, Asset) else None
                new = NewEvent(asset.pointer, definition, extra)
                new = _detailed(_detailed(new, self._accessors[alias]), added)
                identity = (
                    new.asset,
                    json.dumps(extra, sort_keys=True),
                    new.data_date,
                    new.version,
                )
                event = merged.get(identity, new)
                names = tuple(dict.fromkeys((*event.aliases, alias.value)))
                merged[identity] = replace(event, aliases=names)
        return list(merged.values())

    def _warn_of_strays(self, known: set[AssetPointer]) -> None:
        for pointer, accessor in self._accessors.items():
            details = (accessor.data_date, accessor.version)
            said = accessor.extra or accessor.added or accessor.partition_keys or any(details)
            if said and pointer not in known:
                task_logger().warning(
                    "'%s' is not among this task's outlets, so it gets no event.", pointer.value
                )


def _as_dict(extra: Any, pointer: AssetPointer) -> Mapping[str, Any]:
    if extra is None:
        return {}
    if not isinstance(extra, Mapping):
        raise ValueError(
            f"The extra of the event for '{pointer.value}' must be a dict, "
            f"not {type(extra).__name__}."
        )
    return extra


def _checked(extra: Any, pointer: AssetPointer) -> Any:
    subject = f"The extra of the event for '{pointer.value}'"
    return plain_json(_as_dict(extra, pointer), subject, MAX_EXTRA_BYTES)


def _detailed(event: NewEvent, said: OutletEventAccessor | _Added) -> NewEvent:
    try:
        data_date, version = read_data_date(said.data_date), read_version(said.version)
    except InvalidError as error:
        raise ValueError(f"The event for '{event.asset.value}' cannot be sent. {error}") from None
    return replace(event, data_date=data_date or event.data_date, version=version or event.version)


def _in_partition(event: NewEvent, run: Run) -> NewEvent:
    """An event is in its run's partition unless the task named another."""
    if event.partition_key not in (None, run.partition_key):
        return event
    return replace(event, partition_key=run.partition_key, partition_date=run.partition_date)
