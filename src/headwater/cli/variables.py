"""`headwater variables`."""

import json
from typing import Any

import click

from headwater.cli.files import format_option, report_import, write_entries
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.model.errors import ForbiddenError, NotFoundError
from headwater.model.secrets import Variable
from headwater.rules.payloads import parse_json


@click.group(cls=Commands)
def variables() -> None:
    """Keep Variables, encrypted, for DAGs to read."""


@variables.command("list")
@click.option("--show-values", is_flag=True, help="Also print the values, in the clear.")
@invoked
def list_variables(call: Invocation, show_values: bool) -> None:
    """List the stored keys."""
    from headwater.operations.secrets import require_variable
    from headwater.store.secrets import describe_variables

    with call.reading() as tx:
        rows = [
            {"key": key, "description": description}
            | (
                {"value": call.shown_variable(require_variable(tx, key)).value}
                if show_values
                else {}
            )
            for key, description in describe_variables(tx).items()
        ]
    call.out.rows(rows, list(rows[0]) if rows else (), empty="No Variables.")


@variables.command()
@click.argument("key")
@click.option("-d", "--default", help="Print this if the key is not stored.")
@click.option("-j", "must_be_json", is_flag=True, help="Fail if the value is not JSON.")
@invoked
def get(call: Invocation, key: str, default: str | None, must_be_json: bool) -> None:
    """Print a value. With --json, a value that is JSON is printed as it is, not as a string."""
    from headwater.operations.secrets import require_variable

    try:
        with call.reading() as tx:
            stored = require_variable(tx, key)
        if (value := call.shown_variable(stored).value) != stored.value:
            # A script would take the mask for the value.
            raise ForbiddenError(
                f"Variable {key!r} holds a secret, which a server never gives out. "
                "Run `headwater variables get` on that machine."
            )
    except NotFoundError:
        if default is None:
            raise
        value = default
    if must_be_json:
        parse_json(value, f"Variable {key!r}")
    call.out.value(_as_json(value), value)


def _as_json(value: str) -> Any:
    try:
        parsed = json.loads(value)
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return value
    return parsed


@variables.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@click.option("--description")
@click.option("-j", "must_be_json", is_flag=True, help="Refuse a value that is not JSON.")
@invoked
def set_variable(
    call: Invocation, key: str, value: str, description: str | None, must_be_json: bool
) -> None:
    """Store a value, exactly as it is given."""
    from headwater.operations import secrets

    if key.startswith("-"):
        # Unknown options are let through only so that a value may be negative.
        raise click.NoSuchOption(key)
    if must_be_json:
        parse_json(value, "The value")
    with call.writing(create=True) as tx:
        secrets.set_variable(tx, Variable(key, value, description))
    call.out.result({"key": key}, f"Stored Variable {key}.")


@variables.command()
@click.argument("key")
@invoked
def delete(call: Invocation, key: str) -> None:
    """Delete a Variable."""
    from headwater.operations.secrets import delete_variable

    with call.writing() as tx:
        delete_variable(tx, key)
    call.out.result({"key": key}, f"Deleted Variable {key}.")


@variables.command("import")
@click.argument("file")
@click.option(
    "-a",
    "--action-on-existing-key",
    "if_exists",
    type=click.Choice(["overwrite", "skip", "fail"]),
    default="overwrite",
    help="[default: overwrite]",
)
@format_option
@invoked
def import_file(call: Invocation, file: str, if_exists: Any, form: str | None) -> None:
    """Store all of a JSON, YAML or env file, or none of it."""
    from headwater.operations.secrets import import_variables
    from headwater.rules.exchange import variable_from_entry

    records = [variable_from_entry(*each) for each in call.files.read(file, form).items()]
    with call.writing(create=True) as tx:
        result = import_variables(tx, records, if_exists)
    report_import(call, "Variable", result.stored, result.skipped)


@variables.command("export")
@click.argument("file")
@format_option
@invoked
def export_file(call: Invocation, file: str, form: str | None) -> None:
    """Write every Variable to a file, in the clear."""
    from headwater.operations.secrets import list_variables
    from headwater.rules.exchange import variable_entry
    from headwater.rules.tables import format_of

    form = form or format_of(file)
    with call.reading() as tx:
        records = list_variables(tx)
    entries = {each.key: each.value if form == "env" else variable_entry(each) for each in records}
    write_entries(call, file, form, entries, "Variable")
