"""`headwater dags test`, `tasks test` and `tasks render`, with Airflow's arguments."""

from __future__ import annotations

import functools
import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.invocation import Handler, Invocation, invoked
from headwater.cli.live import Narrator
from headwater.cli.run import run_and_show
from headwater.cli.shapes import instance_row
from headwater.cli.streams import wants_colour, write_or_drop
from headwater.cli.values import JSON_OBJECT, MOMENT, PATTERN
from headwater.cli.wording import inert
from headwater.model.happenings import Happening, Trouble
from headwater.model.states import TaskState
from headwater.rules.phrases import instance_name

if TYPE_CHECKING:
    from headwater.app.one_task import Tried


def _date_and_place(handler: Handler) -> Handler:
    date = click.argument("logical_date", metavar="[DATE]", type=MOMENT, required=False)
    place = click.option(
        "-S",
        "--subdir",
        "-f",
        "--dagfile-path",
        "path",
        type=click.Path(path_type=Path),
        help="The DAGs folder, or one file. [default: the last `up`'s, or ./dags]",
    )
    return date(place(handler))


_params_option = click.option(
    "-t", "--task-params", "-c", "--conf", "conf", type=JSON_OBJECT, help="Params, as JSON."
)


def _place(call: Invocation, path: Path | None) -> Path:
    return path or Path(call.settings.runner.dags_folder)


@click.command("test")
@click.argument("dag_id")
@_date_and_place
@click.option("-c", "--conf", type=JSON_OBJECT, help="The run's conf, as a JSON object.")
@click.option(
    "--mark-success-pattern",
    "mark_success",
    type=PATTERN,
    help="Tasks whose whole id matches succeed without running.",
)
@invoked
def try_dag(
    call: Invocation,
    dag_id: str,
    logical_date: datetime | None,
    path: Path | None,
    conf: dict[str, Any] | None,
    mark_success: re.Pattern[str] | None,
) -> None:
    """Run one DAG once, as `headwater run` does."""
    run_and_show(call, _place(call, path), dag_id, conf, logical_date, None, mark_success)


@click.command("test")
@click.argument("dag_id")
@click.argument("task_id")
@_date_and_place
@_params_option
@invoked
def try_task(call: Invocation, **arguments: Any) -> None:
    """Run one task alone, once, and print its log.

    It uses a scratch store, so other tasks' XComs are not there. Exits with 1 if it fails.
    """
    tried = _try(call, only_render=False, **arguments)
    call.out.document([instance_row(each.run, each.instance) for each in tried])
    _exit_if_failed(tried)


@click.command()
@click.argument("dag_id")
@click.argument("task_id")
@_date_and_place
@_params_option
@invoked
def render(call: Invocation, **arguments: Any) -> None:
    """Print a task's template fields, rendered. The task does not run."""
    tried = _try(call, only_render=True, **arguments)
    rows = [instance_row(t.run, t.instance) | {"rendered_fields": t.rendered_fields} for t in tried]
    call.out.document(rows)
    for each in tried:
        for name, value in each.rendered_fields.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            call.out.say(f"# {instance_name(each.instance)}: {name}\n{text}\n")
    _exit_if_failed(tried)


def _try(
    call: Invocation,
    dag_id: str,
    task_id: str,
    logical_date: datetime | None,
    path: Path | None,
    conf: dict[str, Any] | None,
    only_render: bool,
) -> list[Tried]:
    from headwater.app import one_task
    from headwater.project.layout import is_in_dags_folder, only_file

    path = _place(call, path)
    trial = one_task.TaskTrial(dag_id, task_id, logical_date, conf or {}, only_render)
    descriptor = 2 if call.out.for_programs or only_render else 1
    write = functools.partial(write_or_drop, descriptor)
    narrator = Narrator(write, every_task=False, colour=wants_colour(descriptor))
    only = None if is_in_dags_folder(path) else only_file(path)
    listener = functools.partial(_tell_trouble, narrator)
    tried = one_task.try_task(call.settings_for(path), trial, listener, only)
    for each in tried:
        if not only_render or each.instance.state is TaskState.FAILED:
            write("".join(f"{inert(line)}\n" for line in each.log.splitlines()))
    return tried


def _tell_trouble(narrator: Narrator, happening: Happening) -> None:
    if isinstance(happening, Trouble):
        narrator(happening)


def _exit_if_failed(tried: list[Tried]) -> None:
    if any(each.instance.state is TaskState.FAILED for each in tried):
        sys.exit(1)
