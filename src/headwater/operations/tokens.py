"""Named tokens for programs. They belong to no account, and last until revoked or expired."""

import re
from collections.abc import Sequence
from datetime import datetime

from headwater.model.access import Caller, Role, Token, Via
from headwater.model.errors import ConflictError, InvalidError, NotFoundError
from headwater.rules.payloads import check_name
from headwater.rules.suggestions import did_you_mean
from headwater.rules.uris import normalise_uri
from headwater.store import tokens
from headwater.store.database import Transaction
from headwater.system.tokens import digest_of, new_secret

_WHOLE_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_SLASHES_IN_A_TABLE = 5


def create_token(
    tx: Transaction,
    creator: Caller,
    name: str,
    role: Role,
    now: datetime,
    *,
    prefixes: Sequence[str] = (),
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    """Gives the token and its secret, which cannot be had again."""
    check_name(name, "A token's name")
    if role is Role.POSTER and not prefixes:
        raise InvalidError("A poster token needs at least one URI prefix, such as s3://lake/raw.")
    if prefixes and role is not Role.POSTER:
        raise InvalidError(f"URI prefixes limit only poster tokens, not one with role {role}.")
    if expires_at is not None and expires_at <= now:
        raise InvalidError(f"Token {name!r} would have expired already. Give a later time.")
    if any(each.name == name for each in tokens.list_tokens(tx)):
        raise ConflictError(f"Token {name!r} exists already. Revoke it, or choose another name.")
    normalised = tuple(dict.fromkeys(each for text in prefixes for each in _spellings(text)))
    token, secret = Token(name, role, normalised, creator.name, now, expires_at), new_secret()
    tokens.add_token(tx, token, digest_of(secret))
    return token, secret


def revoke_token(tx: Transaction, name: str) -> Token:
    known = {each.name: each for each in tokens.list_tokens(tx)}
    if name not in known:
        raise NotFoundError(f"Token {name!r} is not known.{did_you_mean(name, known)}")
    tokens.delete_token(tx, name)
    return known[name]


def token_holder(tx: Transaction, secret: str, address: str, now: datetime) -> Caller | None:
    token = tokens.find_token(tx, digest_of(secret))
    if token is None or (token.expires_at is not None and token.expires_at <= now):
        return None
    # No user name has a colon, so the audit log cannot confuse the two.
    return Caller(f"token:{token.name}", token.role, Via.TOKEN, token.prefixes, address)


def _spellings(text: str) -> list[str]:
    """A PostgreSQL URI is given its usual scheme and port only once it names a whole table."""
    prefix = _prefix(text)
    if not prefix.startswith(("postgres://", "postgresql://")) or prefix.endswith("//"):
        return [prefix]
    depth = prefix.rstrip("/").count("/")
    table = _prefix(prefix.rstrip("/") + "/_" * (_SLASHES_IN_A_TABLE - depth))
    return [prefix, "/".join(table.split("/")[: depth + 1])]


def _prefix(text: str) -> str:
    if _WHOLE_SCHEME.fullmatch(text.removesuffix("*")):
        return text.removesuffix("*").lower()
    try:
        prefix = normalise_uri(text)
    except ValueError as error:
        raise InvalidError(f"A URI prefix cannot be used. {error}") from None
    # A URI with no path is given "/", which must not come after the star.
    return prefix.removesuffix("/") if text.endswith("*") else prefix
