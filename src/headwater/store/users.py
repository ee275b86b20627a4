"""Who may log in. Only a hash of each password is kept."""

from datetime import datetime

import sqlalchemy as sa

from headwater.store.database import Transaction
from headwater.store.schema import account

_HASH = sa.select(account.c.password_hash).where(account.c.username == sa.bindparam("username"))


def get_password_hash(tx: Transaction, username: str) -> str | None:
    return tx.execute(_HASH, {"username": username}).scalar()


def put_password_hash(tx: Transaction, username: str, password_hash: str, now: datetime) -> None:
    same = account.c.username == username
    if not tx.execute(account.update().where(same).values(password_hash=password_hash)).rowcount:
        row = {"username": username, "password_hash": password_hash, "created_at": now}
        tx.execute(account.insert(), row)
