"""Reading an attempt's log a piece at a time, while it may still grow."""

import codecs
import os

from headwater.model.base import Record
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, TaskState
from headwater.store import tasks
from headwater.store.database import Transaction

TAIL_BYTES = 512 * 1024


class LogPiece(Record, frozen=True):
    text: str
    next_offset: int


def log_size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def read_on(path: str, offset: int) -> LogPiece:
    """At most `TAIL_BYTES`: a reader further behind skips to the first whole line of them."""
    try:
        with open(path, "rb") as file:
            start = max(offset, file.seek(0, os.SEEK_END) - TAIL_BYTES)
            file.seek(start)
            data = file.read(TAIL_BYTES)
    except OSError:
        return LogPiece("", offset)
    cut = data.find(b"\n", 0, 4096) + 1 if start > offset else 0
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data[cut:])
    if start > offset:
        text = f"\n[{start + cut - offset:,} bytes are left out. The download has them.]\n{text}"
    return LogPiece(text, start + len(data) - len(decoder.getstate()[0]))


def attempt_is_over(tx: Transaction, run: Run, instance: TaskInstance, try_number: int) -> bool:
    """A task that sleeps goes on in the same log; a retry or a clear begins another."""
    for now in tasks.list_instances(tx, run.id, [instance.task_id]):
        if now.id == instance.id:
            between_tries = now.state in (TaskState.UP_FOR_RETRY, TaskState.NONE)
            ended = now.state in FINISHED or (between_tries and now.try_number == try_number)
            return ended or now.try_number > try_number
    return True
