"""Reading the whole of an attempt's log, in pages that leave nothing out."""

import codecs
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from headwater.model.errors import NotFoundError
from headwater.model.logs import task_log
from headwater.model.runs import Run, TaskInstance
from headwater.operations.log_sources import Log, gap_notice
from headwater.operations.log_tails import attempt_is_over, lag_seconds
from headwater.store.database import Database

PAGE_BYTES = 4 * 1024 * 1024


class AttemptLog(NamedTuple):
    source: Log
    size: int
    is_over: bool


class LogPage(NamedTuple):
    text: str
    next_offset: int
    is_last: bool
    """The attempt is over, and nothing follows."""


def find_log(
    database: Database, home: str, run: Run, instance: TaskInstance, try_number: int, now: datetime
) -> AttemptLog:
    """Try 0 is the latest. The log of the try that is about to begin is empty."""
    wanted = try_number or max(instance.try_number, 1)
    if wanted > max(instance.try_number, 1):
        raise NotFoundError(
            f"Task {instance.task_id!r} has no try {wanted}. Its latest is {instance.try_number}."
        )
    # Asked first, so that no line can be written between the measuring and the end.
    with database.read() as tx:
        is_over = attempt_is_over(tx, run, instance, wanted)
    log = Log(database, task_log(home, run, instance, wanted))
    is_over = is_over and not lag_seconds(log, instance.end_date or instance.start_date, now)
    return AttemptLog(log, log.size(), is_over)


def read_page(log: AttemptLog, offset: int, max_bytes: int = PAGE_BYTES) -> LogPage:
    """It ends with a whole line, unless one line is longer than a page or the log ends first."""
    if offset >= log.size:
        return LogPage("", offset, log.is_over)
    left_out, data = log.source.read(offset, min(max_bytes, log.size - offset))
    offset += left_out
    is_cut = len(data) == max_bytes
    if is_cut and offset + len(data) < log.size:
        data = data[: data.rfind(b"\n") + 1] or data
    is_last = log.is_over and offset + len(data) >= log.size
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    before_a_gap = not is_cut and offset + len(data) < log.size
    text = gap_notice(left_out) + decoder.decode(data, final=is_last or before_a_gap)
    return LogPage(text, offset + len(data) - len(decoder.getstate()[0]), is_last)


def read_pages(log: AttemptLog, offset: int) -> Iterator[str]:
    """All that it held when it was found."""
    while (page := read_page(log, offset)).text:
        yield page.text
        offset = page.next_offset
