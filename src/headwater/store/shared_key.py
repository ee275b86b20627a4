"""A cipher for a store that several machines may share."""

from pathlib import Path

from headwater.model.errors import HeadwaterError
from headwater.store import installation
from headwater.store.cipher import Cipher
from headwater.store.database import Database


class SharedCipher(Cipher):
    """It makes no key of its own once another part has one: nobody else could read with it."""

    database: Database

    def __init__(self, secret_key: str | None, key_file: Path) -> None:
        super().__init__(secret_key, key_file)
        self._file_to_make = None if secret_key else key_file

    def seal(self, text: str) -> str:
        is_shared = self.database.sqlite_file is None
        if is_shared and self._file_to_make and not self._file_to_make.exists():
            with self.database.read() as tx:
                if installation.get_witness(tx) is not None:
                    raise HeadwaterError(
                        "A secret cannot be stored from this machine, which lacks the store's "
                        "key. Set HEADWATER_SECRET_KEY as the scheduler has it, or copy "
                        f"secret.key from its home to {self._file_to_make}."
                    )
        return super().seal(text)
