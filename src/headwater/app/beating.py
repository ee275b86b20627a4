"""The thread that beats for a scheduler, so that a long turn is not taken for its death."""

import contextlib
import logging
import threading
import time

from headwater.model.errors import DeposedError, HeadwaterError, UnavailableError
from headwater.scheduler.candidacy import Candidacy

LOOK_SECONDS = 0.25
_HANG_SECONDS = 300.0
"""A loop that has not come round for this long is hung, and a standby would do better."""
_EXIT_SECONDS = 2.0
_LOG = logging.getLogger(__name__)


class Beater:
    def __init__(self, candidacy: Candidacy) -> None:
        self.outage: str | None = None
        self._candidacy = candidacy
        self._closed = threading.Event()
        self._came_round_at = time.monotonic()
        self._thread = threading.Thread(target=self._keep_beating, name="beats", daemon=True)
        self._beat()
        self._thread.start()

    def note_progress(self) -> None:
        self._came_round_at = time.monotonic()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_EXIT_SECONDS)

    def _keep_beating(self) -> None:
        while not self._closed.wait(self._candidacy.pause_seconds):
            if time.monotonic() - self._came_round_at < _HANG_SECONDS:
                self._beat()
        with contextlib.suppress(HeadwaterError):
            self._candidacy.withdraw()

    def _beat(self) -> None:
        try:
            self._candidacy.beat()
            self.outage = None
        except UnavailableError as error:
            self.outage = str(error)
        except DeposedError:
            pass  # The scheduler's own thread finds it out before it does anything more.
        except Exception:
            _LOG.exception("A beat failed. The next is tried as usual.")
