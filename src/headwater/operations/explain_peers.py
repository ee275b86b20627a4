"""What the links to other installations have to do with an asset."""

import shlex
from collections.abc import Iterator

from headwater.model.explanations import Cause
from headwater.model.peers import Direction, PeerLink
from headwater.operations.explain_scene import when
from headwater.operations.peers import links_for
from headwater.store.database import Transaction
from headwater.store.peers import newest_refusal


def watcher_causes(tx: Transaction, uri: str) -> Iterator[Cause]:
    """One for each peer that the asset is followed on."""
    for link in links_for(tx, uri, Direction.WATCH):
        followed = f"{uri} is followed on peer {link.peer.name}"
        if trouble := _trouble(tx, link, uri):
            code, text, fix = trouble
            yield Cause(code, f"{followed}, {text}", uri=uri, fix=fix)
        elif link.contact_at is None:
            yield Cause("peer", f"{followed}, which has not been asked yet", uri=uri)
        else:
            text = f"{followed}, which had nothing newer at {when(link.contact_at)}"
            yield Cause("peer", text, uri=uri)


def forwarder_notes(tx: Transaction, uri: str) -> Iterator[str]:
    for link in links_for(tx, uri, Direction.FORWARD):
        if trouble := _trouble(tx, link, uri):
            _, text, fix = trouble
            yield f"It is forwarded to peer {link.peer.name}, {text}; {fix}."


def _trouble(tx: Transaction, link: PeerLink, uri: str) -> tuple[str, str, str] | None:
    name = link.peer.name
    if link.problem:
        since = f"which has been unreachable since {when(link.failing_since)}"
        fix = f"look at that server and at [peers.{name}] in headwater.toml; the events wait"
        return "peer_unreachable", f"{since}: {link.problem.rstrip('.')}", fix
    if refusal := newest_refusal(tx, link, uri):
        text = f"and an event was refused at {when(refusal.at)}: {refusal.reason.rstrip('.')}"
        fix = f"`headwater peers retry {shlex.quote(name)}` offers it again; `dismiss` forgets it"
        return "peer_refused", text, fix
    return None
