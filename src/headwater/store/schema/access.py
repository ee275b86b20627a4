"""Accounts, logins, tokens and the audit log."""

from sqlalchemy import Column, ForeignKey, Index, Table, Text

from headwater.store.columns import Encoded, Moment, Prose
from headwater.store.schema.base import metadata, required, serial_id

account = Table(
    "account",
    metadata,
    Column("username", Text, primary_key=True),
    required("password_hash", Text),
    required("role", Text),
    required("created_at", Moment),
    required("first_name", Text),
    required("last_name", Text),
    required("email", Text),
)

# A secret that stands for an account for a while. `via` is session, token or link.
login = Table(
    "login",
    metadata,
    Column("digest", Text, primary_key=True),
    required("via", Text),
    required("username", Text, ForeignKey("account.username")),
    required("expires_at", Moment),
    Index("login_expiry", "expires_at"),
)

access_token = Table(
    "access_token",
    metadata,
    Column("name", Text, primary_key=True),
    required("digest", Text),
    required("role", Text),
    required("prefixes", Encoded(tuple[str, ...])),
    required("created_by", Text),
    required("created_at", Moment),
    Column("expires_at", Moment),
    Index("access_token_digest", "digest", unique=True),
)

audit_entry = Table(
    "audit_entry",
    metadata,
    serial_id(),
    required("at", Moment),
    required("actor", Prose),
    required("via", Text),
    required("address", Prose),
    required("action", Text),
    required("subject", Prose),
    sqlite_autoincrement=True,
)
