"""Encryption of what is secret at rest."""

import base64
import contextlib
import functools
import hashlib
import re
import secrets
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.model.errors import HeadwaterError
from headwater.system.durable_files import publish

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet


class Cipher:
    """Keyed by the `secret_key` setting, or else by a file that is made on first use.

    Either may hold several keys, between commas. The first encrypts, and any decrypts. The file
    is read on every use, so a running process follows a rotation.
    """

    def __init__(self, secret_key: str | None, key_file: Path) -> None:
        self._secret_key = secret_key
        self.key_file = None if secret_key else key_file
        self.place = (
            "the setting secret_key (HEADWATER_SECRET_KEY)" if secret_key else str(key_file)
        )

    def seal(self, text: str) -> str:
        if self.key_file and not self.key_file.exists():
            with contextlib.suppress(FileExistsError):  # Another process came first.
                self._write(self.key_file, [], replace=False)
        return _fernet(self._keys()).encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        if self.key_file and not self.key_file.exists():
            raise self._wrong_key("is missing")
        if (text := _opened(self._keys(), sealed)) is None:
            raise self._wrong_key("is not the one that encrypted it")
        return text

    def reseal(self, sealed: str) -> str:
        """Under the newest key. What already is comes back as it is."""
        if _opened(self._keys()[:1], sealed) is not None:
            return sealed
        return self.seal(self.unseal(sealed))

    def count_keys(self) -> int:
        return 0 if self.key_file and not self.key_file.exists() else len(self._keys())

    def add_key(self) -> None:
        """Put a new key at the head of the file. Hold the write lock, as all who seal do."""
        assert self.key_file is not None
        old = self._keys() if self.key_file.exists() else ()
        self._write(self.key_file, list(old), replace=True)

    def _wrong_key(self, problem: str) -> HeadwaterError:
        return HeadwaterError(
            f"A stored secret cannot be read: the key in {self.place} {problem}. "
            "Restore the key, add it after a comma, or set the secret again."
        )

    def _keys(self) -> tuple[str, ...]:
        try:
            text = self.key_file.read_text() if self.key_file else self._secret_key or ""
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not text")
            raise HeadwaterError(f"The key file {self.place} cannot be read: {cause}.") from None
        if keys := tuple(filter(None, map(str.strip, re.split("[,\n]", text)))):
            return keys
        raise HeadwaterError(f"There is no key in {self.place}. Restore it.")

    def _write(self, file: Path, old_keys: list[str], replace: bool) -> None:
        """Whole, and on disk before anything is encrypted with it."""
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            real = file.resolve()
            with tempfile.TemporaryDirectory(dir=real.parent) as folder:
                draft = Path(folder, "key")
                draft.write_text(",".join([secrets.token_urlsafe(32), *old_keys]) + "\n")
                publish(draft, real, replace=replace)
        except FileExistsError:
            raise
        except OSError as error:
            message = f"The key file {file} cannot be written: {error.strerror}."
            raise HeadwaterError(message) from None


@functools.lru_cache(maxsize=8)
def _fernet(keys: tuple[str, ...]) -> "MultiFernet":
    """The library takes 7 MB, which a project without secrets is spared."""
    from cryptography.fernet import Fernet, MultiFernet

    digests = (hashlib.sha256(key.encode(errors="surrogateescape")).digest() for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def _opened(keys: tuple[str, ...], sealed: str) -> str | None:
    from cryptography.fernet import InvalidToken

    try:
        return _fernet(keys).decrypt(sealed).decode()
    except (InvalidToken, ValueError):
        return None
