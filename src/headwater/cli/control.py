"""`headwater dags trigger`, `pause` and `unpause`."""

from __future__ import annotations

from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import click

from headwater.cli.invocation import Handler, Invocation, dry_run_option, invoked, yes_option
from headwater.cli.output import Row
from headwater.cli.shapes import run_row
from headwater.cli.values import DAY, JSON_OBJECT, MOMENT
from headwater.cli.wording import empty_run_note, moment, some_of
from headwater.model.errors import ConflictError
from headwater.model.queries import TriggerRun
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.operations.pause import Unpausing


@click.command()
@click.argument("dag_id")
@click.option("-r", "--run-id", help="[default: manual__ and the time]")
@click.option("-c", "--conf", type=JSON_OBJECT, help="The run's conf, as a JSON object.")
@click.option("-l", "--logical-date", "-e", "--exec-date", type=MOMENT)
@click.option("--data-date", type=DAY, help="The day of its data. [default: the logical date's]")
@click.option("--partition-key", help="The partition that it makes.")
@click.option("--no-replace-microseconds", is_flag=True, expose_value=False, help="Always so.")
@invoked
def trigger(
    call: Invocation,
    dag_id: str,
    run_id: str | None,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    data_date: date | None,
    partition_key: str | None,
) -> None:
    """Start a run now."""
    days = (data_date,) if data_date else ()
    request = TriggerRun(
        dag_id, run_id, logical_date, conf=conf or {}, data_dates=days, partition_key=partition_key
    )
    start_run(call, request)


def start_run(call: Invocation, request: TriggerRun) -> None:
    from headwater.operations.trigger import trigger_run
    from headwater.store.tasks import list_instances

    with call.writing() as tx:
        result = trigger_run(tx, request, call.now)
        run = result.run
        if result.outcome == "exists":
            raise ConflictError(
                f"DAG {run.dag_id!r} already has run {run.run_id!r} with that id or logical date. "
                f"Run it again with `headwater dags clear {run.dag_id} --run-id {run.run_id}`."
            )
        call.warn_if_idle(tx, run.dag_id)
        if not list_instances(tx, run.id):
            call.out.warn(empty_run_note(run))
    call.out.result(run_row(run), f"Queued run {run.run_id} of {run.dag_id}.")


def _choosing_dags(handler: Handler) -> Handler:
    options = (
        click.argument("names", nargs=-1, metavar="DAG_ID..."),
        click.option("--all", "every", is_flag=True, help="Every DAG."),
        click.option("--treat-dag-id-as-regex", "by_pattern", is_flag=True, help="Match ids."),
        yes_option,
    )
    for option in reversed(options):
        handler = option(handler)
    return handler


def _chosen(
    call: Invocation, names: tuple[str, ...], every: bool, by_pattern: bool, yes: bool
) -> list[str]:
    from headwater.operations.lookup import matching_dags

    if bool(names) == every:
        raise click.UsageError("Give the ids of DAGs, or --all.")
    if not (every or by_pattern):
        return list(dict.fromkeys(names))
    with call.reading() as tx:
        found = [dag.dag_id for name in names or ("",) for dag in matching_dags(tx, name)]
    dag_ids = list(dict.fromkeys(found))
    if by_pattern and call.will_ask(yes):
        call.confirm(f"That matches {some_of(dag_ids, 20)}. Go on?")
    return dag_ids


@click.command()
@_choosing_dags
@invoked
def pause(call: Invocation, **choice: Any) -> None:
    """Stop DAGs from starting runs and tasks. Running tasks finish."""
    from headwater.operations.pause import pause_dag

    dag_ids = _chosen(call, **choice)
    with call.writing() as tx:
        for dag_id in dag_ids:
            pause_dag(tx, dag_id)
    rows = [{"dag_id": dag_id, "is_paused": True} for dag_id in dag_ids]
    call.out.result(rows, "\n".join(f"Paused {dag_id}." for dag_id in dag_ids))


@click.command()
@_choosing_dags
@click.option("--from", "since", type=MOMENT, help="Skip the catch-up before this date.")
@dry_run_option
@invoked
def unpause(
    call: Invocation, since: datetime | None, dry_run: bool, yes: bool, **choice: Any
) -> None:
    """Let DAGs run, and say how many runs that starts."""
    from headwater.operations.pause import apply_unpause, plan_unpause

    dag_ids = _chosen(call, yes=yes or dry_run, **choice)
    with call.reading() if dry_run else call.writing() as tx:
        plans = [plan_unpause(tx, dag_id, since, call.now) for dag_id in dag_ids]
        if not dry_run:
            for plan in plans:
                apply_unpause(tx, plan, call.now)
            call.warn_if_idle(tx, dag_ids[0])
    call.out.document([_unpause_row(call, plan, dry_run) for plan in plans])
    for plan in plans:
        verb = "Would unpause" if dry_run else "Unpaused" if plan.was_paused else "Was not paused:"
        call.out.say(f"{verb} {plan.dag.dag_id}. {_what_starts(plan, dry_run)}")
        if plan.dropped:
            dropped = counted(plan.dropped.count, "event")
            command = call.on_this_store(plan.dropped.command)
            call.out.say(f"The pause dropped {dropped}. To send what was dropped:\n  {command}")


def _runs_to_start(plan: Unpausing) -> int:
    return (plan.clock_runs or 0) + plan.event_runs + plan.queued_runs


def _unpause_row(call: Invocation, plan: Unpausing, dry_run: bool) -> Row:
    return {
        "dag_id": plan.dag.dag_id,
        "is_paused": dry_run and plan.was_paused,
        "runs_to_start": _runs_to_start(plan),
        "clock_runs": plan.clock_runs,
        "first_logical_date": plan.first_date,
        "event_runs": plan.event_runs,
        "queued_runs": plan.queued_runs,
        "dropped_events": plan.dropped.count if plan.dropped else 0,
        "replay_command": plan.dropped and call.on_this_store(plan.dropped.command),
    }


def _what_starts(plan: Unpausing, dry_run: bool) -> str:
    from headwater.operations.pause import MAX_COUNTED_TICKS

    parts = []
    if plan.clock_runs and plan.first_date:
        parts.append(f"{plan.clock_runs:,} by the clock, from {moment(plan.first_date)}")
    if plan.event_runs:
        parts.append(f"{plan.event_runs:,} for waiting events")
    if plan.queued_runs:
        parts.append(f"{plan.queued_runs:,} already queued")
    total = counted(_runs_to_start(plan), "run")
    if plan.clock_runs == MAX_COUNTED_TICKS:
        total = f"At least {total}"
    text = f"{total} {'would' if dry_run else 'will'} start"
    text += f": {'; '.join(parts)}." if parts else " now."
    if (plan.clock_runs or 0) > 1 and dry_run:
        text += " --from DATE skips the earlier ones."
    if plan.clock_runs is None:
        text += " Runs that its custom timetable asks for are not counted."
    return text
