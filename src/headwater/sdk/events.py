"""The events that a task reads: those that started its run, and those of its inlets."""

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Self

import pendulum
from msgspec.structs import replace

from headwater.model.assets import AssetPointer, ByAlias, ByName, ByUri
from headwater.model.base import utc
from headwater.model.events import Event
from headwater.model.queries import GetEvents
from headwater.sdk import channel
from headwater.sdk.assets import Asset, AssetAlias
from headwater.sdk.dag_run import DagRun
from headwater.sdk.pointers import LookupByName, declared_pointer, lineage, pointer_of


class AssetEvent:
    """One event, with the attributes of both generations."""

    def __init__(self, event: Event) -> None:
        self._event = event
        self.id = event.id
        self.uri = event.asset.uri
        self.name = event.asset.name
        self.asset_id = self.dataset_id = event.asset.id
        self.extra = event.extra
        self.timestamp = event.timestamp
        self.partition_key = event.partition_key
        self.partition_date = event.partition_date
        self.data_date = event.data_date
        self.version = event.version
        self.warnings = list(event.warnings)
        self.source_dag_id = event.source_dag_id
        self.source_run_id = event.source_run_id
        self.source_task_id = event.source_task_id
        self.source_map_index = event.source_map_index

    @functools.cached_property
    def asset(self) -> Asset:
        return Asset.from_stored(self._event.asset)

    @property
    def dataset(self) -> Asset:
        return self.asset

    @property
    def source_aliases(self) -> list[AssetAlias]:
        return [AssetAlias(name) for name in self._event.aliases]

    @functools.cached_property
    def source_dag_run(self) -> DagRun | None:
        return DagRun(self._event.source_run) if self._event.source_run else None

    @functools.cached_property
    def source_task_instance(self) -> Any:
        if self.source_dag_run is None or self.source_task_id is None:
            return None
        return self.source_dag_run.get_task_instance(
            self.source_task_id, map_index=self.source_map_index
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AssetEvent) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return (
            f"AssetEvent(uri={self.uri!r}, timestamp={self.timestamp.isoformat()}, "
            f"extra={self.extra!r}, source_dag_id={self.source_dag_id!r}, "
            f"source_run_id={self.source_run_id!r}, source_task_id={self.source_task_id!r})"
        )


class TriggeringAssetEventsAccessor(LookupByName, Mapping[Any, list[AssetEvent]]):
    """By asset, oldest first. An event that came through an alias is listed under that too."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._events: dict[AssetPointer, list[AssetEvent]] = {}
        self._uris_by_name: dict[str, ByUri] = {}
        for event in events:
            shown = AssetEvent(event)
            self._uris_by_name[shown.name] = ByUri(shown.uri)
            pointers: list[AssetPointer] = [ByUri(shown.uri), *map(ByAlias, event.aliases)]
            for pointer in pointers:
                self._events.setdefault(pointer, []).append(shown)

    def __getitem__(self, key: Any) -> list[AssetEvent]:
        pointer = pointer_of(key)
        if isinstance(pointer, ByName) or (isinstance(key, str) and pointer not in self._events):
            pointer = self._uris_by_name.get(
                key if isinstance(key, str) else pointer.value, pointer
            )
        return self._events.get(pointer, [])

    def __contains__(self, key: object) -> bool:
        return bool(self[key])

    def get(self, key: Any, default: Any = ()) -> Any:
        return self[key] or ([] if default == () else default)

    def __iter__(self) -> Iterator[Any]:
        for pointer, events in self._events.items():
            yield AssetAlias(pointer.value) if isinstance(pointer, ByAlias) else events[0].asset

    def __len__(self) -> int:
        return len(self._events)

    def __repr__(self) -> str:
        return repr(dict(self))


class TriggeringDatasetEvents(dict[str, list[AssetEvent]]):
    """By URI, oldest first."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        super().__init__()
        for event in events:
            self.setdefault(event.asset.uri, []).append(AssetEvent(event))

    def __missing__(self, key: Any) -> list[AssetEvent]:
        return self.get(pointer_of(key).value, [])


def _moment(value: str | datetime) -> datetime:
    moment = pendulum.parse(value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        raise ValueError(f"{value!r} is not a date and time.")
    return utc(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


class InletEventsAccessor(Sequence[AssetEvent]):
    """Every event of one inlet so far, oldest first, narrowed by the chained methods."""

    def __init__(self, pointer: AssetPointer) -> None:
        self._query = GetEvents(pointer)
        self._extra: dict[str, Any] = {}
        self._key_pattern: re.Pattern[str] | None = None
        self._fetched: list[AssetEvent] | None = None

    def _narrowed(self, **changes: Any) -> Self:
        self._query = replace(self._query, **changes)
        self._fetched = None
        return self

    def after(self, after: str | datetime) -> Self:
        return self._narrowed(after=_moment(after))

    def before(self, before: str | datetime) -> Self:
        return self._narrowed(before=_moment(before))

    def ascending(self, ascending: bool = True) -> Self:
        return self._narrowed(ascending=ascending)

    def limit(self, limit: int) -> Self:
        return self._narrowed(limit=limit)

    def partition_key(self, key: str) -> Self:
        return self._narrowed(partition_key=key)

    def partition_key_regexp_pattern(self, pattern: str) -> Self:
        self._key_pattern = re.compile(pattern)
        return self._narrowed()

    def extra(self, key: str, value: Any) -> Self:
        self._extra[key] = value
        return self._narrowed()

    def _wanted(self, event: Event) -> bool:
        key = event.partition_key
        if self._key_pattern and (key is None or not self._key_pattern.search(key)):
            return False
        return all(
            name in event.extra and value in (event.extra[name], json.dumps(event.extra[name]))
            for name, value in self._extra.items()
        )

    def _events(self) -> list[AssetEvent]:
        if self._fetched is None:
            sifted = self._extra or self._key_pattern
            found = channel.ask(replace(self._query, limit=None) if sifted else self._query)
            self._fetched = [AssetEvent(e) for e in found if self._wanted(e)][: self._query.limit]
        return self._fetched

    def __getitem__(self, index: Any) -> Any:
        whole = self._query.limit is None and not self._extra and not self._key_pattern
        if index == -1 and whole and self._fetched is None:
            # The commonest use must not read a long history.
            last = replace(self._query, ascending=not self._query.ascending, limit=1)
            events = [AssetEvent(event) for event in channel.ask(last)]
        else:
            events = self._events()
        if not events and isinstance(index, int):
            raise IndexError(f"'{self._query.pointer.value}' has no such event yet.")
        return events[index]

    def __iter__(self) -> Iterator[AssetEvent]:
        return iter(self._events())

    def __len__(self) -> int:
        return len(self._events())

    def __repr__(self) -> str:
        return repr(self._events())


class InletEventsAccessors(LookupByName, Mapping[Any, InletEventsAccessor]):
    """By inlet, or by its position among the inlets."""

    def __init__(self, inlets: Sequence[Any]) -> None:
        self._inlets = inlets

    def __getitem__(self, key: Any) -> InletEventsAccessor:
        declared = lineage(self._inlets)
        pointer = declared_pointer(self._inlets[key] if isinstance(key, int) else key, declared)
        if not any(item.pointer == pointer for item in declared):
            raise KeyError(f"'{pointer.value}' is not among this task's inlets. Add it to inlets=.")
        return InletEventsAccessor(pointer)

    def __iter__(self) -> Iterator[Any]:
        return iter(lineage(self._inlets))

    def __len__(self) -> int:
        return len(lineage(self._inlets))
