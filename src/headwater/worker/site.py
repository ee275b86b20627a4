"""What a worker's threads share, and their way to the one thread that may use the executor."""

import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from headwater.executors.local import LocalExecutor
from headwater.model.settings import Settings
from headwater.worker.servers import Servers

Say = Callable[[Literal["info", "warning"], str], None]


class Doorbell:
    """A descriptor that any thread can make readable."""

    def __init__(self) -> None:
        self.descriptor, self._writer = os.pipe()
        os.set_blocking(self.descriptor, False)
        os.set_blocking(self._writer, False)

    def ring(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._writer, b".")

    def clear(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.descriptor, 65536)


class Chores:
    def __init__(self) -> None:
        self.bell = Doorbell()
        self._waiting: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def add(self, chore: Callable[..., object], *arguments: Any) -> None:
        self._waiting.put(functools.partial(chore, *arguments))
        self.bell.ring()

    def do_all(self) -> None:
        self.bell.clear()
        while not self._waiting.empty():
            self._waiting.get()()


@dataclass(frozen=True, slots=True)
class Site:
    id: str
    name: str
    settings: Settings
    executor: LocalExecutor
    servers: Servers
    say: Say
    chores: Chores = field(default_factory=Chores)
    stopping: threading.Event = field(default_factory=threading.Event)
    """Nothing more is to be claimed."""
    closed: threading.Event = field(default_factory=threading.Event)
