"""Clearing and marking: `headwater tasks clear`, `tasks mark` and `dags mark`."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from headwater.cli.invocation import (
    Invocation,
    dry_run_option,
    invoked,
    option_group,
    yes_option,
)
from headwater.cli.output import Row
from headwater.cli.reruns import cascade_rows, rerun_options, show_cascade
from headwater.cli.shapes import instance_row
from headwater.cli.values import MOMENT
from headwater.model.runs import Run
from headwater.model.states import RunState, TaskState
from headwater.rules.phrases import counted, instance_name

if TYPE_CHECKING:
    from headwater.operations.cascade import Cascade
    from headwater.operations.changes import RunChange
    from headwater.rules.clearing import Selection
    from headwater.store.database import Transaction

_ROWS_SHOWN = 100


class _Plan(NamedTuple):
    changes: list[RunChange]
    cascade: Cascade | None
    quiet: bool


_choosing_runs = option_group(
    click.argument("dag_id"),
    click.option("--run-id", "--run", "run_names", multiple=True, help="A run id or logical date."),
    click.option("-s", "--start-date", "earliest", type=MOMENT, help="The earliest logical date."),
    click.option("-e", "--end-date", "latest", type=MOMENT, help="The latest logical date."),
    click.option("--partition-key", help="Only the runs for this partition."),
    dry_run_option,
    yes_option,
)

_choosing_tasks = option_group(
    click.argument("task_ids", nargs=-1, metavar="[TASK_ID]..."),
    click.option("-t", "--task-regex", "pattern", help="Tasks whose id matches this."),
    click.option("--map-index", "map_indexes", type=int, multiple=True),
    click.option("-u", "--upstream", is_flag=True, help="Also the tasks before them."),
    click.option("-d", "--downstream", is_flag=True, help="Also the tasks after them."),
    click.option("-f", "--only-failed", is_flag=True),
    click.option("-r", "--only-running", is_flag=True),
)


def _selection(tx: Transaction, runs: list[Run], options: dict[str, Any]) -> Selection:
    from headwater.operations.clear import Shapes
    from headwater.operations.patterns import matching
    from headwater.rules.clearing import Selection

    fields = {k: v for k, v in options.items() if k in Selection.__struct_fields__}
    if options["pattern"] is not None:
        shapes = set(map(Shapes(tx).of, runs))
        fields["matched"] = matching(options["pattern"], {t for s in shapes for t in s.tasks})
    return Selection(**fields)


def _runs(call: Invocation, tx: Transaction, dag_id: str, options: dict[str, Any]) -> list[Run]:
    """Oldest first. With no run named and no range, all of them."""
    from headwater.operations.lookup import require_dag, require_run
    from headwater.store.listings import RunFilter, filter_runs

    earliest: datetime | None = options["earliest"]
    latest: datetime | None = options["latest"]
    if earliest and latest and earliest > latest:
        raise click.UsageError("The range ends before it begins. Swap its dates.")
    require_dag(tx, dag_id)
    if not options["run_names"]:
        wanted = RunFilter(dag_id, None, earliest, latest, options["partition_key"])
        return filter_runs(tx, wanted)[::-1]
    if earliest or latest or options["partition_key"]:
        raise click.UsageError("Give --run-id, or a range or partition, but not both.")
    named = (require_run(tx, dag_id, name, call.local_now) for name in options["run_names"])
    return list({run.id: run for run in named}.values())


def _require_runs_named(options: dict[str, Any]) -> None:
    if not any(options[name] for name in ("run_names", "earliest", "latest", "partition_key")):
        raise click.UsageError("Say which runs, with --run-id, or --start-date and --end-date.")


@click.command()
@_choosing_runs
@_choosing_tasks
@click.option("-R", "--dag-regex", is_flag=True, help="DAG_ID is a regular expression.")
@click.option(
    "--recursive/--no-recursive",
    default=True,
    help="Follow ExternalTaskMarker into other DAGs. [default: yes]",
)
@rerun_options
@invoked
def clear(call: Invocation, dag_id: str, dag_regex: bool, recursive: bool, **options: Any) -> None:
    """Run tasks again.

    By default every task, in every run. A TASK_ID may name a task group.
    """
    from headwater.operations.clear import plan_clear
    from headwater.operations.lookup import matching_dags

    def plan(tx: Transaction) -> list[RunChange]:
        dag_ids = [dag.dag_id for dag in matching_dags(tx, dag_id)] if dag_regex else [dag_id]
        runs = [run for each in dag_ids for run in _runs(call, tx, each, options)]
        selection, quiet = _selection(tx, runs, options), options["quiet"]
        return plan_clear(tx, runs, selection, call.now, recursive=recursive, quiet=quiet)

    _carry_out(call, plan, ("clear", "Cleared"), options)


@click.command()
@click.argument("state", type=click.Choice(["success", "failed", "skipped"]))
@_choosing_runs
@_choosing_tasks
@invoked
def mark_tasks(call: Invocation, state: str, dag_id: str, **options: Any) -> None:
    """Set the state of tasks by hand.

    It records no asset event. Tasks after them that had failed are cleared.
    """
    from headwater.operations.mark import plan_task_marks

    _require_runs_named(options)

    def plan(tx: Transaction) -> list[RunChange]:
        runs = _runs(call, tx, dag_id, options)
        selection = _selection(tx, runs, options)
        return plan_task_marks(tx, runs, selection, TaskState(state), call.now)

    _carry_out(call, plan, ("change", "Changed"), options)


@click.command()
@click.argument("state", type=click.Choice(["success", "failed"]))
@_choosing_runs
@invoked
def mark_runs(call: Invocation, state: str, dag_id: str, **options: Any) -> None:
    """End runs by hand, and stop their tasks."""
    from headwater.operations.mark import plan_run_mark

    _require_runs_named(options)

    def plan(tx: Transaction) -> list[RunChange]:
        runs = _runs(call, tx, dag_id, options)
        return [plan_run_mark(tx, run, RunState(state), call.now) for run in runs]

    _carry_out(call, plan, ("change", "Changed"), options)


def _carry_out(
    call: Invocation,
    plan: Callable[[Transaction], list[RunChange]],
    verb: tuple[str, str],
    options: dict[str, Any],
) -> None:
    """The plan is made again once it is confirmed: no write lock is held while a person reads."""
    from headwater.operations.cascade import apply_cascade, plan_cascade
    from headwater.operations.changes import apply_changes

    def planned(tx: Transaction) -> _Plan:
        changes = plan(tx)
        cascade = plan_cascade(tx, changes) if options.get("cascade") else None
        return _Plan(changes, cascade, options.get("quiet", False))

    dry_run, asks = options["dry_run"], call.will_ask(options["yes"])
    if dry_run or asks:
        with call.reading() as tx:
            made = planned(tx)
        _show(call, made, f"Would {verb[0]}", dry_run=True)
        if dry_run or not made.changes:
            return
        call.confirm("Go on?")
    with call.writing() as tx:
        made = planned(tx)
        apply_changes(tx, made.changes)
        dag_ids = {each.after.dag_id for each in made.changes if each.after.end_date is None}
        if made.cascade:
            apply_cascade(tx, made.cascade, call.now, made.quiet)
            dag_ids.update(each.run.dag_id for each in made.cascade.reruns)
        call.warn_if_any_idle(tx, sorted(dag_ids))
    _show(call, made, verb[1], dry_run=False, with_table=not asks)


def _show(
    call: Invocation, plan: _Plan, verb: str, *, dry_run: bool, with_table: bool = True
) -> None:
    changes, cascade, quiet = plan
    rows: list[Row] = [
        instance_row(change.before, new) | {"task": instance_name(old), "was": old.state}
        for change in changes
        for old, new in change.moves
    ]
    runs = [
        {"dag_id": c.after.dag_id, "run_id": c.after.run_id, "state": c.after.state}
        for c in changes
    ]
    more = {"cascade": cascade_rows(cascade), "woken": cascade.woken} if cascade else {}
    call.out.document({"dry_run": dry_run, "runs": runs, "task_instances": rows, **more})
    if not changes:
        call.out.say("Nothing matches, so nothing changes.")
        return
    if with_table:
        shown = rows if dry_run else rows[:_ROWS_SHOWN]
        call.out.table(shown, ("dag_id", "run_id", "task", "was", "state"))
    call.out.say(f"{verb} {counted(len(rows), 'task instance')} in {counted(len(runs), 'run')}.")
    if cascade:
        show_cascade(call.out, cascade, quiet=quiet, dry_run=dry_run, with_table=with_table)
