"""`headwater dags`: the group, and its commands that only look."""

from datetime import datetime

import click

from headwater.cli import backfill, changes, control, reruns, trials
from headwater.cli.check import show_errors
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import Row
from headwater.cli.shapes import run_row, schedule_text
from headwater.cli.values import COUNT, MOMENT, either
from headwater.model.definitions import DagDefinition
from headwater.model.runs import Dag, DagStatus
from headwater.model.states import RunState
from headwater.rules.phrases import counted

_RUNS_SHOWN = 50


@click.group(cls=Commands)
def dags() -> None:
    """List, trigger, pause and backfill DAGs; see their runs."""


def _dag_row(dag: Dag, definition: DagDefinition) -> Row:
    loaded = dag.status is DagStatus.LOADED
    return {
        "dag_id": dag.dag_id,
        "status": ("paused" if dag.paused else "active") if loaded else dag.status,
        "is_paused": dag.paused,
        "schedule": schedule_text(definition.schedule),
        "next_run": dag.next_tick.run_after if dag.next_tick and not dag.paused else None,
        "file": dag.file,
        "owners": sorted({task.owner for task in definition.tasks if task.owner}),
        "tags": definition.tags,
        "dialect": definition.dialect.dialect,
    }


@dags.command("list")
@click.option("--all", "with_removed", is_flag=True, help="Also those that no file defines now.")
@invoked
def list_dags(call: Invocation, with_removed: bool) -> None:
    """List the DAGs."""
    from headwater.store import dags as stored

    with call.reading() as tx:
        rows = [
            _dag_row(dag, stored.get_definition(tx, dag.version_id))
            for dag in stored.list_dags(tx)
            if with_removed or dag.status is not DagStatus.REMOVED
        ]
        broken = sum(bool(file.errors) for file in stored.list_files(tx))
    columns = ("dag_id", "status", "schedule", "next_run", "file")
    call.out.rows(rows, columns, empty="No DAGs are loaded.")
    if broken:
        call.out.warn(f"{counted(broken, 'file')} failed: see `headwater dags list-import-errors`.")


@dags.command("list-import-errors")
@click.option("-v", "--verbose", is_flag=True, help="Also print tracebacks.")
@invoked
def list_import_errors(call: Invocation, verbose: bool) -> None:
    """Say why files did not load. Exits with 1 if any did not."""
    from headwater.store.dags import list_files

    with call.reading() as tx:
        errors = [error for file in list_files(tx) for error in file.errors]
    call.out.document(errors)
    show_errors(call.out, errors, verbose)
    if errors:
        raise SystemExit(1)
    call.out.say("Every file loaded.")


@dags.command()
@click.argument("dag_id")
@invoked
def details(call: Invocation, dag_id: str) -> None:
    """Show one DAG's settings."""
    from headwater.operations.lookup import known_dag

    with call.reading() as tx:
        known = known_dag(tx, dag_id)
    definition, schedule = known.definition, known.definition.schedule
    more = {
        "dialect_evidence": definition.dialect.evidence,
        "description": definition.description,
        "tasks": len(definition.tasks),
        "start_date": schedule.start_date,
        "end_date": schedule.end_date,
        "timezone": schedule.zone,
        "catchup": schedule.catchup_clock,
        "max_active_runs": definition.max_active_runs,
        "max_active_tasks": definition.max_active_tasks,
        "params": {param.name: param.default for param in definition.params},
    }
    call.out.fields(_dag_row(known.dag, definition) | more)


@dags.command("list-runs")
@click.argument("dag_id", required=False)
@click.option("-d", "--dag-id", "named", metavar="DAG_ID", help="The same as the argument.")
@click.option("--state", type=click.Choice([state.value for state in RunState]))
@click.option("-s", "--start-date", "earliest", type=MOMENT, help="The earliest logical date.")
@click.option("-e", "--end-date", "latest", type=MOMENT, help="The latest logical date.")
@click.option("--no-backfill", is_flag=True, help="Leave out the runs of backfills.")
@click.option("--limit", type=COUNT, help=f"[default: {_RUNS_SHOWN} in a table, else all]")
@invoked
def list_runs(
    call: Invocation,
    dag_id: str | None,
    named: str | None,
    state: RunState | None,
    earliest: datetime | None,
    latest: datetime | None,
    no_backfill: bool,
    limit: int | None,
) -> None:
    """List the runs of one DAG or of all, newest first."""
    from headwater.operations.lookup import require_dag
    from headwater.store.listings import RunFilter, filter_runs

    dag_id = either(dag_id, named, "the DAG id")
    shown = limit or (None if call.out.for_programs else _RUNS_SHOWN)
    with call.reading() as tx:
        if dag_id is not None:
            require_dag(tx, dag_id)
        wanted = RunFilter(dag_id, state, earliest, latest, None, not no_backfill, shown)
        rows = [run_row(run) for run in filter_runs(tx, wanted)]
    columns = ("dag_id", "run_id", "state", "partition_key", "start_date", "took", "reason")
    call.out.rows(rows, columns[bool(dag_id) :], empty="No runs.")
    if limit is None and len(rows) == shown:
        call.out.say(f"These are the newest {shown}; --limit shows more.")


@dags.command("next-execution")
@click.argument("dag_id")
@click.option("-n", "--num-executions", "count", type=click.IntRange(1, 10_000), default=1)
@invoked
def next_execution(call: Invocation, dag_id: str, count: int) -> None:
    """Print the logical dates of a DAG's next clock runs."""
    from headwater.operations.pause import upcoming_ticks
    from headwater.rules.catching_up import tick_date

    with call.reading() as tx:
        ticks = upcoming_ticks(tx, dag_id, count, call.now)
        call.warn_if_idle(tx, dag_id)
    call.out.result(ticks, "\n".join(tick_date(tick).isoformat() for tick in ticks) or "None")
    if len(ticks) < count:
        call.out.warn(f"No further clock run of DAG {dag_id!r} is known.")


@dags.command()
@click.argument("dag_id")
@click.argument("run", required=False)
@invoked
def state(call: Invocation, dag_id: str, run: str | None) -> None:
    """Print a run's state.

    RUN is a run id or a logical date; by default, the latest run.
    """
    from headwater.operations.lookup import require_run

    with call.reading() as tx:
        found = require_run(tx, dag_id, run, call.local_now)
    call.out.result(run_row(found), found.state)


dags.add_command(control.trigger)
dags.add_command(control.pause)
dags.add_command(control.unpause)
dags.add_command(backfill.backfill_dag, "backfill")
dags.add_command(changes.clear, "clear")
dags.add_command(changes.mark_runs, "mark")
dags.add_command(reruns.release)
dags.add_command(trials.try_dag)
