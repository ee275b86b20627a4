"""Noting who did what."""

from collections.abc import Sequence
from datetime import UTC, datetime

from headwater.model.access import Caller
from headwater.store.audit import add_entries
from headwater.store.database import Transaction

_MAX_SUBJECT_CHARS = 2000


def audit(tx: Transaction, caller: Caller, action: str, subject: str) -> None:
    """Call it in the transaction of the change, so that both happen or neither does.

    `action` is the command's name, such as `dags pause`. `subject` names the object, and must
    never hold its value, which may be a secret.
    """
    audit_each(tx, action, [(caller, subject)])


def audit_each(tx: Transaction, action: str, done: Sequence[tuple[Caller, str]]) -> None:
    """An entry for each caller and subject."""
    storable = [
        (caller, subject[:_MAX_SUBJECT_CHARS].encode(errors="backslashreplace").decode())
        for caller, subject in done
    ]
    add_entries(tx, action, storable, datetime.now(UTC))
