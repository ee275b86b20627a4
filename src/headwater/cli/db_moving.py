"""`headwater db backup`, `restore` and `copy`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.values import either
from headwater.model.commands import Progress, ProgressEnded
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.app.moving import Moved
    from headwater.store.copying import OnTable


@click.command()
@click.argument("file")
@click.option("--overwrite", is_flag=True, help="Replace FILE, once the new backup is whole.")
@invoked
def backup(call: Invocation, file: str, overwrite: bool) -> None:
    """Write the store to FILE, also while it is in use. A folder gets a dated file."""
    from headwater.app.moving import back_up

    with call.store() as database:
        made = back_up(database, Path(file), overwrite, call.now)
    size, cipher = made.stat().st_size, database.cipher
    others = [f"the key in {cipher.place}, without which its secrets cannot be read"]
    others = others * bool(cipher.count_keys()) + ["the DAG files and headwater.toml"]
    if (logs := Path(call.settings.home, "logs")).is_dir():
        others.append(f"the logs in {logs}")
    call.out.document({"file": str(made.resolve()), "bytes": size, "keep_too": others})
    call.out.say(f"Backed up {database.label} to {made} ({size / 1e6:,.1f} MB). Keep these too:")
    for each in others:
        call.out.say(f"  {each}")
    call.out.say(f"`headwater db restore {shlex.quote(str(made))}` fills an empty store from it.")


@click.command()
@click.argument("file")
@invoked
def restore(call: Invocation, file: str) -> None:
    """Fill a new or empty store, of either kind, from the backup FILE."""
    from headwater.app.moving import restore

    with _progress(call) as on_table:
        moved = restore(call.settings, Path(file), call.audit, on_table)
    _report(call, moved, "Restored")
    call.out.say("Whatever ran after the backup was made is unknown to it, and may run again.")


@click.command()
@click.argument("target", metavar="[URL]", required=False)
@click.option("--to", metavar="URL", help="The same as the argument.")
@invoked
def copy(call: Invocation, target: str | None, to: str | None) -> None:
    """Copy the store into the empty database at URL, such as from SQLite to PostgreSQL.

    Stop the scheduler and every server first. The store itself is not changed.
    """
    from headwater.app.moving import copy_store

    if (url := either(target, to, "the URL")) is None:
        raise click.UsageError("Give the URL of the database to copy to.")
    with call.store() as database, _progress(call) as on_table:
        moved = copy_store(call.settings, database, url, call.now, call.audit, on_table)
    _report(call, moved, "Copied")
    call.out.say(
        "Set HEADWATER_DB to its URL, and start Headwater. Every machine needs the key in "
        f"{database.cipher.place}. Never run both stores."
    )


@contextmanager
def _progress(call: Invocation) -> Iterator[OnTable]:
    def show(table: str, done: int, total: int) -> None:
        if call.out.is_terminal:
            call.out.show(Progress(done, total, table))

    try:
        yield show
    finally:
        call.out.show(ProgressEnded())


def _report(call: Invocation, moved: Moved, verb: str) -> None:
    rows = {each.table: each.rows for each in moved.tables}
    escaped = {each.table: each.escaped for each in moved.tables if each.escaped}
    for table, count in escaped.items():
        call.out.warn(
            f"PostgreSQL refuses NUL, so it is written \\0 in {counted(count, 'value')} of {table}."
        )
    if moved.key_problem:
        call.out.warn(moved.key_problem)
    call.out.result(
        {"store": moved.label, "rows": rows, "escaped": escaped},
        f"{verb} {counted(sum(rows.values()), 'row')} to {moved.label}. "
        f"The counts of all {len(rows)} tables agree.",
    )
