"""Secrets that stand for an account for a while: sessions, login tokens and sign-in links."""

import hmac
from datetime import datetime, timedelta

from headwater.model.access import Caller, Role, Via
from headwater.model.errors import LoginError
from headwater.operations.audit import audit
from headwater.store import users
from headwater.store.database import Transaction
from headwater.system.tokens import digest_of, new_secret

LIFETIMES = {
    Via.SESSION: timedelta(days=14),
    Via.TOKEN: timedelta(hours=24),
    Via.LINK: timedelta(hours=1),
}


def log_in(tx: Transaction, caller: Caller, via: Via, now: datetime) -> str:
    """Gives the secret of a session or a token, for a caller who has just been checked."""
    if users.find_account(tx, caller.name) is None:
        raise LoginError(f"User {caller.name!r} has been deleted.")
    audit(tx, caller, "login", caller.name)
    return issue(tx, caller.name, via, now)


def log_out(tx: Transaction, caller: Caller, secret: str) -> None:
    if users.end_login(tx, digest_of(secret)):
        audit(tx, caller, "logout", caller.name)


def issue(tx: Transaction, username: str, via: Via, now: datetime) -> str:
    secret = new_secret()
    users.forget_expired_logins(tx, now)
    users.add_login(tx, digest_of(secret), via, username, now + LIFETIMES[via])
    return secret


def logged_in(tx: Transaction, secret: str, via: Via, address: str, now: datetime) -> Caller | None:
    account = users.find_logged_in(tx, digest_of(secret), via, now)
    if account is None:
        return None
    csrf = hmac.new(secret.encode(), b"csrf", "sha256").hexdigest() if via is Via.SESSION else ""
    return Caller(account.username, account.role, via, address=address, csrf_token=csrf)


def sign_in_link(tx: Transaction, base_url: str, username: str, now: datetime) -> str:
    return f"{base_url}/auth/link?token={issue(tx, username, Via.LINK, now)}"


def first_admin(tx: Transaction, preferred: str) -> str:
    admins = [each.username for each in users.list_accounts(tx) if each.role is Role.ADMIN]
    return preferred if preferred in admins else admins[0]


def follow_link(tx: Transaction, secret: str, address: str, now: datetime) -> str | None:
    """Use the link up, and give the secret of a session."""
    caller = logged_in(tx, secret, Via.LINK, address, now)
    if caller is None:
        return None
    users.end_login(tx, digest_of(secret))
    return log_in(tx, caller, Via.SESSION, now)
