"""`headwater db`."""

import click

from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.wording import counted
from headwater.model.breaches import Breach


@click.group(cls=Commands)
def db() -> None:
    """Audit, back up, move and clean the store."""


@db.command()
@invoked
def verify(call: Invocation) -> None:
    """Audit the store's promises, also while it is in use. Exits with 1 on a breach."""
    from headwater.operations.verify import verify

    with call.reading() as tx:
        found = verify(tx)
    call.out.document(
        {"ok": not found.breaches, "breaches": found.breaches}
        | {"warnings": found.warnings, "counts": found.counts}
    )
    for breach in found.breaches:
        _show(call, breach, "red")
    for warning in found.warnings:
        _show(call, warning, "yellow")
    if found.counts:
        call.out.say(_describe(found.counts))
    if found.breaches:
        call.out.say(f"{counted(len(found.breaches), 'check')} failed.", "red")
        raise click.exceptions.Exit(1)
    call.out.say("Every check passed.", "green")


def _show(call: Invocation, breach: Breach, colour: str) -> None:
    where = f" ({counted(breach.count, 'row')} of {breach.table})" if breach.table else ""
    call.out.say(f"{breach.check}: {breach.message}{where}", colour)
    for row in breach.rows:
        call.out.say("  " + " ".join(f"{k}={v}" for k, v in row.items() if v is not None))
    if breach.count > len(breach.rows):
        call.out.say(f"  and {breach.count - len(breach.rows):,} more")


def _describe(counts: dict[str, int]) -> str:
    return (
        f"{counted(counts['runs'], 'run')}, {counted(counts['task_instances'], 'task instance')} "
        f"and {counted(counts['events'], 'event')}. Deliveries: {counts['pending']:,} pending, "
        f"{counts['consumed']:,} consumed, {counts['dropped']:,} dropped."
    )
