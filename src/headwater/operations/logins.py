"""The admin's password, and checking logins against it."""

import hmac
import secrets
import threading
from datetime import UTC, datetime

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from headwater.store import users
from headwater.store.database import Database, Transaction

ADMIN = "admin"

# OWASP's minimum for Argon2id. The library's default would slow every start by a tenth of a second.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def ensure_admin(tx: Transaction, password: str | None) -> str | None:
    """Store `password` if it is given. If there is none yet, make one up and give it back."""
    stored = users.get_password_hash(tx, ADMIN)
    if stored is not None and (password is None or _matches(stored, password)):
        return None
    # Hexadecimal, so that it survives a shell, a URL and a double click.
    chosen = password or secrets.token_hex(12)
    users.put_password_hash(tx, ADMIN, _HASHER.hash(_bytes(chosen)), datetime.now(UTC))
    return None if password else chosen


class Logins:
    """Pays for Argon2 once for each right password, and remembers only a keyed digest of it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._key = secrets.token_bytes(32)
        self._digests_by_hash: dict[str, bytes] = {}
        # One at a time bounds the memory, and the rate, of a flood of guesses.
        self._verifying = threading.Lock()

    def accepts(self, username: str, password: str) -> bool:
        if not username.isprintable():
            return False
        with self._database.read() as tx:
            stored = users.get_password_hash(tx, username)
        if stored is None:
            return False
        digest = hmac.digest(self._key, _bytes(password), "sha256")
        if self._remembers(stored, digest):
            return True
        with self._verifying:
            if not (self._remembers(stored, digest) or _matches(stored, password)):
                return False
            self._digests_by_hash[stored] = digest
        return True

    def _remembers(self, stored: str, digest: bytes) -> bool:
        return hmac.compare_digest(self._digests_by_hash.get(stored, b""), digest)


def _bytes(password: str) -> bytes:
    return password.encode(errors="surrogateescape")


def _matches(stored: str, password: str) -> bool:
    try:
        return _HASHER.verify(stored, _bytes(password))
    except VerificationError:
        return False
