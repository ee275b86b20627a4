"""`headwater pools`."""

import click

from headwater.cli.files import report_import, write_entries
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import Row
from headwater.model.runs import Pool

_COLUMNS = ("pool", "slots", "description", "include_deferred")

_format_option = click.option(
    "--file-format", "form", type=click.Choice(["json", "yaml"]), help="[default: by its ending]"
)


@click.group(cls=Commands)
def pools() -> None:
    """Limit how many tasks use one resource at once."""


def _row(pool: Pool) -> Row:
    values = (pool.name, pool.slots, pool.description, pool.include_deferred)
    return dict(zip(_COLUMNS, values, strict=True))


@pools.command("list")
@invoked
def list_pools(call: Invocation) -> None:
    """List the pools."""
    from headwater.store import pools as stored

    with call.reading() as tx:
        rows = [_row(pool) for pool in stored.list_pools(tx)]
    call.out.document(rows)
    call.out.table(rows, _COLUMNS)


@pools.command()
@click.argument("name")
@invoked
def get(call: Invocation, name: str) -> None:
    """Show one pool."""
    from headwater.operations.pools import require_pool

    with call.reading() as tx:
        call.out.fields(_row(require_pool(tx, name)))


@pools.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("slots", type=int)
@click.argument("description", default="")
@click.option("--include-deferred", is_flag=True, help="Deferred tasks keep their slots.")
@invoked
def set_pool(
    call: Invocation, name: str, slots: int, description: str, include_deferred: bool
) -> None:
    """Make or change a pool. -1 slots means no limit."""
    from headwater.operations import pools as operations

    if description.startswith("--"):
        raise click.NoSuchOption(description, possibilities=["--include-deferred"])
    pool = Pool(name, slots, description, include_deferred)
    with call.writing(create=True) as tx:
        operations.set_pool(tx, pool)
    call.out.result(_row(pool), f"Stored pool {name}.")


@pools.command()
@click.argument("name")
@invoked
def delete(call: Invocation, name: str) -> None:
    """Delete a pool. Tasks that name it wait until it is made again."""
    from headwater.operations.pools import delete_pool

    with call.writing() as tx:
        pool = delete_pool(tx, name)
    call.out.result(_row(pool), f"Deleted pool {name}.")


@pools.command("import")
@click.argument("file")
@_format_option
@invoked
def import_file(call: Invocation, file: str, form: str | None) -> None:
    """Store all of a JSON or YAML file, or none of it."""
    from headwater.operations import pools as operations
    from headwater.rules.exchange import pool_from_entry

    records = [pool_from_entry(*each) for each in call.files.read(file, form).items()]
    with call.writing(create=True) as tx:
        for pool in records:
            operations.set_pool(tx, pool)
    report_import(call, "pool", [pool.name for pool in records], [])


@pools.command("export")
@click.argument("file")
@_format_option
@invoked
def export_file(call: Invocation, file: str, form: str | None) -> None:
    """Write every pool to a file."""
    from headwater.rules.exchange import pool_entry
    from headwater.rules.tables import format_of
    from headwater.store import pools as stored

    if (form or format_of(file)) == "env":
        raise click.UsageError("Pools are written as JSON or YAML.")
    with call.reading() as tx:
        entries = {pool.name: pool_entry(pool) for pool in stored.list_pools(tx)}
    write_entries(call, file, form, entries, "pool")
