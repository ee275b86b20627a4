"""Reading an attempt's log a piece at a time, while it may still grow."""

import codecs
from datetime import datetime, timedelta

from headwater.model.base import Record
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED, TaskState
from headwater.operations.log_sources import Log, gap_notice
from headwater.store import tasks
from headwater.store.database import Transaction

TAIL_BYTES = 512 * 1024
_LAG = timedelta(seconds=3)
"""Results do not wait for logs, so the last lines reach the store a little after the end."""


class LogPiece(Record, frozen=True):
    text: str
    next_offset: int


def read_on(log: Log, offset: int) -> LogPiece:
    """At most `TAIL_BYTES`: a reader further behind skips to the first whole line of them."""
    size = log.size()
    if size <= offset:
        return LogPiece("", offset)
    start = max(offset, size - TAIL_BYTES)
    left_out, data = log.read(start, TAIL_BYTES)
    cut = data.find(b"\n", 0, 4096) + 1 if start > offset else 0
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = gap_notice(left_out) + decoder.decode(data[cut:])
    if start > offset:
        text = f"\n[{start + cut - offset:,} bytes are left out. The download has them.]\n{text}"
    return LogPiece(text, start + left_out + len(data) - len(decoder.getstate()[0]))


def attempt_is_over(tx: Transaction, run: Run, instance: TaskInstance, try_number: int) -> bool:
    """A task that sleeps goes on in the same log; a retry or a clear begins another."""
    for now in tasks.list_instances(tx, run.id, [instance.task_id]):
        if now.id == instance.id:
            between_tries = now.state in (TaskState.UP_FOR_RETRY, TaskState.NONE)
            ended = now.state in FINISHED or (between_tries and now.try_number == try_number)
            return ended or now.try_number > try_number
    return True


def lag_seconds(log: Log, ended: datetime | None, now: datetime) -> float:
    """How much longer lines may arrive from an attempt that is over."""
    left = _LAG - abs(now - ended) if ended else timedelta(0)
    return left.total_seconds() if left > timedelta(0) and log.may_lag() else 0.0
