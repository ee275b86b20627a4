"""What the scheduler needs of whatever runs user code. No method blocks, except `wait`."""

from collections.abc import Collection
from typing import Protocol

from headwater.model.base import Record
from headwater.model.jobs import CancelTrigger, Job, SendAlert, StartTrigger
from headwater.model.notices import Notice, ProcessId
from headwater.model.remote import Survey


class Code(Record, frozen=True):
    """A DAG file as it is now, or, with `source`, as it was when a run began."""

    file: str
    source: str | None = None


class Executor(Protocol):
    def wait(self, timeout_seconds: float, also: Collection[int] = ()) -> list[Notice]:
        """Block until there are notices, a descriptor in `also` is readable, or time is up."""

    def files(self) -> Collection[str] | None:
        """The DAG files that are there now; None until the first scan is done."""

    def is_settled(self, patience_seconds: float) -> bool:
        """Whether every file has been told of, except imports that have taken longer than this."""

    def secrets_changed(self, variables: Collection[str], connections: Collection[str]) -> None:
        """Reload the files that read any of these while they were imported."""

    def warm(self, file: str) -> None:
        """Have a fresh warm parent ready for this file, if there is room."""

    def fork(self, ticket: int, code: Code) -> None:
        """Leads to `Forked` and later `Exited`, or to `NotForked`."""

    def fork_triggerer(self, ticket: int) -> None:
        """As `fork`, for the one process that runs triggers."""

    def fork_courier(self, ticket: int) -> None:
        """As `fork`, for a process that sends one alert and has imported no DAG file."""

    def send(self, ticket: int, message: Job | SendAlert | StartTrigger | CancelTrigger) -> None:
        """Give a forked process its work. Does nothing if it has gone."""

    def kill(self, ticket: int, grace_seconds: float) -> None:
        """SIGTERM, then SIGKILL for its whole session. A fork not made yet is called off."""

    def kill_orphan(self, process: ProcessId) -> None:
        """End what is left of a session that an earlier scheduler started."""

    def close(self) -> None:
        """End every process at once, and wait until they are gone."""


class Broker(Protocol):
    """It may lose, repeat or delay any message. No method blocks or raises."""

    label: str

    def publish(self, queue: str, token: str) -> None: ...

    def survey(self, queues: Collection[str]) -> Survey | None:
        """Begin a survey of these queues. Gives the one before, if that is done."""
