"""`headwater db clean`."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, dry_run_option, invoked, yes_option
from headwater.cli.values import MOMENT
from headwater.cli.wording import moment
from headwater.model.commands import Progress, ProgressEnded
from headwater.model.errors import InvalidError
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.operations.clean import Cleaning
    from headwater.operations.clean_plan import CleanPlan


@click.command()
@click.option("--older-than", metavar="DURATION", help="What ended this long ago, such as 90d.")
@click.option("--before", "--clean-before-timestamp", type=MOMENT, help="Or before this date.")
@click.option("--keep-audit", is_flag=True, help="Leave the audit log whole.")
@dry_run_option
@yes_option
@invoked
def clean(
    call: Invocation,
    older_than: str | None,
    before: datetime | None,
    keep_audit: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove old runs, events and logs, also while the store is in use.

    Pending deliveries stay, and so does all that a kept run or the scheduler needs.
    """
    from headwater.operations.clean import Cleaning
    from headwater.operations.clean_logs import stray_folders
    from headwater.operations.clean_plan import plan_clean

    horizon = _horizon(call.now, older_than, before)
    with call.store() as database:
        with database.read() as tx:
            plan = plan_clean(tx, horizon, call.now, keep_audit)
            strays = stray_folders(tx, call.settings.home, horizon)
        if dry_run or not (strays or any(plan.counts.values())):
            _show(call, plan, plan.counts, len(strays), "Would remove", dry_run=dry_run)
            return
        if call.will_ask(yes):
            _show(call, plan, plan.counts, len(strays), "Would remove", dry_run=True)
            call.confirm("Remove them for good?")
        with database.write() as tx:
            call.audit(tx)
        _carry_out(call, plan, cleaning := Cleaning(database, call.settings.home, plan))
    _show(call, plan, cleaning.removed, cleaning.remove_strays(strays), "Removed", dry_run=False)
    for problem in cleaning.problems[:10]:
        call.out.warn(problem)
    if cleaning.problems:
        raise click.ClickException(f"The logs of {counted(len(cleaning.problems), 'run')} remain.")


def _horizon(now: datetime, older_than: str | None, before: datetime | None) -> datetime:
    from headwater.rules.option_values import read_duration

    if (older_than is None) == (before is None):
        raise click.UsageError("Give either --older-than, such as 90d, or --before with a date.")
    try:
        return before or now - read_duration(older_than)
    except OverflowError:
        raise InvalidError(f"{older_than!r} reaches back before the year 1. Give less.") from None


def _carry_out(call: Invocation, plan: CleanPlan, cleaning: Cleaning) -> None:
    done, total = 0, sum(plan.counts.values()) - plan.task_instances

    def step(rows: int) -> None:
        nonlocal done
        done += rows
        if call.out.is_terminal:
            call.out.show(Progress(done, total, "rows"))

    try:
        cleaning.carry_out(step)
    finally:
        call.out.show(ProgressEnded())


def _show(
    call: Invocation,
    plan: CleanPlan,
    counts: Mapping[str, int],
    strays: int,
    verb: str,
    dry_run: bool,
) -> None:
    spared = {"dag_run": plan.spared_runs, "asset_event": plan.spared_events}
    amounts = {"rows": counts, "stray_logs": strays, "spared": spared}
    call.out.document({"dry_run": dry_run, "before": plan.before, **amounts})
    rows = [{"table": table, "rows": f"{count:,}"} for table, count in counts.items() if count]
    if rows:
        call.out.say(f"{verb} these from before {moment(plan.before)}, with their logs and XComs:")
        call.out.table(rows, ("table", "rows"))
    elif not strays:
        call.out.say(f"There is nothing to remove from before {moment(plan.before)}.")
    if strays:
        call.out.say(f"{verb} the logs of {counted(strays, 'run')} that the store no longer has.")
    if any(spared.values()):
        call.out.say(
            f"Still needed, and kept: {counted(plan.spared_runs, 'older run')} and "
            f"{counted(plan.spared_events, 'older event')}."
        )
