"""The audit log: rows are only ever added."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from headwater.model.access import AuditEntry, Caller
from headwater.store.appending import Appender
from headwater.store.database import Transaction
from headwater.store.schema import audit_entry

_APPENDER = Appender(audit_entry)


def add_entries(
    tx: Transaction, action: str, done: Sequence[tuple[Caller, str]], at: datetime
) -> None:
    """One for each caller and subject."""
    same = {"at": at, "action": action}
    rows = [
        {"actor": by.name, "via": by.via.value, "address": by.address, "subject": subject, **same}
        for by, subject in done
    ]
    _APPENDER.add(tx, rows)


def list_entries(
    tx: Transaction,
    limit: int,
    *,
    before_id: int | None = None,
    actor: str | None = None,
    action: str | None = None,
    subject: str | None = None,
    since: datetime | None = None,
) -> list[AuditEntry]:
    """Newest first. `action` is a beginning, and `subject` any part."""
    column = audit_entry.c
    query = sa.select(*(column[name] for name in AuditEntry.__struct_fields__))
    if before_id is not None:
        query = query.where(column.id < before_id)
    if actor is not None:
        query = query.where(column.actor == actor)
    if action is not None:
        query = query.where(column.action.startswith(action, autoescape=True))
    if subject is not None:
        query = query.where(column.subject.contains(subject, autoescape=True))
    if since is not None:
        query = query.where(column.at >= since)
    return [AuditEntry(*row) for row in tx.execute(query.order_by(column.id.desc()).limit(limit))]
