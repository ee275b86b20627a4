"""`headwater connections`."""

import click
import msgspec

from headwater.cli.files import format_option, report_import, write_entries
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import Row
from headwater.cli.values import either
from headwater.model.secrets import Connection
from headwater.rules.connections import connection_fields, connection_from_fields, parse_connection


@click.group(cls=Commands)
def connections() -> None:
    """Keep Connections, encrypted, for DAGs to read."""


def _row(connection: Connection, *, in_the_clear: bool) -> Row:
    row = msgspec.structs.asdict(connection)
    hidden = {name: "***" for name in ("password", "extra") if row[name]}
    return row if in_the_clear else row | hidden


@connections.command("list")
@click.option("--show-values", is_flag=True, help="Also print passwords and extras.")
@invoked
def list_connections(call: Invocation, show_values: bool) -> None:
    """List the stored Connections."""
    from headwater.operations import secrets

    with call.reading() as tx:
        found = map(call.shown_connection, secrets.list_connections(tx))
    rows = [_row(each, in_the_clear=show_values) for each in found]
    call.out.rows(rows, Connection.__struct_fields__, empty="No Connections.")


@connections.command()
@click.argument("conn_id")
@invoked
def get(call: Invocation, conn_id: str) -> None:
    """Show one Connection, with its password."""
    from headwater.operations.secrets import require_connection

    with call.reading() as tx:
        found = call.shown_connection(require_connection(tx, conn_id))
    call.out.fields(_row(found, in_the_clear=True))


@connections.command()
@click.argument("conn_id")
@click.option("--conn-uri", help="All of it: type://login:password@host:port/schema?key=value")
@click.option("--conn-json", help="All of it, as a JSON object.")
@click.option("--conn-type", "conn_type")
@click.option("--conn-description", "description")
@click.option("--conn-host", "host")
@click.option("--conn-port", "port")
@click.option("--conn-schema", "schema")
@click.option("--conn-login", "login")
@click.option("--conn-password", "password")
@click.option("--conn-extra", "extra", help="A JSON object.")
@click.option("--overwrite", is_flag=True, help="Replace one with the same id.")
@invoked
def add(
    call: Invocation,
    conn_id: str,
    conn_uri: str | None,
    conn_json: str | None,
    overwrite: bool,
    **fields: str | None,
) -> None:
    """Store a Connection. Single fields are laid over a URI or JSON."""
    from headwater.operations.secrets import import_connections

    whole = either(conn_uri, conn_json, "--conn-uri or --conn-json")
    given = {} if whole is None else connection_fields(parse_connection(conn_id, whole))
    given |= {name: value for name, value in fields.items() if value is not None}
    if not given.get("conn_type"):
        raise click.UsageError("A Connection needs a type: give --conn-type or --conn-uri.")
    connection = connection_from_fields(conn_id, given)
    with call.writing(create=True) as tx:
        import_connections(tx, [connection], "overwrite" if overwrite else "fail")
    call.out.result(_row(connection, in_the_clear=False), f"Stored Connection {conn_id}.")


@connections.command()
@click.argument("conn_id")
@invoked
def delete(call: Invocation, conn_id: str) -> None:
    """Delete a Connection."""
    from headwater.operations.secrets import delete_connection

    with call.writing() as tx:
        delete_connection(tx, conn_id)
    call.out.result({"conn_id": conn_id}, f"Deleted Connection {conn_id}.")


@connections.command("import")
@click.argument("file")
@click.option("--overwrite", is_flag=True, help="Replace those with the same id.")
@format_option
@invoked
def import_file(call: Invocation, file: str, overwrite: bool, form: str | None) -> None:
    """Store all of a JSON, YAML or env file, or none of it."""
    from headwater.operations.secrets import import_connections
    from headwater.rules.exchange import connection_from_entry

    records = [connection_from_entry(*each) for each in call.files.read(file, form).items()]
    with call.writing(create=True) as tx:
        result = import_connections(tx, records, "overwrite" if overwrite else "skip")
    report_import(call, "Connection", result.stored, result.skipped)


@connections.command("export")
@click.argument("file")
@format_option
@click.option(
    "--serialization-format",
    "style",
    type=click.Choice(["uri", "json"]),
    help="How each is written. [default: uri in an env file, else json]",
)
@invoked
def export_file(call: Invocation, file: str, form: str | None, style: str | None) -> None:
    """Write every Connection to a file, in the clear."""
    from headwater.operations import secrets
    from headwater.rules.exchange import connection_entry
    from headwater.rules.tables import format_of

    form = form or format_of(file)
    as_uri = style == "uri" or (style is None and form == "env")
    with call.reading() as tx:
        records = secrets.list_connections(tx)
    entries = {each.conn_id: connection_entry(each, form, as_uri=as_uri) for each in records}
    write_entries(call, file, form, entries, "Connection")
