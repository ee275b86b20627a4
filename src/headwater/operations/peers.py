"""The links to other installations: setting them up, and saying how they stand."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.base import Record
from headwater.model.errors import NotFoundError
from headwater.model.peers import Direction, Peer, PeerLink, Position
from headwater.rules.crossings import is_covered
from headwater.rules.suggestions import did_you_mean
from headwater.store import peers
from headwater.store.database import Transaction
from headwater.store.event_searches import newest_event_id
from headwater.store.leases import current_lease


class LinkStatus(Record, frozen=True):
    link: PeerLink
    state: str
    """`ok`, `unreachable`, `starting`, or `stopped` while no `up` is running."""
    waiting: int | None
    """Of a forwarder: the events that it has not got to yet."""
    refused: int


def register_peers(tx: Transaction, configured: Sequence[Peer], now: datetime) -> None:
    """A new link starts from the present, whenever its peer first answers."""
    known = {(link.peer.name, link.direction): link for link in peers.list_links(tx)}
    for peer in configured:
        for direction in filter(peer.patterns, Direction):
            old = known.pop((peer.name, direction), None)
            peers.put_link(tx, _continued(old, peer) if old else _new(tx, peer, direction, now))
    for link in known.values():
        if link.active:
            peers.put_link(tx, replace(link, active=False))


def _new(tx: Transaction, peer: Peer, direction: Direction, now: datetime) -> PeerLink:
    start = newest_event_id(tx) if direction is Direction.FORWARD else None
    return PeerLink(peer, direction, Position(now, start))


def _continued(old: PeerLink, peer: Peer) -> PeerLink:
    link = replace(old, peer=peer, active=True)
    if old.direction is Direction.WATCH and (old.peer.kind, old.peer.url) != (peer.kind, peer.url):
        # The ids may be another store's now, so the watcher finds its place again by time.
        return replace(link, position=replace(old.position, event_id=None))
    return link


def active_links(tx: Transaction) -> list[PeerLink]:
    return [link for link in peers.list_links(tx) if link.active]


def watched_patterns(tx: Transaction) -> list[str]:
    watchers = (link for link in active_links(tx) if link.direction is Direction.WATCH)
    return [pattern for link in watchers for pattern in link.peer.watch]


def links_for(tx: Transaction, uri: str, direction: Direction) -> Iterator[PeerLink]:
    for link in active_links(tx):
        if link.direction is direction and is_covered(uri, link.peer.patterns(direction)):
            yield link


def require_peer(tx: Transaction, name: str) -> str:
    known = {link.peer.name for link in peers.list_links(tx)}
    if name not in known:
        fix = did_you_mean(name, known, otherwise="`headwater peers list` shows them all.")
        raise NotFoundError(f"Peer {name!r} is not known.{fix}")
    return name


def link_statuses(tx: Transaction, now: datetime) -> list[LinkStatus]:
    lease = current_lease(tx)
    is_running = lease is not None and lease.is_live(now)
    return [
        LinkStatus(
            link, _state(link, is_running), _waiting(tx, link), peers.count_refusals(tx, link)
        )
        for link in active_links(tx)
    ]


def _state(link: PeerLink, is_running: bool) -> str:
    if not is_running:
        return "stopped"
    return "unreachable" if link.problem else "ok" if link.contact_at else "starting"


def _waiting(tx: Transaction, link: PeerLink) -> int | None:
    if link.direction is Direction.WATCH:
        return None
    counts = peers.count_events_after(tx, link.position.event_id or 0)
    return sum(count for uri, count in counts.items() if is_covered(uri, link.peer.forward))
