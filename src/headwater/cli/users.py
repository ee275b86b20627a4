"""`headwater users`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Commands, Handler, Invocation, invoked
from headwater.cli.output import Row
from headwater.model.access import Account

if TYPE_CHECKING:
    from headwater.store.database import Transaction

_COLUMNS = ("username", "role", "email", "first_name", "last_name", "created_at")
_role_option = click.option("-r", "--role", required=True, help="viewer, operator or admin.")


@click.group(cls=Commands)
def users() -> None:
    """Manage who may log in."""


def _row(account: Account) -> Row:
    return {name: getattr(account, name) for name in _COLUMNS} | {"roles": [account.role]}


def _naming_a_user(handler: Handler) -> Handler:
    by_name = click.option("-u", "--username")
    return by_name(click.option("-e", "--email", help="Instead of the user name.")(handler))


def _named(tx: Transaction, username: str | None, email: str | None) -> str:
    from headwater.operations.users import account_with_email

    if (username is None) == (email is None):
        raise click.UsageError("Give either --username or --email.")
    return username if username is not None else account_with_email(tx, email or "").username


def _giving_a_password(handler: Handler) -> Handler:
    given = click.option("-p", "--password", help="[default: asked for, or standard input]")
    made_up = click.option("--use-random-password", is_flag=True, help="Make one up and show it.")
    return given(made_up(handler))


def _password(password: str | None, use_random_password: bool) -> str:
    from headwater.operations.passwords import random_password

    if use_random_password:
        if password is not None:
            raise click.UsageError("Give --password or --use-random-password, not both.")
        return random_password()
    if password is not None:
        return password
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


def _report(call: Invocation, account: Account, text: str, made_up: str | None) -> None:
    if made_up is None:
        call.out.result(_row(account), text)
    else:
        shown = f"{text} Its password is {made_up} (shown only this once)"
        call.out.result(_row(account) | {"password": made_up}, shown)


@users.command()
@click.option("-u", "--username", required=True)
@_role_option
@click.option("-f", "--firstname", default="")
@click.option("-l", "--lastname", default="")
@click.option("-e", "--email", default="")
@_giving_a_password
@invoked
def create(
    call: Invocation,
    username: str,
    role: str,
    firstname: str,
    lastname: str,
    email: str,
    password: str | None,
    use_random_password: bool,
) -> None:
    """Make an account."""
    from headwater.operations.users import account_role, create_user

    account = Account(username, account_role(role), call.now, firstname, lastname, email)
    chosen = _password(password, use_random_password)
    with call.writing(create=True) as tx:
        create_user(tx, account, chosen)
    text = f"Made user {username} with role {account.role}."
    _report(call, account, text, chosen if use_random_password else None)


@users.command("list")
@invoked
def list_users(call: Invocation) -> None:
    """List the accounts."""
    from headwater.store.users import list_accounts

    with call.reading() as tx:
        rows = [_row(account) for account in list_accounts(tx)]
    call.out.rows(rows, _COLUMNS, empty="No users. `headwater up` makes the first.")


@users.command()
@_naming_a_user
@invoked
def delete(call: Invocation, username: str | None, email: str | None) -> None:
    """Delete an account, and end its sessions."""
    from headwater.operations.users import delete_user

    with call.writing() as tx:
        account = delete_user(tx, _named(tx, username, email))
    call.out.result(_row(account), f"Deleted user {account.username}.")


@users.command("reset-password")
@_naming_a_user
@_giving_a_password
@invoked
def reset_password(
    call: Invocation,
    username: str | None,
    email: str | None,
    password: str | None,
    use_random_password: bool,
) -> None:
    """Give an account a new password, and end its sessions."""
    from headwater.operations import users as operations

    chosen = _password(password, use_random_password)
    with call.writing() as tx:
        account = operations.reset_password(tx, _named(tx, username, email), chosen)
    text = f"Reset the password of {account.username}."
    _report(call, account, text, chosen if use_random_password else None)


@users.command("set-role")
@_naming_a_user
@_role_option
@invoked
def set_role(call: Invocation, username: str | None, email: str | None, role: str) -> None:
    """Change an account's role. It holds from its next request."""
    from headwater.operations import users as operations

    with call.writing() as tx:
        name = _named(tx, username, email)
        account = operations.set_role(tx, name, operations.account_role(role))
    call.out.result(_row(account), f"User {name} now has role {account.role}.")
