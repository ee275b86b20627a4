"""`headwater tasks logs`."""

import codecs
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.shapes import instance_row
from headwater.cli.values import COUNT
from headwater.model.commands import Text
from headwater.model.errors import NotFoundError
from headwater.model.logs import task_log
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import FINISHED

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

        home = call.settings.home
        if follow:
            pieces = _follow(call, found, current, try_number)
        else:
            pieces = _Log(_existing_log(home, found, current(), try_number)).more()
        if call.out.for_programs:
            text = "".join(pieces)
            row = instance_row(found, current())
            call.out.document(row | {"try_number": try_number or row["try_number"], "log": text})
        else:
            for piece in pieces:
                call.out.show(Text(piece))


class _Log:
    """A file that may not exist yet, and may grow."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def more(self) -> Iterator[str]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while data := file.read(_CHUNK_BYTES):
                self._offset += len(data)
                yield self._decoder.decode(data)


def _existing_log(home: str, run: Run, instance: TaskInstance, try_number: int | None) -> Path:
    path = Path(task_log(home, run, instance, try_number))
    if path.exists():
        return path
    if try_number and try_number > instance.try_number:
        cause = f"its last try is {instance.try_number}"
    elif instance.try_number == 0:
        cause = f"it has not run, and its state is {instance.state}"
    else:
        cause = f"it needed no process, or {path} was deleted"
    raise NotFoundError(
        f"Task {instance.task_id!r} has no such log in run {run.run_id!r}: {cause}."
    )


def _follow(
    call: Invocation, run: Run, current: Callable[[], TaskInstance], first_try: int | None
) -> Iterator[str]:
    """Goes on through retries."""
    home, instance = call.settings.home, current()
    number = first_try or max(instance.try_number, 1)
    log = _Log(Path(task_log(home, run, instance, number)))
    while True:
        # The state is read first, so that what was written before the end is not missed.
        instance = current()
        yield from log.more()
        if number < instance.try_number:
            number += 1
            log = _Log(Path(task_log(home, run, instance, number)))
        elif instance.state in FINISHED:
            return
        else:
            call.pause(_POLL_SECONDS)
