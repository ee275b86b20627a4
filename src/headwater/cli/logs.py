"""`headwater tasks logs`."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.shapes import instance_row
from headwater.cli.values import COUNT
from headwater.model.commands import Text
from headwater.model.errors import NotFoundError
from headwater.model.logs import task_log
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED

if TYPE_CHECKING:
    from headwater.store.database import Database

_POLL_SECONDS = 0.2
_CHUNK_BYTES = 1 << 20


@click.command()
@click.argument("dag_id")
@click.argument("task_id")
@click.argument("run", required=False)
@click.option("--map-index", type=int, help="Which instance of a mapped task.")
@click.option("--iteration", type=COUNT, help="Of a task in a loop. [default: the last]")
@click.option("-n", "--try-number", "--try", type=COUNT, help="[default: the last]")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the task has finished.")
@invoked
def logs(
    call: Invocation,
    dag_id: str,
    task_id: str,
    run: str | None,
    try_number: int | None,
    follow: bool,
    **which: int | None,
) -> None:
    """Print a task's log.

    RUN is a run id or a logical date; by default, the latest run.
    """
    from headwater.operations.lookup import require_instance, require_run

    with call.store() as database:
        with database.read() as tx:
            found = require_run(tx, dag_id, run, call.local_now)

        def current() -> TaskInstance:
            with database.read() as tx:
                return require_instance(tx, found, task_id, **which)

        def reader_of(number: int | None) -> _Reader:
            return _Reader(database, task_log(call.settings.home, found, current(), number))

        if follow:
            pieces = _follow(call, reader_of, current, try_number)
        else:
            reader, instance = reader_of(try_number), current()
            if instance.state in FINISHED:
                _await_last_lines(call, reader, instance)
            if not reader.log.exists():
                raise _missing(reader.log.path, found, instance, try_number)
            pieces = reader.more()
        if call.out.for_programs:
            text = "".join(pieces)
            row = instance_row(found, current())
            call.out.document(row | {"try_number": try_number or row["try_number"], "log": text})
        else:
            for piece in pieces:
                call.out.show(Text(piece))


class _Reader:
    """Keeps its place in a log."""

    def __init__(self, database: Database, path: str) -> None:
        from headwater.operations.log_sources import Log

        self.log = Log(database, path)
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def more(self) -> Iterator[str]:
        from headwater.operations.log_sources import gap_notice

        while (stretch := self.log.read(self._offset, _CHUNK_BYTES)).data:
            self._offset += stretch.left_out + len(stretch.data)
            yield gap_notice(stretch.left_out) + self._decoder.decode(stretch.data)


def _missing(path: str, run: Run, instance: TaskInstance, try_number: int | None) -> NotFoundError:
    if try_number and try_number > instance.try_number:
        cause = f"its last try is {instance.try_number}"
    elif instance.try_number == 0:
        cause = f"it has not run, and its state is {instance.state}"
    else:
        cause = f"it needed no process, or {path} was deleted or is on another machine"
    return NotFoundError(
        f"Task {instance.task_id!r} has no such log in run {run.run_id!r}: {cause}."
    )


def _await_last_lines(call: Invocation, reader: _Reader, instance: TaskInstance) -> None:
    from headwater.operations.log_tails import lag_seconds

    ended = instance.end_date or instance.start_date
    if seconds := lag_seconds(reader.log, ended, datetime.now(UTC)):
        call.pause(seconds)


def _follow(
    call: Invocation,
    reader_of: Callable[[int], _Reader],
    current: Callable[[], TaskInstance],
    first_try: int | None,
) -> Iterator[str]:
    """Goes on through retries."""
    number = first_try or max(current().try_number, 1)
    reader = reader_of(number)
    while True:
        # The state is read first, so that what was written before the end is not missed.
        instance = current()
        yield from reader.more()
        if number >= instance.try_number and instance.state not in FINISHED:
            call.pause(_POLL_SECONDS)
            continue
        _await_last_lines(call, reader, instance)
        yield from reader.more()
        if number >= instance.try_number:
            return
        number += 1
        reader = reader_of(number)
