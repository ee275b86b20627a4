"""What a watcher and a forwarder share: connecting, backing off, and noting how the link stands."""

import contextlib
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from headwater.model.errors import HeadwaterError
from headwater.model.peers import PeerKind, PeerLink, Position
from headwater.peers.logins import login_for
from headwater.peers.on_airflow import OnAirflow
from headwater.peers.on_headwater import OnHeadwater
from headwater.peers.protocol import Remote
from headwater.peers.wire import Wire
from headwater.store.database import Database, Transaction
from headwater.store.peers import put_link

RETRIES_AT_ONCE = 100
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0
# A link with nothing to do leaves the store's write lock to the scheduler.
_NOTE_EVERY = timedelta(seconds=30)

_log = logging.getLogger("headwater.peers")


class Duty(ABC):
    def __init__(self, link: PeerLink, database: Database) -> None:
        self.link, self.database = link, database
        self._wire: Wire | None = None
        self._remote: Remote | None = None
        self._pause_seconds = _FIRST_PAUSE_SECONDS
        self._noted_at: datetime | None = None

    @abstractmethod
    def work(self, remote: Remote, is_new: bool) -> float:
        """One stretch of events. Gives the seconds to wait before the next."""

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(self.step()):
            pass
        self.hang_up()

    def step(self) -> float:
        """Gives the seconds to wait before the next."""
        try:
            is_new = self._remote is None
            self._remote = self._remote or self._connect()
            pause = self.work(self._remote, is_new)
        except HeadwaterError as error:
            return self._back_off(str(error))
        except Exception as error:
            _log.exception("The link to peer %s failed.", self.link.peer.name)
            return self._back_off(f"Headwater failed with {type(error).__name__}; see its log.")
        self._pause_seconds = _FIRST_PAUSE_SECONDS
        return pause

    def hang_up(self) -> None:
        if self._wire is not None:
            self._wire.close()
        self._wire = self._remote = None

    @property
    def is_note_due(self) -> bool:
        return self._noted_at is None or datetime.now(UTC) - self._noted_at > _NOTE_EVERY

    @contextlib.contextmanager
    def advancing(self, position: Position, *, in_contact: bool = True) -> Iterator[Transaction]:
        """The position commits with whatever the block writes."""
        now, old = datetime.now(UTC), self.link
        new = replace(old, position=position, problem=None, failing_since=None)
        new = replace(new, contact_at=now) if in_contact else new
        with self.database.write() as tx:
            yield tx
            put_link(tx, new)
        self.link, self._noted_at = new, now
        if old.problem:
            _log.warning("Peer %s (%s) answers again.", old.peer.name, old.direction)

    def _connect(self) -> Remote:
        peer = self.link.peer
        self._wire = Wire(peer.url, login_for(peer, self.database))
        return (OnHeadwater if peer.kind is PeerKind.HEADWATER else OnAirflow)(peer, self._wire)

    def _back_off(self, problem: str) -> float:
        self.hang_up()
        self._noted_at = None
        if problem != (old := self.link).problem:
            _log.warning("Peer %s (%s): %s", old.peer.name, old.direction, problem)
            failing = replace(
                old, problem=problem, failing_since=old.failing_since or datetime.now(UTC)
            )
            # The store may be what is failing. It is then told at the next attempt.
            with contextlib.suppress(HeadwaterError):
                with self.database.write() as tx:
                    put_link(tx, failing)
                self.link = failing
        pause = self._pause_seconds
        self._pause_seconds = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return pause
