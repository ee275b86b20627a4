"""`headwater worker` and `headwater workers`."""

import socket
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.streams import BackgroundWriter
from headwater.cli.wording import inert
from headwater.model.errors import InvalidError
from headwater.rules.payloads import check_name
from headwater.rules.phrases import counted

_STDOUT = 1
_COLUMNS = ("name", "status", "queues", "running", "concurrency", "pid", "last_seen", "trouble")


@click.command()
@click.argument("dags", type=click.Path(path_type=Path))
@click.option(
    "-q",
    "--queues",
    "--queue",
    "queues",
    metavar="A,B",
    multiple=True,
    help="The queues to serve. [default: default]",
)
@click.option(
    "-c",
    "--concurrency",
    type=click.IntRange(1, 10_000),
    default=16,
    metavar="N",
    help="Tasks that run at once. [default: 16]",
)
@click.option("--server-url", metavar="URL,URL", help="The servers to report to.")
@click.option("--broker-url", metavar="URL", help="Redis or RabbitMQ, as the scheduler has it.")
@click.option("--name", metavar="NAME", help="What it is called in reasons. [default: the host's]")
@click.option("--home", metavar="FOLDER", help="For results that wait. [default: .headwater]")
@click.option("--log-format", metavar="FORMAT", help="text or json. [default: text]")
@click.option("--json", "as_json", is_flag=True, help="The same as --log-format json.")
@click.option("--airflow-version", metavar="VERSION", help="auto, 2, 3.3 or 3.4.")
def worker(
    dags: Path,
    queues: tuple[str, ...],
    concurrency: int,
    name: str | None,
    as_json: bool,
    **flags: object,
) -> None:
    """Run the tasks that a scheduler sends through Celery.

    It needs the same DAG files as the scheduler, and no database. Ctrl-C lets running tasks
    finish; a second one stops at once.
    """
    from headwater.app.worker import work
    from headwater.project.broker_urls import broker_label
    from headwater.project.settings import load_settings

    settings = load_settings(dags, **flags)
    called = socket.gethostname() if name is None else name
    check_name(called, "A worker's name")
    operators = settings.runner.airflow_config.get("operators", {})
    served = _queue_names(queues) or [operators.get("default_queue") or "default"]
    with closing(BackgroundWriter(_STDOUT)) as writer:
        say = _voice(writer.write, as_json=as_json or settings.log_format == "json")

        def on_ready() -> None:
            slots, broker = counted(concurrency, "slot"), broker_label(settings.broker_url or "")
            serves = f"{'queue' if len(served) == 1 else 'queues'} {', '.join(served)}"
            say("info", f"Worker {called} is up, with {slots} for {serves} on {broker}.")

        work(settings, called, served, concurrency, say=say, on_ready=on_ready)


def _queue_names(given: tuple[str, ...]) -> list[str]:
    names = list(dict.fromkeys(each.strip() for text in given for each in text.split(",")))
    for each in names:
        if not each:
            raise InvalidError("--queues has an empty name. Write it like default,gpu.")
        check_name(each, "A queue's name")
    return names


def _voice(write: Callable[[str], None], *, as_json: bool) -> Callable[[str, str], None]:
    from headwater.app.json_logs import json_line, log_as_json

    if as_json:
        log_as_json()

    def say(level: str, message: str) -> None:
        now = datetime.now(UTC)
        if as_json:
            write(json_line(now, level, "headwater.worker", message) + "\n")
        else:
            write(f"{now.astimezone():%H:%M:%S} {inert(message)}\n")

    return say


@click.group(cls=Commands)
def workers() -> None:
    """See the workers, their queues and their load."""


@workers.command("list")
@invoked
def list_workers(call: Invocation) -> None:
    """List the workers that were heard from in the last day."""
    from headwater.operations.workers import fleet

    with call.reading() as tx:
        found = fleet(tx, call.now)
    rows = [{name: getattr(each, name) for name in _COLUMNS} for each in found.workers]
    call.out.document(rows)
    call.out.table(rows, _COLUMNS)
    if found.broker is None:
        call.out.warn("The scheduler has no broker_url, so it runs its tasks itself.")
    elif found.broker.trouble:
        call.out.warn(found.broker.trouble)
