"""Putting every stored secret under a new key. At each step, all of them can be read."""

import socket
from datetime import datetime

from headwater.model.base import Record
from headwater.model.errors import ConflictError, HeadwaterError, InvalidError
from headwater.operations.pacing import paced
from headwater.store import leases, sealed
from headwater.store.checks.soundness import check_secrets
from headwater.store.database import Database, Transaction

_SECRETS_PER_COMMIT = 50


class Rotation(Record, frozen=True):
    made_key: bool
    keys: int
    secrets: int
    re_encrypted: int


def rotate_key(database: Database, now: datetime) -> Rotation:
    """A key file gets a new key. In the setting, the user has put one first."""
    cipher = database.cipher
    with database.read() as tx:
        _check(tx, now)
    if cipher.key_file:
        with database.write():
            cipher.add_key()
    changed = 0
    while True:
        found, resealed = _reseal_all(database)
        changed += resealed
        # An alert takes its URL from its asset as it is sealed there, so it can slip past a round.
        if not resealed:
            return Rotation(cipher.key_file is not None, cipher.count_keys(), found, changed)


def _check(tx: Transaction, now: datetime) -> None:
    if breach := next(check_secrets(tx), None):
        raise HeadwaterError(
            f"{breach.message} Nothing was changed. `headwater db verify` names the secrets."
        )
    if tx.cipher.key_file is None and tx.cipher.count_keys() == 1:
        raise InvalidError(
            f"There is one key in {tx.cipher.place}, and every secret is under it. Set it to "
            "NEW,OLD for every scheduler and server, restart them, and run this with the same."
        )
    lease = leases.current_lease(tx)
    hosts = {each.hostname for each in (lease.everyone(now) if lease else ()) if each.is_live}
    if tx.cipher.key_file and (others := sorted(hosts - {socket.gethostname()})):
        raise ConflictError(
            f"A scheduler runs on {others[0]}, where a new key in {tx.cipher.place} would "
            "be unknown. On several machines, give the keys in HEADWATER_SECRET_KEY."
        )


def _reseal_all(database: Database) -> tuple[int, int]:
    """Gives how many rows hold a secret, and how many of them were under an old key."""
    with database.read() as tx:
        rows = sealed.sealed_rows(tx)
    changed = 0
    for column, keys in rows:
        for some in paced(keys, _SECRETS_PER_COMMIT):
            with database.write() as tx:
                changed += sealed.reseal(tx, column, some)
    return sum(len(keys) for _, keys in rows), changed
