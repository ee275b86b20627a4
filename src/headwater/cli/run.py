"""`headwater run`."""

import functools
import re
import sys
from collections import Counter
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.live import Narrator
from headwater.cli.output import Row
from headwater.cli.shapes import instance_row, run_row
from headwater.cli.streams import wants_colour, write_or_drop
from headwater.cli.values import DAY, JSON_OBJECT, MOMENT, PATTERN
from headwater.cli.wording import empty_run_note
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import RunState


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.argument("dag_id")
@click.option("-c", "--conf", type=JSON_OBJECT, help="The run's conf, as a JSON object.")
@click.option("-l", "--logical-date", "-e", "--exec-date", type=MOMENT, help="[default: now]")
@click.option("--data-date", type=DAY, help="The day of its data. [default: the logical date's]")
@click.option(
    "--mark-success-pattern",
    "mark_success",
    type=PATTERN,
    help="Tasks whose whole id matches succeed without running.",
)
@click.option("--parallelism", metavar="N", help="Tasks that run at once. [default: 32]")
@click.option("--airflow-version", metavar="VERSION", help="auto, 2, 3.3 or 3.4.")
@invoked
def run(call: Invocation, **arguments: Any) -> None:
    """Run one DAG once, and all that it sets off.

    It uses a scratch store, with nothing paused and no clock runs. Exits with 1 if a run fails.
    """
    run_and_show(call, **arguments)


def run_and_show(
    call: Invocation,
    path: Path,
    dag_id: str,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    data_date: date | None,
    mark_success: re.Pattern[str] | None,
    **flags: object,
) -> None:
    from headwater.app.run import run_once
    from headwater.project.layout import is_in_dags_folder, only_file

    settings = call.settings_for(path, **flags)
    descriptor = 2 if call.out.for_programs else 1
    write = functools.partial(write_or_drop, descriptor)
    narrator = Narrator(write, every_task=True, colour=wants_colour(descriptor))
    result = run_once(
        settings,
        dag_id,
        conf=conf or {},
        logical_date=logical_date,
        data_date=data_date,
        listener=narrator,
        only=None if is_in_dags_folder(path) else only_file(path),
        mark_success=mark_success,
    )
    call.out.document({"runs": [_with_tasks(*each) for each in result.runs]})
    for empty in (each for each, instances in result.runs if not instances):
        call.out.warn(empty_run_note(empty))
    call.out.say()
    columns = ("dag_id", "run_id", "state", "tasks", "took")
    call.out.table([_with_counts(*each) for each in result.runs], columns)
    if any(each.state is not RunState.SUCCESS for each, _ in result.runs):
        sys.exit(1)


def _with_tasks(run: Run, instances: list[TaskInstance]) -> Row:
    return run_row(run) | {"tasks": [instance_row(run, each) for each in instances]}


def _with_counts(run: Run, instances: list[TaskInstance]) -> Row:
    counts = Counter(each.state for each in instances)
    return run_row(run) | {"tasks": [f"{count} {state}" for state, count in counts.most_common()]}
