"""`headwater db`."""

import click

from headwater.cli.db_clean import clean
from headwater.cli.db_moving import backup, copy, restore
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.model.breaches import Breach
from headwater.rules.phrases import counted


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


for _command in (backup, restore, copy, clean):
    db.add_command(_command)


@db.command("rotate-key")
@invoked
def rotate_key(call: Invocation) -> None:
    """Encrypt every stored secret with a new key, also while the store is in use.

    The home's key file is given a new key. If the keys are in HEADWATER_SECRET_KEY, first set that
    to NEW,OLD for every scheduler and server.
    """
    from headwater.operations.key_rotation import rotate_key

    with call.store() as database:
        done = rotate_key(database, call.now)
        with database.write() as tx:
            call.audit(tx)
    place = database.cipher.place
    made = f"Put a new key first in {place}. Back that file up.\n" if done.made_key else ""
    call.out.result(
        done,
        f"{made}Encrypted {done.re_encrypted:,} of {counted(done.secrets, 'secret')} afresh; all "
        f"are now under the first key. Only earlier backups need the others in {place}.",
    )
