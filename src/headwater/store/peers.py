"""Links to peers, the events that were refused on them, and the origins of those that came."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from headwater.model.peers import Crossing, Direction, PeerLink, Refusal
from headwater.store.database import Transaction
from headwater.store.schema import asset, asset_event, event_origin, peer_link, peer_refusal

IMPORTED = ""
"""In place of a peer's name, for an event that is history and is forwarded to nobody."""

_R, _O = peer_refusal.c, event_origin.c
_REFUSALS = sa.select(*(_R[name] for name in Refusal.__struct_fields__))


def list_links(tx: Transaction) -> list[PeerLink]:
    query = sa.select(peer_link.c.link).order_by(peer_link.c.peer, peer_link.c.direction.desc())
    return list(tx.execute(query).scalars())


def put_link(tx: Transaction, link: PeerLink) -> None:
    tx.upsert(peer_link, {"peer": link.peer.name, "direction": link.direction, "link": link})


def count_events_after(tx: Transaction, event_id: int) -> dict[str, int]:
    """By URI."""
    query = sa.select(asset.c.uri, sa.func.count()).join_from(asset_event, asset)
    rows = tx.execute(query.where(asset_event.c.id > event_id).group_by(asset.c.uri))
    return dict(rows.all())


def event_with_origin(tx: Transaction, asset_id: int, origin: str) -> int | None:
    query = sa.select(_O.event_id).where(_O.asset_id == asset_id, _O.origin == origin)
    return tx.execute(query).scalar()


def keep_origin(
    tx: Transaction, asset_id: int, origin: str, event_id: int, peer: str | None
) -> None:
    row = {"asset_id": asset_id, "origin": origin, "event_id": event_id, "peer": peer}
    tx.execute(event_origin.insert(), row)


def taken_from(tx: Transaction, peer: str, event_ids: Sequence[int]) -> set[int]:
    """Those of the events that the watcher of this peer recorded, or an import."""
    query = sa.select(_O.event_id).where(_O.event_id.in_(event_ids), _O.peer.in_([peer, IMPORTED]))
    return set(tx.execute(query).scalars())


def keep_refusal(tx: Transaction, refusal: Refusal) -> None:
    row = {name: getattr(refusal, name) for name in Refusal.__struct_fields__}
    tx.upsert(peer_refusal, row | {"uri": refusal.crossing.uri, "origin": refusal.crossing.origin})


def forget_refusal(tx: Transaction, link: PeerLink, crossing: Crossing) -> None:
    same = _R.uri == crossing.uri, _R.origin == crossing.origin
    tx.execute(peer_refusal.delete().where(*_of(link), *same))


def list_refusals(tx: Transaction, peer: str | None, limit: int) -> list[Refusal]:
    """Newest first."""
    query = _REFUSALS if peer is None else _REFUSALS.where(_R.peer == peer)
    return [_refusal(row) for row in tx.execute(query.order_by(_R.at.desc()).limit(limit))]


def newest_refusal(tx: Transaction, link: PeerLink, uri: str) -> Refusal | None:
    query = _REFUSALS.where(*_of(link), _R.uri == uri).order_by(_R.at.desc()).limit(1)
    return next(map(_refusal, tx.execute(query)), None)


def count_refusals(tx: Transaction, link: PeerLink) -> int:
    return int(tx.execute(sa.select(sa.func.count()).where(*_of(link))).scalar_one())


def refusals_to_retry(tx: Transaction, link: PeerLink, limit: int) -> list[Refusal]:
    query = _REFUSALS.where(*_of(link), _R.retry).order_by(_R.at).limit(limit)
    return [_refusal(row) for row in tx.execute(query)]


def ask_for_retries(tx: Transaction, peer: str) -> int:
    return tx.execute(peer_refusal.update().where(_R.peer == peer).values(retry=True)).rowcount


def dismiss_refusals(tx: Transaction, peer: str) -> int:
    return tx.execute(peer_refusal.delete().where(_R.peer == peer)).rowcount


def _of(link: PeerLink) -> tuple[sa.ColumnElement[bool], ...]:
    return _R.peer == link.peer.name, _R.direction == link.direction


def _refusal(row: Sequence[Any]) -> Refusal:
    peer, direction, *rest = row
    return Refusal(peer, Direction(direction), *rest)
