"""`headwater backfill`, and Airflow 2's spelling of it, `headwater dags backfill`."""

from __future__ import annotations

import functools
import sys
from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.invocation import Commands, Invocation, invoked, yes_option
from headwater.cli.output import Row, plain
from headwater.cli.reruns import cascade_rows, rerun_options, show_cascade
from headwater.cli.shapes import run_row
from headwater.cli.values import COUNT, JSON_OBJECT, MOMENT
from headwater.model.commands import Progress, ProgressEnded
from headwater.model.runs import Backfill
from headwater.model.states import RunState
from headwater.model.timetables import Tick
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.operations.backfill import BackfillRequest, BackfillStep
    from headwater.operations.cascade import Cascade
    from headwater.store.database import Database, Transaction

_POLL_SECONDS = 0.2

_limit_option = click.option("--max-active-runs", type=COUNT, help="[default: the DAG's own]")


@click.group(cls=Commands)
def backfill() -> None:
    """Run a DAG for a range of past dates."""


@backfill.command()
@click.option("--dag-id", required=True)
@click.option("--from-date", type=MOMENT, required=True, help="The first logical date.")
@click.option("--to-date", type=MOMENT, required=True, help="The last logical date.")
@click.option("--dag-run-conf", "conf", type=JSON_OBJECT, help="Each run's conf.")
@click.option("--run-backwards", "backwards", is_flag=True, help="Newest first.")
@_limit_option
@click.option(
    "--reprocess-behavior",
    "reprocess",
    type=click.Choice(["none", "failed", "completed"]),
    default="none",
    help="Which finished runs in the range run again. [default: none]",
)
@click.option("--wait/--no-wait", default=None, help="Show progress. [default: on a terminal]")
@click.option("--dry-run", is_flag=True, help="Show the runs, and stop.")
@rerun_options
@yes_option
@invoked
def create(
    call: Invocation, wait: bool | None, dry_run: bool, cascade: bool, yes: bool, **fields: Any
) -> None:
    """Queue a run for each date in a range."""
    from headwater.operations.backfill import BackfillRequest

    wait = call.out.is_terminal if wait is None else wait
    _backfill(call, BackfillRequest(**fields), wait=wait, dry_run=dry_run, cascade=cascade, yes=yes)


@click.command()
@click.argument("dag_id")
@click.option("-s", "--start-date", type=MOMENT, help="The first logical date.")
@click.option("-e", "--end-date", type=MOMENT, help="The last logical date.")
@click.option("-c", "--conf", type=JSON_OBJECT, help="Each run's conf.")
@click.option("-B", "--run-backwards", "backwards", is_flag=True, help="Newest first.")
@_limit_option
@click.option("--reset-dagruns", is_flag=True, help="Run finished runs in the range again.")
@click.option("--rerun-failed-tasks", is_flag=True, help="Run failed runs again, whole.")
@click.option("--wait/--no-wait", default=True, help="Show progress. [default: wait]")
@click.option("-n", "--dry-run", is_flag=True, help="Show the runs, and stop.")
@rerun_options
@yes_option
@invoked
def backfill_dag(
    call: Invocation, start_date: datetime | None, end_date: datetime | None, **options: Any
) -> None:
    """Run each date in a range. One date alone is the whole range."""
    from headwater.operations.backfill import BackfillRequest

    first, last = start_date or end_date, end_date or start_date
    if first is None or last is None:
        raise click.UsageError("Give --start-date, --end-date or both.")
    wait, dry_run, yes = options.pop("wait"), options.pop("dry_run"), options.pop("yes")
    cascade = options.pop("cascade")
    if options.pop("rerun_failed_tasks"):
        options["reprocess"] = "failed"
    if options.pop("reset_dagruns"):
        options["reprocess"] = "completed"
        if not (dry_run or cascade) and call.will_ask(yes):
            call.confirm("Finished runs in the range will run again. Go on?")
    request = BackfillRequest(from_date=first, to_date=last, **options)
    _backfill(call, request, wait=wait, dry_run=dry_run, cascade=cascade, yes=yes)


@backfill.command("list")
@invoked
def list_backfills(call: Invocation) -> None:
    """List backfills, with their runs counted by state."""
    from headwater.store import backfills

    with call.reading() as tx:
        rows = [plain(b) | backfills.count_runs(tx, b) for b in backfills.list_backfills(tx)]
    columns = ("id", "dag_id", "from_date", "to_date", *RunState)
    call.out.rows(rows, columns, empty="No backfills.")


def _backfill(
    call: Invocation,
    request: BackfillRequest,
    *,
    wait: bool,
    dry_run: bool,
    cascade: bool,
    yes: bool,
) -> None:
    from headwater.operations.backfill import start_backfill
    from headwater.operations.cascade import apply_cascade

    with call.store() as database:
        ticks = _ticks(call, database, request)
        if asks := cascade and not dry_run and call.will_ask(yes):
            with database.read() as tx:
                steps, below = _plan(call, tx, request, ticks, cascade)
            _show_plan(call, request, steps, below, dry_run=True)
            call.confirm("Go on?")
        started = None
        with database.read() if dry_run else database.write() as tx:
            steps, below = _plan(call, tx, request, ticks, cascade)
            if not dry_run and any(step.action != "keep" for step in steps):
                started = start_backfill(tx, request, steps, call.now)
                call.audit(tx)
                if below:
                    apply_cascade(tx, below, call.now, request.quiet)
                wait = not call.warn_if_idle(tx, request.dag_id) and wait
        _show_plan(call, request, steps, None if asks else below, dry_run=dry_run)
        counts = _await(call, database, started) if started and wait else None
    document = {"id": started and started.id, "dag_id": request.dag_id, "dry_run": dry_run}
    more = {"cascade": cascade_rows(below), "woken": below.woken} if below else {}
    call.out.document(document | {"runs": list(map(_step_row, steps)), "states": counts, **more})
    if counts and counts[RunState.SUCCESS] < sum(counts.values()):
        sys.exit(1)


def _plan(
    call: Invocation, tx: Transaction, request: BackfillRequest, ticks: list[Tick], cascade: bool
) -> tuple[list[BackfillStep], Cascade | None]:
    from headwater.operations.backfill import plan_backfill
    from headwater.operations.cascade import plan_backfill_cascade

    steps = plan_backfill(tx, request, ticks, call.now)
    filled = (step.run for step in steps if step.action != "keep")
    return steps, plan_backfill_cascade(tx, filled) if cascade else None


def _show_plan(
    call: Invocation,
    request: BackfillRequest,
    steps: list[BackfillStep],
    cascade: Cascade | None,
    *,
    dry_run: bool,
) -> None:
    if dry_run:
        rows = [_step_row(step) for step in steps]
        call.out.table(rows, ("logical_date", "partition_key", "action", "run_id", "was"))
    call.out.say(_summary(steps, dry_run))
    if cascade:
        show_cascade(call.out, cascade, quiet=request.quiet, dry_run=dry_run)


def _ticks(call: Invocation, database: Database, request: BackfillRequest) -> list[Tick]:
    from headwater.operations.backfill import backfill_ticks
    from headwater.operations.lookup import runnable_dag

    with database.read() as tx:
        known = runnable_dag(tx, request.dag_id)
    ask_its_file = functools.partial(call.ask_file, database, known.dag.file)
    return backfill_ticks(known, request, ask_its_file, call.now)


def _step_row(step: BackfillStep) -> Row:
    row = run_row(step.run)
    kept = {key: row[key] for key in ("run_id", "logical_date", "partition_key")}
    return kept | {"action": step.action, "was": None if step.action == "create" else row["state"]}


def _summary(steps: list[BackfillStep], dry_run: bool) -> str:
    actions = Counter(step.action for step in steps)
    text = f"{'Would queue' if dry_run else 'Queued'} {counted(actions['create'], 'new run')}"
    text += f", and {actions['rerun']:,} to run again." if actions["rerun"] else "."
    if actions["keep"]:
        text += (
            f" {counted(actions['keep'], 'existing run')} left alone: "
            "`backfill create --reprocess-behavior` runs finished ones again."
        )
    return text


def _await(call: Invocation, database: Database, started: Backfill) -> dict[RunState, int]:
    """Until every run has ended, or the rest cannot go on."""
    from headwater.store.backfills import count_runs

    try:
        while True:
            with database.read() as tx:
                counts = count_runs(tx, started)
                ended = counts[RunState.SUCCESS] + counts[RunState.FAILED]
                words = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
                call.out.show(Progress(ended, total := sum(counts.values()), words))
                if ended == total or call.warn_if_idle(tx, started.dag_id):
                    return counts
            call.pause(_POLL_SECONDS)
    finally:
        call.out.show(ProgressEnded())
