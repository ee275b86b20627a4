"""Logs, for readers that do not share a disk with their writers.

A log may have several *sources*: a task that sleeps goes on with another worker, and its triggers
and callbacks run with the scheduler. Each sends its own file, by offsets in that file. The store
joins them in the order of arrival, and a byte's *position* in the joined log never changes.
"""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from headwater.model.logs import KEPT_END_BYTES, KEPT_START_BYTES
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import log, log_piece

_PIECE_BYTES = 256 * 1024
_P = log_piece.c
_LENGTH = sa.func.length(_P.data)
_NAMED = log.c.name == sa.bindparam("which")
_FIND = Prepared(sa.select(log.c.size, log.c.sources).where(_NAMED))
_ADD, _GROW = Prepared(log.insert()), Prepared(log.update().where(_NAMED))
_ADD_PIECE = Prepared(log_piece.insert())


class Stretch(NamedTuple):
    """Bytes that follow each other in a log, after `left_out` that were not kept."""

    left_out: int
    data: bytes


def append_log(
    tx: Transaction, name: str, source: str, offset: int, data: bytes, now: datetime
) -> int:
    """Store what the source's file holds at `offset`. Gives the offset that it has now reached.

    Bytes that were sent before replace themselves, so a repeat changes nothing, and a secret that
    was blotted out of the file can be blotted out here. Bytes that are skipped count as left out.
    """
    row = tx.execute(_FIND, {"which": name}).first()
    size, sources = row or (0, {})
    reached: int = sources.get(source, 0)
    if offset < reached:
        _overwrite(tx, name, source, offset, data[: reached - offset])
        offset, data = reached, data[reached - offset :]
    if not data:
        return reached
    position = size + offset - reached
    size, sources = position + len(data), {**sources, source: offset + len(data)}
    values = {"size": size, "sources": sources, "written_at": now}
    tx.execute(_GROW if row else _ADD, {"which" if row else "name": name, **values})
    pieces = [
        {"position": position + at, "source_offset": offset + at, "data": piece}
        for at in range(0, len(data), _PIECE_BYTES)
        if (piece := data[at : at + _PIECE_BYTES])
    ]
    tx.execute(_ADD_PIECE, [{"name": name, "source": source, **each} for each in pieces])
    if size > KEPT_START_BYTES + KEPT_END_BYTES:
        middle = (_P.position >= KEPT_START_BYTES, _P.position + _LENGTH <= size - KEPT_END_BYTES)
        tx.execute(log_piece.delete().where(_P.name == name, *middle))
    return offset + len(data)


def _overwrite(tx: Transaction, name: str, source: str, offset: int, data: bytes) -> None:
    overlapping = sa.select(_P.position, _P.source_offset, _P.data).where(
        _P.name == name,
        _P.source == source,
        _P.source_offset < offset + len(data),
        _P.source_offset + _LENGTH > offset,
    )
    for position, begins, old in tx.execute(overlapping).all():
        start, end = max(offset, begins), min(offset + len(data), begins + len(old))
        new = old[: start - begins] + data[start - offset : end - offset] + old[end - begins :]
        if new != old:
            which = (_P.name == name, _P.position == position)
            tx.execute(log_piece.update().where(*which).values(data=new))


def stored_size(tx: Transaction, name: str) -> int | None:
    """With what was left out. None if the store has no such log."""
    size: int | None = tx.execute(_FIND, {"which": name}).scalar()
    return size


def reached_by(tx: Transaction, name: str, source: str) -> int:
    """The offset from which a source is to go on."""
    row = tx.execute(_FIND, {"which": name}).first()
    return int(row[1].get(source, 0)) if row else 0


def read_log(tx: Transaction, name: str, position: int, max_bytes: int) -> Stretch:
    """From the first byte that was kept at or after `position`, up to the next gap."""
    later = (_P.name == name, _P.position > position - _PIECE_BYTES)
    unread = sa.select(_P.position).where(*later, _P.position + _LENGTH > position)
    first = tx.execute(unread.order_by(_P.position).limit(1)).scalar()
    if first is None:
        return Stretch(0, b"")
    start, data = max(first, position), bytearray()
    pieces = sa.select(_P.position, _P.data).where(
        _P.name == name, _P.position >= first, _P.position < start + max_bytes
    )
    for at, piece in tx.execute(pieces.order_by(_P.position)).all():
        if at != first + len(data):
            break
        data += piece
    return Stretch(start - position, bytes(data[start - first : start - first + max_bytes]))
