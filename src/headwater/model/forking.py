"""What the local executor and the processes of its tree say to each other."""

from headwater.model.base import Variant
from headwater.model.loading import FileLoad
from headwater.model.settings import RunnerSettings

Stamp = str | None
"""Differs whenever a file's content or a folder's listing does. None if the path is missing."""


class Fork(Variant, frozen=True):
    """To the zygote or a warm parent, with the new process's socket attached."""

    id: int
    spawn: bool = False
    """The child starts a new interpreter."""


class Started(Variant, frozen=True):
    id: int
    pid: int
    at: float
    """In seconds since the epoch."""


class Ended(Variant, frozen=True):
    """The child and its session are gone. Without a `Started`, it could not be made."""

    id: int
    how: str


class Import(Variant, frozen=True):
    """To a child of the zygote, with a pipe attached for its stack, should the import not end."""

    settings: RunnerSettings
    file: str
    timeout_seconds: float
    source: str | None = None


class Imported(Variant, frozen=True):
    """From now on the process forks on request or, if that is not safe, does one job itself."""

    load: FileLoad
    stamps: dict[str, Stamp]
    """Of `load.opened`, as each was when the import read it."""


class ServeTriggers(Variant, frozen=True):
    settings: RunnerSettings


class ServeAlert(Variant, frozen=True):
    settings: RunnerSettings


class LimberUp(Variant, frozen=True):
    """To a process that was forked ahead of need: there is time to get ready for its job."""


class MakeLogFolder(Variant, frozen=True):
    """To such a process, while the commit that gives it a task is under way."""

    log_path: str


class Spent(Variant, frozen=True):
    """From a process that has finished and holds nothing. It ends when it is hung up on."""


class Vacant(Variant, frozen=True):
    """From a process that has finished with a task that shares it, and could take another."""


class Branch(Variant, frozen=True):
    """From a process that user code forked, with a socket attached for its own queries."""
