"""Another Headwater, through its own routes."""

import os.path
from datetime import datetime
from http import HTTPStatus

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.peers import Crossing, Peer, Position
from headwater.peers.protocol import Haul, sighted
from headwater.peers.wire import RefusedError, UnreachableError, Wire
from headwater.rules.crossings import Sighting, extra_with_trail, is_covered

_EVENTS = "/api/headwater/events"
_REFUSING = (400, 403, 404, 409, 413, 422)
_PAGE = 100
_MAX_PREFIXES = 20


class _Page(Record, frozen=True):
    events: list[Sighting]
    cursor: int
    more: bool


class OnHeadwater:
    knows_origins = True

    def __init__(self, peer: Peer, wire: Wire) -> None:
        self._peer, self._wire = peer, wire
        prefixes = [pattern.removesuffix("*") for pattern in peer.watch]
        if len(prefixes) > _MAX_PREFIXES:
            prefixes = [os.path.commonprefix(prefixes)]  # noqa: RUF071
        self._prefixes = prefixes if all(prefixes) else []

    def fetch(self, position: Position) -> Haul:
        after = position.event_id
        if after is None:
            moment = position.reached - self._peer.overlap if position.reached else position.since
            after = self._last_id_before(max(moment, position.since))
        try:
            page = self._page(after, _PAGE, self._prefixes)
        except UnreachableError as error:
            if error.status != HTTPStatus.CONFLICT or position.event_id is None:
                raise
            # Its store was replaced or restored, and has fewer events than we have seen.
            return Haul([], replace(position, event_id=None), more=True)
        found = [c for c in map(sighted, page.events) if is_covered(c.uri, self._peer.watch)]
        reached = page.events[-1].timestamp if page.events else position.reached
        return Haul(found, Position(position.since, page.cursor, reached), page.more)

    def _last_id_before(self, moment: datetime) -> int:
        low, high = 0, self._page("now", 1, []).cursor
        while low < high:
            middle = (low + high) // 2
            following = self._page(middle, 1, []).events
            if following and following[0].timestamp < moment:
                low = following[0].id
            else:
                high = middle
        return low

    def _page(self, after: int | str, limit: int, prefixes: list[str]) -> _Page:
        query = {"after": after, "limit": limit, "prefix": prefixes}
        page: _Page = self._wire.read(self._wire.request("GET", _EVENTS, params=query), _Page)
        return page

    def greet(self) -> None:
        """An empty body is found invalid only if the address, login and role are right."""
        response = self._wire.request("POST", _EVENTS, json={})
        if response.is_success:
            raise self._wire.stranger(response)
        if response.status_code != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise self._wire.failure(response)

    def send(self, crossing: Crossing, may_be_there: bool) -> None:
        body = {
            "uri": crossing.uri,
            "extra": extra_with_trail(crossing),
            "data_date": crossing.data_date and crossing.data_date.isoformat(),
            "version": crossing.version,
            "partition_key": crossing.partition_key,
        }
        response = self._wire.request("POST", _EVENTS, json=body)
        if response.status_code == HTTPStatus.NOT_FOUND:
            # Until it has loaded its DAG files, it may not know the asset.
            if not self._wire.request("GET", "/health").is_success:
                raise UnreachableError(f"{self._wire.url} has not loaded its DAGs.")
            response = self._wire.request("POST", _EVENTS, json=body)
        if response.status_code in _REFUSING:
            self.greet()
            raise RefusedError(self._wire.account(response))
        self._wire.read(response, Sighting)
