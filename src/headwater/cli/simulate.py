"""`headwater simulate`."""

from __future__ import annotations

import gc
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from headwater.cli.check import show_errors
from headwater.cli.invocation import Invocation, invoked
from headwater.cli.values import MOMENT


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--from", "start", type=MOMENT, default="today", help="[default: today]")
@click.option("--to", "end", type=MOMENT, help="The end, in place of --for.")
@click.option("--for", "span", metavar="DURATION", help="Such as 30d. [default: 7d]")
@click.option("--task-time", metavar="DURATION", default="1m", help="Of a task. [default: 1m]")
@click.option(
    "--delay",
    "delays",
    nargs=2,
    multiple=True,
    metavar="TASK[@DAY] DURATION",
    help="How long a task takes. TASK is DAG_ID or DAG_ID.TASK_ID, and may have * in it.",
)
@click.option("--fail", "fails", multiple=True, metavar="TASK[@DAY]", help="Every try fails.")
@click.option("--flake", "flakes", multiple=True, metavar="TASK[@DAY]", help="The first try fails.")
@click.option("--skip", "skips", multiple=True, metavar="TASK[@DAY]", help="It skips itself.")
@click.option(
    "--event",
    "events",
    nargs=2,
    multiple=True,
    metavar="URI WHEN",
    help="An event from outside, at a time or at each time of a cron expression.",
)
@click.option(
    "--dated-event",
    "dated_events",
    nargs=3,
    multiple=True,
    metavar="URI WHEN DAY",
    help="The same with a data date: a day, or days from the event's own, such as -1.",
)
@click.option("--catch-up", is_flag=True, help="Also play the runs owed from before the start.")
@click.option("--parallelism", metavar="N", help="Tasks that run at once. [default: 32]")
@click.option("--airflow-version", metavar="VERSION", help="auto, 2, 3.3 or 3.4.")
@invoked
def simulate(
    call: Invocation,
    path: Path,
    start: datetime,
    end: datetime | None,
    span: str | None,
    catch_up: bool,
    parallelism: str | None,
    airflow_version: str | None,
    **choices: Any,
) -> None:
    """Play days or months on a virtual clock, and print the runs.

    The scheduler, its rules and its store are the real ones. No task code runs.
    """
    from concurrent.futures import ThreadPoolExecutor

    from headwater.app.check import load_files
    from headwater.project.layout import only_file

    settings = call.settings_for(path, parallelism=parallelism, airflow_version=airflow_version)
    with ThreadPoolExecutor(1) as meanwhile:
        # The files are imported in other processes, while this one imports the store.
        loading = meanwhile.submit(load_files, settings, only_file(path))
        from headwater.app.simulation import Simulation
        from headwater.cli.scripts import read_end, read_script
        from headwater.cli.timeline import Timeline

        end = read_end(start, end, span)
        script = read_script(call.local_now, start, end, **choices)
        loads = loading.result()
    errors = [error for load in loads for error in load.errors]
    show_errors(call.out, errors, verbose=False)
    timeline = Timeline(call.out, call.local_now.tzinfo)
    played = Simulation(
        settings,
        loads,
        start,
        timeline.hear,
        task_time=script.task_time,
        catch_up=catch_up,
        keeping="memory",
    )
    # What is loaded and every line of the timeline stay, so collecting often would find little.
    gc.freeze()
    gc.set_threshold(50_000)
    with closing(played):
        script.play(played, end)
        timeline.show(played, errors)
    if errors:
        raise SystemExit(1)
