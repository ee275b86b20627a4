"""Waking the scheduler after a commit: NOTIFY on PostgreSQL, a local datagram on SQLite.

A ring carries nothing and may be lost. What changed is in the `nudge` table.
"""

import contextlib
import socket

import sqlalchemy as sa

from headwater.store.prepared import Prepared, run_text
from headwater.store.schema import lease

CHANNEL = "headwater"

_ADDRESS = Prepared(sa.select(lease.c.bell))


def prepare_ring(connection: sa.Connection) -> str | None:
    """Inside the transaction. Gives the address to `ring` after the commit, if there is one."""
    if connection.dialect.name == "sqlite":
        address: str | None = _ADDRESS.run(connection, [{}]).scalar()
        return address
    run_text(connection, f"NOTIFY {CHANNEL}")
    return None


def socket_address(address: str) -> str:
    """`@name` stands for a name in Linux's abstract namespace."""
    return "\0" + address[1:] if address.startswith("@") else address


def ring(address: str) -> None:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        sender.sendto(b"!", socket_address(address))
