"""Following a log file as it grows, to send its bytes to the store."""

import contextlib
import os
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from headwater.model.logs import KEPT_END_BYTES, KEPT_START_BYTES

BYTES_AT_ONCE = 1024 * 1024

Span = tuple[int, bytes]
"""An offset in the file, and the bytes there."""


def source_of(home: str) -> str:
    """A name for the log files under this home, which no other disk's have."""
    note = Path(home, "logs", ".source")
    if not note.exists():
        note.parent.mkdir(parents=True, exist_ok=True)
        draft = note.with_suffix(f".{secrets.token_hex(8)}")
        draft.write_text(draft.suffix[1:])
        with contextlib.suppress(FileExistsError):
            os.link(draft, note)
        draft.unlink()
    return note.read_text()


class LogTail:
    """`pending` gives the same bytes again until `confirm` is told that they have arrived."""

    def __init__(self, path: str, offset: int = 0) -> None:
        self._path, self._offset = path, offset
        self._sent: dict[int, tuple[int, int]] = {}
        """The length and checksum at each offset."""

    def pending(self, *, is_over: bool = False) -> list[Span]:
        """At most `BYTES_AT_ONCE` that are new. What the store would not keep is skipped.

        Once the writer has ended, it also gives what has changed since it was sent: the runner
        blots secrets out of the file last of all.
        """
        try:
            with open(self._path, "rb") as file:
                return [*self._news(file)] or [*(self._changes(file) if is_over else ())]
        except OSError:
            return []

    def confirm(self, spans: list[Span]) -> None:
        for offset, data in spans:
            self._sent[offset] = (len(data), zlib.crc32(data))
            self._offset = max(self._offset, offset + len(data))
        if self._offset > KEPT_START_BYTES + KEPT_END_BYTES:
            dropped = range(KEPT_START_BYTES, self._offset - KEPT_END_BYTES - BYTES_AT_ONCE)
            self._sent = {at: sent for at, sent in self._sent.items() if at not in dropped}

    def _news(self, file: BinaryIO) -> Iterator[Span]:
        offset = self._offset
        if offset >= KEPT_START_BYTES:
            offset = max(offset, file.seek(0, os.SEEK_END) - KEPT_END_BYTES)
        file.seek(offset)
        if data := file.read(BYTES_AT_ONCE):
            yield offset, data

    def _changes(self, file: BinaryIO) -> Iterator[Span]:
        room = BYTES_AT_ONCE
        for offset, (length, checksum) in self._sent.items():
            file.seek(offset)
            data = file.read(length)
            if len(data) == length and zlib.crc32(data) != checksum:
                if (room := room - length) < 0:
                    return
                yield offset, data
