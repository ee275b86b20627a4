"""Encryption of what is secret at rest."""

import base64
import functools
import hashlib
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from headwater.model.errors import HeadwaterError


class Cipher:
    """Keyed by the `secret_key` setting, or else by a file that is made on first use."""

    def __init__(self, secret_key: str | None, key_file: Path) -> None:
        self._secret_key = secret_key
        self._key_file = key_file

    def seal(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        if self._secret_key is None and not self._key_file.exists():
            raise self._wrong_key("is missing")
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise self._wrong_key("is not the one that encrypted it") from None

    def _wrong_key(self, problem: str) -> HeadwaterError:
        where = "HEADWATER_SECRET_KEY" if self._secret_key else str(self._key_file)
        return HeadwaterError(
            f"A stored secret cannot be read: the key in {where} {problem}. "
            "Restore the key, or set the secret again."
        )

    @functools.cached_property
    def _fernet(self) -> Fernet:
        key = self._secret_key or self._key_from_file()
        return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))

    def _key_from_file(self) -> str:
        if not self._key_file.exists():
            self._write_key_file()
        return self._key_file.read_text().strip()

    def _write_key_file(self) -> None:
        """Whole, on disk before anything is encrypted with it, and once if two processes race."""
        folder = self._key_file.parent
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft:
            draft.write(secrets.token_urlsafe(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, self._key_file)
            except FileExistsError:
                return
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
