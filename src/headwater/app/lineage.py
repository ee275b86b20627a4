"""The scheduler's end of OpenLineage: a bounded queue, which a thread feeds to the sender.

The sender is a process of its own, as building and posting events in a thread would compete
with the scheduler for the interpreter.
"""

import contextlib
import importlib.util
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from headwater.model.base import encode
from headwater.model.errors import HeadwaterError
from headwater.model.happenings import Happening, Trouble
from headwater.model.lineage import Milestone
from headwater.model.settings import Settings
from headwater.rules.lineage import milestone_of

MAX_WAITING = 10_000
_LAST_EVENTS_SECONDS = 3.0
_RESTART_PAUSE_SECONDS = 5.0


class LineageQueue:
    """A listener that passes everything on to `listener`, and never waits."""

    def __init__(self, settings: Settings, listener: Callable[[Happening], None]) -> None:
        if importlib.util.find_spec("openlineage") is None:
            raise HeadwaterError(
                "openlineage_url needs the openlineage-python package. Install Headwater's "
                "`lineage` extra."
            )
        self._settings, self._listener = settings, listener
        self._waiting: queue.SimpleQueue[Milestone | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_dropping = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._feed, name="lineage", daemon=True)
        self._thread.start()

    def __call__(self, happening: Happening) -> None:
        self._listener(happening)
        if (milestone := milestone_of(happening)) is None:
            return
        if (waiting := self._waiting.qsize()) < MAX_WAITING:
            self._waiting.put(milestone)
            self._is_dropping &= waiting > 0
        elif not self._is_dropping:
            self._is_dropping = True
            text = f"{MAX_WAITING:,} OpenLineage events are waiting, so newer ones are dropped."
            self._listener(Trouble(milestone.at, text))

    def close(self) -> None:
        deadline = time.monotonic() + _LAST_EVENTS_SECONDS
        self._waiting.put(None)
        self._thread.join(_LAST_EVENTS_SECONDS)
        self._closed.set()
        if (process := self._process) is not None:
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _feed(self) -> None:
        milestone = self._waiting.get()
        while milestone is not None:
            with contextlib.suppress(OSError), self._start() as process:
                assert process.stdin is not None
                process.stdin.write(encode(self._settings) + b"\n")
                while milestone is not None:
                    process.stdin.write(encode(milestone) + b"\n")
                    process.stdin.flush()
                    milestone = self._waiting.get()
            if milestone is not None and self._closed.wait(_RESTART_PAUSE_SECONDS):
                return

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "headwater.app.lineage_sender"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        return self._process
