"""Who may do what: roles, accounts, tokens and the audit log."""

from datetime import datetime
from enum import StrEnum

from headwater.model.base import Record


class Role(StrEnum):
    """From the least to the most. A poster may post events, and not even read."""

    POSTER = "poster"
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


ACCOUNT_ROLES = (Role.VIEWER, Role.OPERATOR, Role.ADMIN)


class Via(StrEnum):
    """How a caller showed who they are."""

    PASSWORD = "password"
    TOKEN = "token"
    SESSION = "session"
    LINK = "link"
    CLI = "cli"


class Caller(Record, frozen=True):
    name: str
    role: Role
    via: Via = Via.PASSWORD
    prefixes: tuple[str, ...] = ()
    """Of a poster: the normalised beginnings of the URIs that it may post events for."""
    address: str = ""
    csrf_token: str = ""
    """Of a session: what its requests for changes must repeat."""

    def has(self, role: Role) -> bool:
        if role is Role.POSTER:
            return self.role is not Role.VIEWER
        ranks = list(Role)
        return ranks.index(self.role) >= ranks.index(role)

    def may_post(self, uri: str) -> bool:
        """`uri` is normalised, as a stored asset's is."""
        if self.role is Role.POSTER:
            return any(_is_under(uri, prefix) for prefix in self.prefixes)
        return self.has(Role.POSTER)


def _is_under(uri: str, prefix: str) -> bool:
    """A prefix is whole segments, so that `s3://shop` does not reach `s3://shopping`."""
    if {".", ".."} & set(uri[len(prefix) :].lower().replace("%2e", ".").split("/")):
        return False
    if prefix.endswith("*"):
        return uri.startswith(prefix[:-1])
    folder = prefix if prefix.endswith("/") else f"{prefix}/"
    return uri == prefix or uri.startswith((folder, f"{prefix}?"))


class Account(Record, frozen=True):
    username: str
    role: Role
    created_at: datetime
    first_name: str = ""
    last_name: str = ""
    email: str = ""


class Token(Record, frozen=True):
    """A named, revocable login for a program. Its secret is shown once and never stored."""

    name: str
    role: Role
    prefixes: tuple[str, ...]
    created_by: str
    created_at: datetime
    expires_at: datetime | None


class AuditEntry(Record, frozen=True):
    id: int
    at: datetime
    actor: str
    via: str
    address: str
    action: str
    subject: str
