"""What `clear` and `backfill` share for re-running old days, `dags release` and `events replay`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from headwater.cli.invocation import Handler, Invocation, dry_run_option, invoked
from headwater.cli.output import Output, Row
from headwater.cli.values import DAY, MOMENT
from headwater.cli.wording import some_of
from headwater.model.events import Event
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.operations.cascade import Cascade

_ROWS_SHOWN = 100


def rerun_options(handler: Handler) -> Handler:
    quiet = click.option("--quiet", is_flag=True, help="Record the events, but wake no consumer.")
    cascade = click.option(
        "--cascade", is_flag=True, help="Also re-run the matching downstream runs, in order."
    )
    return quiet(cascade(handler))


def cascade_rows(cascade: Cascade) -> list[Row]:
    return [
        {
            "dag_id": each.run.dag_id,
            "run_id": each.run.run_id,
            "data_dates": each.run.data_dates,
            "was": each.run.state,
            "after": [{"dag_id": gate.dag_id, "run_id": gate.run_id} for gate in each.after],
        }
        for each in cascade.reruns
    ]


def show_cascade(
    out: Output, cascade: Cascade, *, quiet: bool, dry_run: bool, with_table: bool = True
) -> None:
    rows = [
        row | {"after": some_of(dict.fromkeys(gate["dag_id"] for gate in row["after"]))}
        for row in cascade_rows(cascade)
    ]
    if with_table:
        shown = rows if dry_run else rows[:_ROWS_SHOWN]
        out.table(shown, ("dag_id", "run_id", "data_dates", "was", "after"))
    will = "would" if dry_run else "will"
    if rows:
        out.say(f"{counted(len(rows), 'downstream run')} {will} run again, in order.")
    else:
        out.say("No downstream run matches.")
    if cascade.woken:
        fate = "not be woken" if quiet else "get the new events as usual, unless --quiet is given"
        out.say(f"With no matching run, {some_of(cascade.woken)} {will} {fate}.")


@click.command()
@click.argument("dag_id")
@click.argument("run")
@invoked
def release(call: Invocation, dag_id: str, run: str) -> None:
    """Let a run that waits in a cascade start now.

    RUN is a run id or a logical date.
    """
    from headwater.operations.cascade import release_run
    from headwater.operations.lookup import require_run

    with call.writing() as tx:
        held = require_run(tx, dag_id, run, call.local_now)
        awaited = release_run(tx, held)
        call.warn_if_idle(tx, dag_id)
    rows = [{"dag_id": each.dag_id, "run_id": each.run_id} for each in awaited]
    names = some_of(f"{each.dag_id} {each.run_id}" for each in awaited)
    call.out.result(
        {"dag_id": dag_id, "run_id": held.run_id, "released_from": rows},
        f"Run {held.run_id} of {dag_id} no longer waits for {names}.",
    )


@click.command()
@click.argument("dag_id")
@click.argument("event_ids", nargs=-1, type=int, metavar="[EVENT_ID]...")
@click.option("--asset", help="The events of this asset, by name or URI.")
@click.option("--dropped", is_flag=True, help="Those dropped for the DAG, and not sent since.")
@click.option("--reason", help="With --dropped: part of the reason, such as paused or quiet.")
@click.option("--since", type=MOMENT, help="The earliest time of an event.")
@click.option("--until", type=MOMENT, help="The latest time of an event.")
@click.option("--from-date", type=DAY, help="The first data date.")
@click.option("--to-date", type=DAY, help="The last data date.")
@dry_run_option
@invoked
def replay(call: Invocation, dag_id: str, dry_run: bool, **choice: Any) -> None:
    """Send past events to one consumer again."""
    from headwater.operations.replay import ReplayRequest, apply_replay, plan_replay

    with call.reading() if dry_run else call.writing() as tx:
        plan = plan_replay(tx, ReplayRequest(dag_id, **choice))
        if plan.events and not dry_run:
            apply_replay(tx, plan, call.now)
            call.warn_if_idle(tx, dag_id)
    sent = [_event_row(event) for event in plan.events]
    left_out = [_event_row(each.event) | {"reason": each.reason} for each in plan.left_out]
    call.out.document({"dag_id": dag_id, "dry_run": dry_run, "events": sent, "left_out": left_out})
    shown = sent if dry_run else sent[:_ROWS_SHOWN]
    call.out.table(shown, ("id", "timestamp", "uri", "data_date", "partition_key"))
    call.out.say(
        f"{'Would send' if dry_run else 'Sent'} {counted(len(sent), 'event')} to {dag_id}."
    )
    for reason in dict.fromkeys(each.reason for each in plan.left_out):
        ids = [str(each.event.id) for each in plan.left_out if each.reason == reason]
        call.out.warn(f"Left out {counted(len(ids), 'event')} ({some_of(ids)}): {reason}.")


def _event_row(event: Event) -> Row:
    return {
        "id": event.id,
        "uri": event.asset.uri,
        "timestamp": event.timestamp,
        "data_date": event.data_date,
        "partition_key": event.partition_key,
    }
