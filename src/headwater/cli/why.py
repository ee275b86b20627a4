"""`headwater why`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.output import Output
from headwater.cli.values import DAY
from headwater.cli.wording import indent, moment
from headwater.model.errors import NotFoundError
from headwater.model.explanations import Cause, Explanation, InputGroup, RunWait, Verdict
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.store.database import Database

_GROUPS_SHOWN = 5
_RUNS_SHOWN = 5
_TASKS_SHOWN = 10


@click.command()
@click.argument("name", metavar="DAG_ID|ASSET")
@click.argument("task_id", required=False)
@click.option("--run-id", "--run", "run", help="A run id or logical date. [default: the latest]")
@click.option("--map-index", type=int, help="Which instance of a mapped task.")
@click.option("--data-date", type=DAY, help="Only the wait for this day's data.")
@click.option(
    "--asset", "is_asset", is_flag=True, help="It is an asset, though a DAG has the name."
)
@invoked
def why(
    call: Invocation,
    name: str,
    task_id: str | None,
    run: str | None,
    map_index: int | None,
    data_date: date | None,
    is_asset: bool,
) -> None:
    """Say what a DAG, run, task or asset waits for, down to the root cause."""
    from headwater.operations import explain

    if map_index is not None and task_id is None:
        raise click.UsageError("--map-index needs a TASK_ID.")
    if (task_id is not None or run is not None) and (data_date or is_asset):
        raise click.UsageError("--data-date and --asset do not go with a run or a task.")
    now, home = call.local_now, call.settings.home
    with call.store() as database:
        if task_id is not None:
            found = explain.explain_task(database, name, task_id, run, now, home, map_index)
        elif run is not None:
            found = explain.explain_run(database, name, run, now, home)
        elif is_asset or _names_an_asset(database, name):
            found = explain.explain_asset(database, name, now, home, data_date)
        else:
            found = explain.explain_dag(database, name, now, home, data_date)
    _show(call.out, found)


def _names_an_asset(database: Database, name: str) -> bool:
    from headwater.operations.lookup import require_asset
    from headwater.store.dags import get_dag

    with database.read() as tx:
        if get_dag(tx, name) is not None:
            return False
        try:
            return bool(require_asset(tx, name))
        except NotFoundError:
            return "/" in name or ":" in name


def _show(out: Output, found: Explanation) -> None:
    of_a_dag = found.dag_id is not None and found.run_id is None
    out.result(found, f"{found.dag_id}: {found.reason}" if of_a_dag else found.reason)
    if more := len(found.groups[:-_GROUPS_SHOWN]):
        out.say(f"\n{counted(more, 'older value')} not shown; --json has them.")
    for group in found.groups[-_GROUPS_SHOWN:]:
        _show_group(out, group)
    if found.runs:
        out.say("\nRuns")
    for run in found.runs[:_RUNS_SHOWN]:
        _show_run(out, run)
    if more := len(found.runs[_RUNS_SHOWN:]):
        out.say(f"  {counted(more, 'more run')}: see `headwater dags list-runs {found.dag_id}`.")
    if len(found.causes) > 1 or any(cause.fix for cause in found.causes):
        _show_causes(out, found.causes)
    tick = [f"Next tick: {moment(found.next_run_after)}."] if found.next_run_after else []
    if notes := [*tick, *found.notes]:
        out.say("\n".join(["", *notes]))


def _show_group(out: Output, group: InputGroup) -> None:
    value = "" if group.value is None else f" for {group.value}"
    goes = f" (it runs at {moment(group.goes_at)})" if group.goes_at else ""
    out.say(f"\nInputs{value}{goes}")
    _show_verdict(out, group.verdict, 1)


def _show_verdict(out: Output, verdict: Verdict, depth: int) -> None:
    colour = "green" if verdict.met else "yellow"
    if verdict.state is not None:
        at = f", {moment(verdict.newest)}" if verdict.newest else ""
        alias = "alias " if verdict.kind == "alias" else ""
        state = verdict.state.replace("_", " ")
        out.say(f"{indent(depth)}{alias}{verdict.uri}: {state}{at}", colour)
        return
    if branches := len(verdict.parts) > 1:
        out.say(f"{indent(depth)}{verdict.kind} of", colour)
    for part in verdict.parts:
        _show_verdict(out, part, depth + branches)


def _show_run(out: Output, run: RunWait) -> None:
    out.say(f"  {run.run_id} is {run.state}{':' if run.tasks else f': {run.reason}'}")
    for task in run.tasks[:_TASKS_SHOWN]:
        index = f"[{task.map_index}]" if task.map_index >= 0 else ""
        out.say(f"    {task.task_id}{index}: {task.reason}")
    if more := len(run.tasks[_TASKS_SHOWN:]):
        out.say(f"    and {counted(more, 'more task')}")


def _show_causes(out: Output, causes: Sequence[Cause]) -> None:
    out.say("\nCauses")
    for cause in causes:
        out.say(f"{indent(cause.depth + 1)}{cause.text}", "yellow" if cause.is_root else None)
        for label, text in (("log", cause.is_root and cause.log), ("fix", cause.fix)):
            if text:
                out.say(f"{indent(cause.depth + 2)}{label}: {text}")
