"""`headwater tokens`."""

from datetime import datetime

import click
from msgspec.structs import asdict

from headwater.cli.auditing import local_caller
from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.values import MOMENT
from headwater.model.access import Role, Token

_ROLES = click.Choice([role.value for role in Role], case_sensitive=False)


@click.group(cls=Commands)
def tokens() -> None:
    """Manage revocable logins for programs."""


@tokens.command()
@click.argument("name")
@click.option("-r", "--role", type=_ROLES, help="[default: poster with --prefix, else viewer]")
@click.option("--prefix", "prefixes", multiple=True, help="It may only post under this URI.")
@click.option("--expires-in", metavar="DURATION", help="Such as 90d or 12h. [default: never]")
@click.option("--expires-at", type=MOMENT)
@invoked
def create(
    call: Invocation,
    name: str,
    role: str | None,
    prefixes: tuple[str, ...],
    expires_in: str | None,
    expires_at: datetime | None,
) -> None:
    """Make a token, and print its secret alone on standard output."""
    from headwater.operations.tokens import create_token
    from headwater.rules.option_values import read_duration

    if expires_in is not None:
        if expires_at is not None:
            raise click.UsageError("Give --expires-in or --expires-at, not both.")
        expires_at = call.now + read_duration(expires_in)
    chosen = Role(role or (Role.POSTER if prefixes else Role.VIEWER))
    with call.writing(create=True) as tx:
        token, secret = create_token(
            tx, local_caller(), name, chosen, call.now, prefixes=prefixes, expires_at=expires_at
        )
    if not call.out.for_programs:
        call.out.warn(f"Made {chosen} token {name}. Its secret is shown only this once.")
    call.out.value(asdict(token) | {"token": secret}, secret)


@tokens.command("list")
@invoked
def list_tokens(call: Invocation) -> None:
    """List the tokens, without their secrets."""
    from headwater.store import tokens as stored

    with call.reading() as tx:
        rows = [asdict(token) for token in stored.list_tokens(tx)]
    call.out.rows(rows, Token.__struct_fields__, empty="No tokens.")


@tokens.command()
@click.argument("name")
@invoked
def revoke(call: Invocation, name: str) -> None:
    """Make a token useless from its next request."""
    from headwater.operations.tokens import revoke_token

    with call.writing() as tx:
        token = revoke_token(tx, name)
    call.out.result(token, f"Revoked token {name}.")
