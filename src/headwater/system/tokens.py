"""Random secrets, and the digests that they are stored as."""

import hashlib
import secrets


def new_secret() -> str:
    return f"hw_{secrets.token_hex(24)}"


def digest_of(secret: str) -> str:
    """A secret has 192 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
