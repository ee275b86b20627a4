"""Telling a follower which log files this machine's processes are writing."""

from collections.abc import Collection, Hashable
from typing import Protocol

from headwater.executors.local import LocalExecutor
from headwater.model.jobs import CancelTrigger, Job, SendAlert, StartTrigger
from headwater.model.notices import Exited, Notice


class LogFollower(Protocol):
    def follow(self, writer: Hashable, path: str) -> None: ...

    def release(self, writer: Hashable) -> None:
        """It has written its last line."""


class FollowedExecutor(LocalExecutor):
    """Until it is given a follower, it is a plain `LocalExecutor`."""

    _logs: LogFollower | None = None

    def follow_logs(self, follower: LogFollower) -> None:
        self._logs = follower
        self._writers: dict[int, set[str | None]] = {}
        """By ticket: the keys of its triggers, or None for a job."""

    def send(self, ticket: int, message: Job | SendAlert | StartTrigger | CancelTrigger) -> None:
        super().send(ticket, message)
        if self._logs is None:
            return
        if isinstance(message, CancelTrigger):
            self._writers.get(ticket, set()).discard(message.key)
            self._logs.release((ticket, message.key))
        elif path := getattr(message, "log_path", None):
            key = message.key if isinstance(message, StartTrigger) else None
            self._writers.setdefault(ticket, set()).add(key)
            self._logs.follow((ticket, key), path)

    def wait(self, timeout_seconds: float, also: Collection[int] = ()) -> list[Notice]:
        notices = super().wait(timeout_seconds, also)
        if self._logs is not None:
            for notice in notices:
                if isinstance(notice, Exited):
                    self._release(self._logs, notice.ticket)
        return notices

    def close(self) -> None:
        super().close()
        if self._logs is not None:
            for ticket in list(self._writers):
                self._release(self._logs, ticket)

    def _release(self, follower: LogFollower, ticket: int) -> None:
        for key in self._writers.pop(ticket, ()):
            follower.release((ticket, key))
