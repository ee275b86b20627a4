"""A real Airflow, through the REST API of version 2 or 3.

It lists events only by time, and an event's time is set before its commit. So a watcher reads the
last stretch again each time, and origins tell it what it has had.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.peers import Crossing, Peer, PeerKind, Position
from headwater.peers.airflow_session import AirflowSession
from headwater.peers.protocol import Haul, our_spelling, sighted
from headwater.peers.wire import RefusedError, Wire
from headwater.rules.crossings import Sighting, extra_with_trail, is_covered, read_origin

_PAGE = 100
_REFUSING = (400, 404, 409, 413, 422)


class _Event(Sighting, frozen=True, kw_only=True):
    dataset_uri: str | None = None


class _Asset(Record, frozen=True):
    id: int
    uri: str


class _Page(Record, frozen=True):
    total_entries: int
    dataset_events: list[_Event] = msgspec.field(default_factory=list)
    asset_events: list[_Event] = msgspec.field(default_factory=list)
    datasets: list[_Asset] = msgspec.field(default_factory=list)
    assets: list[_Asset] = msgspec.field(default_factory=list)


class OnAirflow:
    knows_origins = False

    def __init__(self, peer: Peer, wire: Wire) -> None:
        self._peer, self._wire = peer, wire
        self._is_3 = peer.kind is PeerKind.AIRFLOW_3
        self._noun = "asset" if self._is_3 else "dataset"
        self._assets_path = "/api/v2/assets" if self._is_3 else "/api/v1/datasets"
        self._events_path = f"{self._assets_path}/events"
        self._request = AirflowSession(wire, self._is_3).request
        self._assets: dict[str, _Asset] = {}

    def fetch(self, position: Position) -> Haul:
        floor = max(position.since, (position.reached or position.since) - self._peer.overlap)
        found, reached, began = {}, position.reached, datetime.now(UTC)
        for event in self._events_since(floor):
            # One worker whose clock runs ahead must not carry the position past others' events.
            reached = max(reached or floor, min(event.timestamp, began))
            if is_covered((crossing := sighted(event)).uri, self._peer.watch):
                found[event.timestamp, event.id] = crossing
        return Haul([found[key] for key in sorted(found)], replace(position, reached=reached))

    def greet(self) -> None:
        self._wire.read(self._request("GET", self._assets_path, params={"limit": 1}), _Page)

    def send(self, crossing: Crossing, may_be_there: bool) -> None:
        asset = self._asset(crossing.uri)
        if may_be_there and self._has(asset, crossing):
            return
        body: dict[str, Any] = {"extra": extra_with_trail(crossing)}
        body |= {"asset_id": asset.id} if self._is_3 else {"dataset_uri": asset.uri}
        if self._is_3 and crossing.partition_key is not None:
            body["partition_key"] = crossing.partition_key
        response = self._request("POST", self._events_path, json=body)
        if response.status_code in _REFUSING:
            del self._assets[crossing.uri]
            self.greet()
            raise RefusedError(self._wire.account(response))
        self._wire.read(response, _Event)

    def _has(self, asset: _Asset, crossing: Crossing) -> bool:
        """No copy of an event is older than the event, but for the difference between clocks."""
        _, first_recorded = read_origin(crossing.origin) or (0, datetime.now(UTC))
        only = {f"{self._noun}_id": asset.id}
        recent = self._events_since(first_recorded - self._peer.overlap, **only)
        return any(sighted(event).origin == crossing.origin for event in recent)

    def _asset(self, uri: str) -> _Asset:
        """The two sides may spell a URI differently, but not the words in it."""
        if uri not in self._assets:
            word = max(re.findall(r"[A-Za-z0-9]+", uri), key=len, default="")
            # Only Airflow's scheduler marks an asset as active, and it may be behind or down.
            wanted = {"uri_pattern": word} | ({"only_active": "false"} if self._is_3 else {})
            listed = self._listed(self._assets_path, wanted | {"order_by": "id"})
            if (found := next((a for a in listed if our_spelling(a.uri) == uri), None)) is None:
                raise RefusedError(f"No DAG on that Airflow declares the {self._noun} {uri}.")
            self._assets[uri] = found
        return self._assets[uri]

    def _events_since(self, floor: datetime, **only: int) -> Iterator[Sighting]:
        """Newest first, so that one which commits meanwhile repeats a row and hides none."""
        for event in self._listed(self._events_path, {"order_by": "-timestamp", **only}):
            if event.timestamp < floor:
                return
            yield replace(event, uri=event.uri or event.dataset_uri)

    def _listed(self, path: str, query: dict[str, Any]) -> Iterator[Any]:
        offset = 0
        while True:
            response = self._request("GET", path, params=query | {"limit": _PAGE, "offset": offset})
            page: _Page = self._wire.read(response, _Page)
            rows = [*page.dataset_events, *page.asset_events, *page.datasets, *page.assets]
            yield from rows
            offset += len(rows)
            if not rows or offset >= page.total_entries:
                return
