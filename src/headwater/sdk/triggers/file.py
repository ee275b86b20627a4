"""Triggers that wait for files, for a deferred task or as an asset's watcher."""

import contextlib
import glob
import hashlib
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any

from headwater.model.queries import GetEvents
from headwater.sdk import channel
from headwater.sdk.awaitables import off_loop
from headwater.sdk.triggers.base import BaseEventTrigger, TriggerEvent

_RECENT_EVENTS = 100

Version = dict[str, Any]
"""A file's path, size and time of change: the payload of its event."""


def matching_files(pattern: str, recursive: bool) -> Iterator[str]:
    """The files that match, and those anywhere under a folder that matches."""
    for path in glob.iglob(pattern, recursive=recursive):
        if os.path.isfile(path):
            yield path
        for folder, _, names in os.walk(path):
            yield from (os.path.join(folder, name) for name in names)


class FileTrigger(BaseEventTrigger):
    """Fires when a file matches a path or glob pattern.

    As a watcher it gives one event for each new or changed file, once two looks in a row have
    found it the same. What it has announced is kept in the asset's state store.
    """

    def __init__(
        self, filepath: str, recursive: bool = False, poke_interval: float = 5.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filepath = os.fspath(filepath)
        self.recursive = recursive
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("filepath", "recursive", "poke_interval")
        return f"{__name__}.FileTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        if self.asset_state_store is not None:
            async for version in self._changes():
                yield TriggerEvent(version)
            return
        while not await off_loop(any, matching_files(self.filepath, self.recursive)):
            await _pause(self.poke_interval)
        yield TriggerEvent(True)

    async def _changes(self) -> AsyncIterator[Version]:
        store = self.asset_state_store
        # An event commits before the note of it, and a crash may have come between the two.
        query = GetEvents(store.pointer, ascending=False, limit=_RECENT_EVENTS)
        unnoted = [event.extra.get("payload") for event in await off_loop(channel.ask, query)]
        previous: dict[str, Version] = {}
        announced: dict[str, Version] = {}
        while True:
            current = await off_loop(self._versions)
            for path, version in current.items():
                if version != previous.get(path) or version == announced.get(path):
                    continue
                key = f"file:{hashlib.sha256(os.fsencode(path)).hexdigest()}"
                if await store.aget(key) != version:
                    if path in announced or version not in unnoted:
                        yield version
                    await store.aset(key, version)
                announced[path] = version
            announced = {path: announced[path] for path in announced.keys() & current.keys()}
            previous = current
            await _pause(self.poke_interval)

    def _versions(self) -> dict[str, Version]:
        versions = {}
        for path in sorted(matching_files(self.filepath, self.recursive)):
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(path)
                versions[path] = {
                    "filepath": os.fsencode(path).decode(errors="backslashreplace"),
                    "size": status.st_size,
                    "modified_ns": status.st_mtime_ns,
                }
        return versions


class FileDeleteTrigger(BaseEventTrigger):
    """Fires when a file appears, and deletes it."""

    def __init__(self, filepath: str, poke_interval: float = 5.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filepath = os.fspath(filepath)
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"filepath": self.filepath, "poke_interval": self.poke_interval}
        return f"{__name__}.FileDeleteTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """A watcher moves the file aside until its event is stored, so that a crash loses none."""
        folder, name = os.path.split(self.filepath)
        taken = os.path.join(folder, f".{name}.taken")
        while True:
            if not await off_loop(self._take, taken):
                await _pause(self.poke_interval)
            elif self.asset_state_store is None:
                _remove(taken)
                yield TriggerEvent(self._payload())
                return
            else:
                yield TriggerEvent(self._payload())
                _remove(taken)

    def _take(self, taken: str) -> bool:
        if not os.path.lexists(taken) and os.path.isfile(self.filepath):
            with contextlib.suppress(FileNotFoundError):
                os.rename(self.filepath, taken)
        return os.path.lexists(taken)

    def _payload(self) -> Any:
        return True


class DirectoryFileDeleteTrigger(FileDeleteTrigger):
    """The same, with the file's path as the payload."""

    def __init__(self, *, directory: str, filename: str, poke_interval: float = 5.0) -> None:
        super().__init__(os.path.join(directory, filename), poke_interval)
        self.directory = os.fspath(directory)
        self.filename = filename

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("directory", "filename", "poke_interval")
        return f"{__name__}.DirectoryFileDeleteTrigger", {n: getattr(self, n) for n in names}

    def _payload(self) -> Any:
        return {"filepath": self.filepath}


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


async def _pause(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)
