"""Recording a peer's events here."""

import time
from datetime import UTC, datetime

from msgspec.structs import replace

from headwater.model.peers import PeerLink
from headwater.operations.arrivals import take_in
from headwater.peers.duty import RETRIES_AT_ONCE, Duty
from headwater.peers.protocol import Remote
from headwater.rules.crossings import leaving
from headwater.store.database import Database
from headwater.store.peers import refusals_to_retry

# A backlog goes in by short commits with gaps, so that the scheduler gets its turns to write.
_EVENTS_PER_COMMIT = 20
_GAP_SECONDS = 0.05


class Watcher(Duty):
    def __init__(self, link: PeerLink, database: Database) -> None:
        super().__init__(link, database)
        self._had: set[tuple[str, str]] = set()

    def work(self, remote: Remote, is_new: bool) -> float:
        peer, start = self.link.peer, self.link.position
        haul = remote.fetch(start)
        with self.database.read() as tx:
            due = [each.crossing for each in refusals_to_retry(tx, self.link, RETRIES_AT_ONCE)]
        due += [leaving(c, peer.url) for c in haul.crossings if (c.uri, c.origin) not in self._had]
        if not (due or self.is_note_due):
            self.link = replace(self.link, position=haul.position)
        for first in range(0, len(due) or self.is_note_due, _EVENTS_PER_COMMIT):
            is_last = first + _EVENTS_PER_COMMIT >= len(due)
            with self.advancing(haul.position if is_last else start) as tx:
                for crossing in due[first : first + _EVENTS_PER_COMMIT]:
                    take_in(tx, self.link, crossing, datetime.now(UTC))
            if not is_last:
                time.sleep(_GAP_SECONDS)
        self._had = {(each.uri, each.origin) for each in haul.crossings}
        return _GAP_SECONDS if haul.more else peer.poll.total_seconds()
