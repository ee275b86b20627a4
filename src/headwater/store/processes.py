"""Processes that may be alive, so that a restart can end those that outlived their scheduler."""

from collections.abc import Collection

import sqlalchemy as sa

from headwater.model.notices import ProcessId
from headwater.store.database import Batch, Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import process

_HERE = process.c.hostname == sa.bindparam("host")
_VALUES = (
    sa.bindparam("host", type_=process.c.hostname.type),
    sa.bindparam("which", type_=process.c.pid.type),
    sa.bindparam("when", type_=process.c.started.type),
)
_SAME = sa.and_(*(column == value for column, value in zip(process.c, _VALUES, strict=True)))
_FORGET = Prepared(process.delete().where(_SAME))
_NOTE = Prepared(
    process.insert().from_select(
        list(process.c), sa.select(*_VALUES).where(~sa.exists().where(_SAME))
    )
)
_NOTES = Batch(process, lambda tx, rows: tx.execute(_NOTE, list(rows)))


def note_process(tx: Transaction, hostname: str, started: ProcessId) -> None:
    """It may be noted already: it is reused, or a commit went through but its answer was lost."""
    row = {"host": hostname, "which": started.pid, "when": started.started}
    tx.write_soon(_NOTES, (hostname, started), row)


def forget_processes(tx: Transaction, hostname: str, ended: Collection[ProcessId]) -> None:
    if ended:
        tx.execute(_FORGET, [{"host": hostname, "which": p.pid, "when": p.started} for p in ended])


def list_processes(tx: Transaction, hostname: str) -> list[ProcessId]:
    query = sa.select(process.c.pid, process.c.started).where(_HERE)
    return [ProcessId(*row) for row in tx.execute(query, {"host": hostname})]
