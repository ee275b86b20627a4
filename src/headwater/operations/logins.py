"""Checking passwords, cheaply when they are right and slowly when they are guessed."""

import hmac
import math
import secrets
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

from headwater.model.access import Account, Caller, Role, Via
from headwater.model.errors import LoginError, ThrottledError
from headwater.model.limits import MAX_ID_CHARS
from headwater.operations.audit import audit
from headwater.operations.passwords import as_bytes, hash_password, matches, random_password
from headwater.rules.throttling import Allowance, neighbourhood
from headwater.store import users
from headwater.store.database import Database, Transaction

ADMIN = "admin"

# Both are by address, so that nobody can lock out a user who is somewhere else.
_FOR_ONE_USER = Allowance(burst=10, seconds_each=5.0)
_FOR_ALL_USERS = Allowance(burst=50, seconds_each=1.0)
_MAX_REMEMBERED = 10_000

K = TypeVar("K")
V = TypeVar("V")


def ensure_admin(tx: Transaction, password: str | None) -> str | None:
    """Store `password` if it is given. If nobody is an admin, make one up and give it back."""
    stored = users.find_credentials(tx, ADMIN)
    if password is None and any(each.role is Role.ADMIN for each in users.list_accounts(tx)):
        return None
    chosen = password or random_password()
    if stored is None:
        users.add_account(tx, Account(ADMIN, Role.ADMIN, datetime.now(UTC)), hash_password(chosen))
    else:
        users.set_role(tx, ADMIN, Role.ADMIN)
        if not matches(stored[0], chosen):
            users.set_password_hash(tx, ADMIN, hash_password(chosen))
    return None if password else chosen


class Logins:
    """Pays for Argon2 once for each password, and remembers only a keyed digest of it."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.monotonic) -> None:
        self._database, self._clock = database, clock
        self._key = secrets.token_bytes(32)
        self._right: dict[bytes, bool] = {}
        self._wrong: dict[bytes, bool] = {}
        self._whole_at: dict[tuple[str, ...], float] = {}
        # One at a time bounds the memory, and the rate, of a flood of guesses.
        self._verifying = threading.Lock()

    def check(self, username: str, password: str, address: str) -> Caller:
        """Raises `LoginError`, or `ThrottledError` without looking at the password."""
        with self._database.read() as tx:
            stored = _credentials(tx, username)
        password_hash = stored[0] if stored else None
        digest = self._digest(username, password_hash, password)
        allowances = _allowances(username, address)
        is_new = False
        if not self._is_judged(digest, allowances):
            with self._verifying:
                if is_new := not self._is_judged(digest, allowances):
                    self._judge(digest, matches(password_hash, password), allowances)
        if stored and digest in self._right:
            return Caller(username, stored[1], Via.PASSWORD, address=address)
        if stored and is_new:
            # Only of real users: an unknown name is often a password typed in the wrong box.
            with self._database.write() as tx:
                audit(tx, Caller(username, stored[1], address=address), "login failed", username)
        raise LoginError("The user name or the password is wrong.")

    def recognise(
        self, tx: Transaction, username: str, password: str, address: str
    ) -> Caller | None:
        """What `check` would give, if that is a caller and needs no Argon2. Otherwise None."""
        stored = _credentials(tx, username)
        if stored is None or self._wait_seconds(_allowances(username, address)):
            return None
        is_right = self._digest(username, stored[0], password) in self._right
        return Caller(username, stored[1], Via.PASSWORD, address=address) if is_right else None

    def _digest(self, username: str, password_hash: str | None, password: str) -> bytes:
        attempt = as_bytes(f"{username}\0{password_hash}\0{password}")
        return hmac.digest(self._key, attempt, "sha256")

    def _wait_seconds(self, allowances: dict[tuple[str, ...], Allowance]) -> float:
        now = self._clock()
        return max(a.wait_seconds(self._whole_at.get(k, now), now) for k, a in allowances.items())

    def _is_judged(self, digest: bytes, allowances: dict[tuple[str, ...], Allowance]) -> bool:
        """A job that repeats one stale password is no guesser, and uses up no allowance."""
        if wait := self._wait_seconds(allowances):
            raise ThrottledError(math.ceil(wait))
        return digest in self._right or digest in self._wrong

    def _judge(
        self, digest: bytes, is_right: bool, allowances: dict[tuple[str, ...], Allowance]
    ) -> None:
        _remember(self._right if is_right else self._wrong, digest, True)
        if not is_right:
            now = self._clock()
            for key, allowance in allowances.items():
                whole_at = allowance.after_failure(self._whole_at.get(key, now), now)
                _remember(self._whole_at, key, whole_at)


def _credentials(tx: Transaction, username: str) -> tuple[str, Role] | None:
    could_exist = username.isprintable() and len(username) <= MAX_ID_CHARS
    return users.find_credentials(tx, username) if could_exist else None


def _allowances(username: str, address: str) -> dict[tuple[str, ...], Allowance]:
    source = neighbourhood(address)
    return {(source, username[:MAX_ID_CHARS]): _FOR_ONE_USER, (source,): _FOR_ALL_USERS}


def _remember(memory: dict[K, V], key: K, value: V) -> None:
    memory[key] = value
    if len(memory) > _MAX_REMEMBERED:
        del memory[next(iter(memory))]
