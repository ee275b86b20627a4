"""Posting our events to a peer. The table of events is the outbox, and a position its head."""

import logging
from datetime import UTC, datetime
from http import HTTPStatus

from msgspec.structs import replace

from headwater.model.events import Event
from headwater.model.peers import Crossing, PeerLink, Refusal
from headwater.operations.feed import read_feed
from headwater.peers.duty import RETRIES_AT_ONCE, Duty
from headwater.peers.protocol import Remote
from headwater.peers.wire import RefusedError, UnreachableError
from headwater.rules.crossings import Sighting, crossing_of, is_covered, leaving
from headwater.store import peers
from headwater.store.database import Database, Transaction

MAX_SERVER_ERRORS = 10
_EVENTS_PER_READ = 100
_MAX_PREFIXES = 100
_IDLE_SECONDS = 0.2

_log = logging.getLogger("headwater.peers")


class Forwarder(Duty):
    def __init__(self, link: PeerLink, database: Database, own_url: str) -> None:
        super().__init__(link, database)
        self._own_url = own_url
        prefixes = [pattern.removesuffix("*") for pattern in link.peer.forward]
        self._prefixes = prefixes if all(prefixes) and len(prefixes) <= _MAX_PREFIXES else []
        self._server_errors = 0
        self._is_in_doubt = True

    def work(self, remote: Remote, is_new: bool) -> float:
        if is_new:
            self._is_in_doubt = True
            remote.greet()
        start = self.link.position
        with self.database.read() as tx:
            again = peers.refusals_to_retry(tx, self.link, RETRIES_AT_ONCE)
            stretch = read_feed(tx, start.event_id, self._prefixes, _EVENTS_PER_READ)
            came = peers.taken_from(tx, self.link.peer.name, [e.id for e in stretch.events])
        due = [e for e in stretch.events if e.id not in came and self._is_ours_to_send(e)]
        for event in due:
            crossing = _crossing(event)
            # One that began elsewhere may have reached the peer by another way, or begun there.
            may_be_there = self._is_in_doubt or bool(crossing.via)
            reason = self._offer(remote, leaving(crossing, self._own_url), may_be_there)
            self._is_in_doubt = False
            if reason or not remote.knows_origins:
                with self.advancing(replace(start, event_id=event.id)) as tx:
                    self._settle(tx, leaving(crossing, self._own_url), reason)
        for refusal in again:
            reason = self._offer(remote, refusal.crossing, may_be_there=True)
            with self.advancing(self.link.position) as tx:
                self._settle(tx, refusal.crossing, reason)
        end, in_contact = replace(start, event_id=stretch.cursor), is_new or bool(due)
        if in_contact or stretch.events or (end != start and self.is_note_due):
            with self.advancing(end, in_contact=in_contact):
                pass
        self.link = replace(self.link, position=end)
        return 0 if stretch.more else _IDLE_SECONDS

    def _is_ours_to_send(self, event: Event) -> bool:
        return is_covered(event.asset.uri, self.link.peer.forward)

    def _offer(self, remote: Remote, crossing: Crossing, may_be_there: bool) -> str | None:
        """Gives the reason, if it is refused for good."""
        reason = None
        try:
            remote.send(crossing, may_be_there)
        except RefusedError as error:
            reason = str(error)
        except UnreachableError as error:
            # A peer that greets us, and then crashes on one event each time, would hold up all.
            self._server_errors += error.status == HTTPStatus.INTERNAL_SERVER_ERROR
            if self._server_errors < MAX_SERVER_ERRORS:
                raise
            reason = f"{error} It did so {MAX_SERVER_ERRORS} times."
        self._server_errors = 0
        return reason

    def _settle(self, tx: Transaction, crossing: Crossing, reason: str | None) -> None:
        if reason is None:
            peers.forget_refusal(tx, self.link, crossing)
            return
        name, now = self.link.peer.name, datetime.now(UTC)
        peers.keep_refusal(tx, Refusal(name, self.link.direction, crossing, now, reason))
        _log.warning("Peer %s refused an event of %s: %s", name, crossing.uri, reason)


def _crossing(event: Event) -> Crossing:
    shared = {name: getattr(event, name) for name in Sighting.__struct_fields__ if name != "uri"}
    return crossing_of(Sighting(**shared), event.asset.uri)
