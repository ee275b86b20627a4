"""The scheduler's last word in the log of an attempt that could not have its own."""

import contextlib
from datetime import datetime
from pathlib import Path


def note_line(now: datetime, text: str) -> str:
    return f"[{now.isoformat(timespec='milliseconds')}] ERROR - {text}\n"


def add_note(path: str, now: datetime, text: str) -> None:
    # The reason is in the store as well, so a full disk loses nothing here.
    with contextlib.suppress(OSError):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a", encoding="utf-8") as log:
            log.write(note_line(now, text))
