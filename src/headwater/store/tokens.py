"""Named tokens, found by a digest of their secret."""

from typing import Any

import sqlalchemy as sa
from msgspec.structs import asdict

from headwater.model.access import Role, Token
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import access_token

_TOKENS = sa.select(*(access_token.c[name] for name in Token.__struct_fields__))
_BY_DIGEST = Prepared(_TOKENS.where(access_token.c.digest == sa.bindparam("digest")))


def _token(row: Any) -> Token:
    return Token(row[0], Role(row[1]), *row[2:])


def list_tokens(tx: Transaction) -> list[Token]:
    return [_token(row) for row in tx.execute(_TOKENS.order_by(access_token.c.name))]


def find_token(tx: Transaction, digest: str) -> Token | None:
    row = tx.execute(_BY_DIGEST, {"digest": digest}).first()
    return None if row is None else _token(row)


def add_token(tx: Transaction, token: Token, digest: str) -> None:
    tx.execute(access_token.insert(), asdict(token) | {"digest": digest})


def delete_token(tx: Transaction, name: str) -> None:
    tx.execute(access_token.delete().where(access_token.c.name == name))
