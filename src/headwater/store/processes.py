"""Processes that may be alive, so that a restart can end those that outlived their scheduler."""

from collections.abc import Collection

import sqlalchemy as sa

from headwater.model.notices import ProcessId
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import process

_HERE = process.c.hostname == sa.bindparam("host")
_FORGET = Prepared(
    process.delete().where(
        _HERE, process.c.pid == sa.bindparam("which"), process.c.started == sa.bindparam("when")
    )
)
_INSERT = Prepared(process.insert())


def note_process(tx: Transaction, hostname: str, started: ProcessId) -> None:
    """It may be noted already, if a commit went through but its answer was lost."""
    forget_processes(tx, hostname, [started])
    tx.execute(_INSERT, {"hostname": hostname, "pid": started.pid, "started": started.started})


def forget_processes(tx: Transaction, hostname: str, ended: Collection[ProcessId]) -> None:
    if ended:
        tx.execute(_FORGET, [{"host": hostname, "which": p.pid, "when": p.started} for p in ended])


def list_processes(tx: Transaction, hostname: str) -> list[ProcessId]:
    query = sa.select(process.c.pid, process.c.started).where(_HERE)
    return [ProcessId(*row) for row in tx.execute(query, {"host": hostname})]
