"""Hearing from the operating system that something has changed in some folders."""

import contextlib
import os
import queue
import threading
from collections.abc import Set

_QUIET_MS = 50
_MAX_BATCH_MS = 500
_CONFIRM_MS = 200


class FolderWatch:
    """A thread that only listens. Its descriptor becomes readable when there is news.

    Folders are watched singly, never as trees, so that a virtual environment or the store's own
    writes cost nothing. Where the system cannot watch, there is no news, and the caller's poll
    finds the changes.
    """

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self._write, False)
        self._news: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._folders: frozenset[str] = frozenset()
        self._interrupt = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="folder-watch", daemon=True)
        self._thread.start()

    def fileno(self) -> int:
        return self._read

    def watch(self, folders: Set[str]) -> None:
        if folders != self._folders:
            self._folders = frozenset(folders)
            self._interrupt.set()

    def take(self) -> set[str | None]:
        """The paths that changed. None stands for any: changes may have gone unheard."""
        with contextlib.suppress(BlockingIOError):
            os.read(self._read, 65536)
        paths = set()
        while not self._news.empty():
            paths.add(self._news.get())
        return paths

    def close(self) -> None:
        self._closed = True
        self._interrupt.set()
        self._thread.join()
        os.close(self._read)
        os.close(self._write)

    def _run(self) -> None:
        while not self._closed:
            self._interrupt.wait()
            self._interrupt.clear()
            folders = [folder for folder in self._folders if os.path.isdir(folder)]
            if folders and not self._closed:
                with contextlib.suppress(OSError, RuntimeError, ValueError):
                    self._listen(folders)

    def _listen(self, folders: list[str]) -> None:
        import watchfiles

        batches = watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=_MAX_BATCH_MS,
            step=_QUIET_MS,
            stop_event=self._interrupt,
            rust_timeout=_CONFIRM_MS,
            yield_on_timeout=True,
            recursive=False,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            paths: set[str | None] = {path for _, path in batch}
            if number == 0:
                paths.add(None)
            for path in paths:
                self._news.put(path)
            if paths:
                with contextlib.suppress(BlockingIOError):
                    os.write(self._write, b".")
            if any(path in folders for change, path in batch if change == change.deleted):
                # A folder that is put back under the same name needs a new watch.
                self._interrupt.set()
