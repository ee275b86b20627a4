"""What an executor tells the scheduler. A ticket is the scheduler's own name for a process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from headwater.model.framing import Question
from headwater.model.loading import Basis, FileLoad


@dataclass(frozen=True, slots=True)
class ProcessId:
    """Enough to find a process again after a restart, and to tell it from a later namesake."""

    pid: int
    started: float


@dataclass(frozen=True, slots=True)
class Loaded:
    """A file was imported, or failed to be, with a result other than the last one told."""

    load: FileLoad


@dataclass(frozen=True, slots=True)
class Removed:
    file: str


@dataclass(frozen=True, slots=True)
class Based:
    """What the last `Loaded` of a file rests on now. It is worth keeping for the next start."""

    file: str
    basis: Basis


@dataclass(frozen=True, slots=True)
class Recalling:
    """The executor is starting, and would know which files the store is up to date with."""

    reply: Callable[[Mapping[str, Basis]], None]


@dataclass(frozen=True, slots=True)
class Forked:
    """The process exists and waits for its job. No user code has run in it."""

    ticket: int
    process: ProcessId


@dataclass(frozen=True, slots=True)
class NotForked:
    ticket: int
    reason: str
    file_broken: bool = False
    """The code did not load; else the cause is passing, such as a warm parent that died."""


@dataclass(frozen=True, slots=True)
class Asked:
    """A process waits for an answer. An import has no ticket."""

    ticket: int | None
    question: Question
    reply: Callable[[object], None]
    """Takes the answer, or a `HeadwaterError` to raise in the asker."""


@dataclass(frozen=True, slots=True)
class Exited:
    """The process and its whole session are gone. It comes after all of the ticket's `Asked`."""

    ticket: int
    how: str
    """Such as `exited with code 3` or `was killed by SIGKILL`."""


Notice = Loaded | Removed | Based | Recalling | Forked | NotForked | Asked | Exited
