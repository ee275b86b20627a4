"""`headwater audit`."""

from typing import Any

import click
from msgspec.structs import asdict

from headwater.cli.invocation import Invocation, invoked
from headwater.cli.values import COUNT, MOMENT

_COLUMNS = ("at", "actor", "via", "address", "action", "subject")


@click.command()
@click.option("-u", "--actor", help="A user name, or token:NAME.")
@click.option("--action", help="Its beginning, such as dags or 'dags pause'.")
@click.option("--subject", help="Any part of it, such as a DAG id.")
@click.option("--since", type=MOMENT)
@click.option("--limit", type=COUNT, default=100, help="[default: 100]")
@invoked
def audit(call: Invocation, limit: int, **wanted: Any) -> None:
    """Show who changed what, newest first."""
    from headwater.store.audit import list_entries

    with call.reading() as tx:
        rows = [asdict(entry) for entry in list_entries(tx, limit, **wanted)]
    call.out.rows(rows, _COLUMNS, empty="Nothing in the audit log matches.")
    if len(rows) == limit:
        call.out.warn(f"These are the newest {limit:,}; --limit shows more.")
