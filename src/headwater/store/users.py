"""Accounts, and the logins that stand for them. Only a hash of each secret is kept."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec.structs import asdict

from headwater.model.access import Account, Role, Via
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import account, login

_ACCOUNTS = sa.select(*(account.c[name] for name in Account.__struct_fields__))
_NAMED = account.c.username == sa.bindparam("name")
_ACCOUNT = _ACCOUNTS.where(_NAMED)
_CREDENTIALS = Prepared(sa.select(account.c.password_hash, account.c.role).where(_NAMED))
_LOGGED_IN = _ACCOUNTS.join(login).where(
    login.c.digest == sa.bindparam("digest"),
    login.c.via == sa.bindparam("via"),
    login.c.expires_at > sa.bindparam("now"),
)


def _account(row: Any) -> Account:
    return Account(row[0], Role(row[1]), *row[2:])


def list_accounts(tx: Transaction) -> list[Account]:
    return [_account(row) for row in tx.execute(_ACCOUNTS.order_by(account.c.username))]


def find_account(tx: Transaction, username: str) -> Account | None:
    row = tx.execute(_ACCOUNT, {"name": username}).first()
    return None if row is None else _account(row)


def find_credentials(tx: Transaction, username: str) -> tuple[str, Role] | None:
    """The password's hash, and the role that it gives."""
    row = tx.execute(_CREDENTIALS, {"name": username}).first()
    return None if row is None else (row[0], Role(row[1]))


def add_account(tx: Transaction, new: Account, password_hash: str) -> None:
    tx.execute(account.insert(), asdict(new) | {"password_hash": password_hash})


def set_role(tx: Transaction, username: str, role: Role) -> None:
    tx.execute(account.update().where(account.c.username == username).values(role=role))


def set_password_hash(tx: Transaction, username: str, password_hash: str) -> None:
    """Whoever had logged in with the old password is logged out."""
    tx.execute(login.delete().where(login.c.username == username))
    same = account.c.username == username
    tx.execute(account.update().where(same).values(password_hash=password_hash))


def delete_account(tx: Transaction, username: str) -> None:
    tx.execute(login.delete().where(login.c.username == username))
    tx.execute(account.delete().where(account.c.username == username))


def add_login(tx: Transaction, digest: str, via: Via, username: str, expires_at: datetime) -> None:
    row = {"digest": digest, "via": via, "username": username, "expires_at": expires_at}
    tx.execute(login.insert(), row)


def find_logged_in(tx: Transaction, digest: str, via: Via, now: datetime) -> Account | None:
    row = tx.execute(_LOGGED_IN, {"digest": digest, "via": via, "now": now}).first()
    return None if row is None else _account(row)


def end_login(tx: Transaction, digest: str) -> bool:
    return bool(tx.execute(login.delete().where(login.c.digest == digest)).rowcount)


def forget_expired_logins(tx: Transaction, now: datetime) -> None:
    tx.execute(login.delete().where(login.c.expires_at <= now))
