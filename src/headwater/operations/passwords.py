"""Hashing and checking passwords."""

import secrets

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

# OWASP's minimum for Argon2id. The library's default would slow every start by a tenth of a second.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def random_password() -> str:
    """Hexadecimal, so that it survives a shell, a URL and a double click."""
    return secrets.token_hex(12)


def hash_password(password: str) -> str:
    return _HASHER.hash(as_bytes(password))


def matches(password_hash: str | None, password: str) -> bool:
    """Without a hash it takes as long, so that the time does not tell which users exist."""
    if password_hash is None:
        hash_password(password)
        return False
    try:
        return _HASHER.verify(password_hash, as_bytes(password))
    except VerificationError:
        return False


def as_bytes(text: str) -> bytes:
    """The environment may hold bytes that are no UTF-8."""
    return text.encode(errors="surrogateescape")
