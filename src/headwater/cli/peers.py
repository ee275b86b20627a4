"""`headwater peers`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import Row, plain
from headwater.cli.values import COUNT
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.operations.peers import LinkStatus

_COLUMNS = ("peer", "direction", "url", "state", "last_contact", "waiting", "refused", "problem")


@click.group(cls=Commands)
def peers() -> None:
    """See how events cross to and from other installations."""


def _row(status: LinkStatus) -> Row:
    link = status.link
    return {
        "peer": link.peer.name,
        "direction": link.direction,
        "kind": link.peer.kind,
        "url": link.peer.url,
        "assets": link.peer.patterns(link.direction),
        "state": status.state,
        "last_contact": link.contact_at,
        "waiting": status.waiting,
        "refused": status.refused,
        "failing_since": link.failing_since,
        "problem": link.problem,
    }


@peers.command("list")
@invoked
def list_peers(call: Invocation) -> None:
    """List each watcher and forwarder, and whether its peer answers."""
    from headwater.operations.peers import link_statuses

    with call.reading() as tx:
        rows = [_row(status) for status in link_statuses(tx, call.now)]
    call.out.rows(rows, _COLUMNS, empty="No peers. `headwater up` reads them from headwater.toml.")


@peers.command()
@click.argument("name", required=False)
@click.option("--limit", type=COUNT, default=100, help="[default: 100]")
@invoked
def refused(call: Invocation, name: str | None, limit: int) -> None:
    """List the events that their receiver would not take, newest first."""
    from headwater.operations.peers import require_peer
    from headwater.store.peers import list_refusals

    with call.reading() as tx:
        found = list_refusals(tx, None if name is None else require_peer(tx, name), limit)
    rows = [
        {"at": each.at, "peer": each.peer, "direction": each.direction, "reason": each.reason}
        | plain(each.crossing)
        | {"retry": each.retry}
        for each in found
    ]
    columns = ("at", "peer", "direction", "uri", "origin", "reason")
    call.out.rows(rows, columns, empty="No event was refused.")
    if len(rows) == limit:
        call.out.warn(f"These are the newest {limit:,}; --limit shows more.")


@peers.command()
@click.argument("name")
@invoked
def retry(call: Invocation, name: str) -> None:
    """Offer a peer's refused events again."""
    from headwater.operations.peers import require_peer
    from headwater.store.peers import ask_for_retries

    with call.writing() as tx:
        count = ask_for_retries(tx, require_peer(tx, name))
    text = f"{counted(count, 'event')} will be offered again."
    call.out.result({"peer": name, "events": count}, text)


@peers.command()
@click.argument("name")
@invoked
def dismiss(call: Invocation, name: str) -> None:
    """Forget a peer's refused events."""
    from headwater.operations.peers import require_peer
    from headwater.store.peers import dismiss_refusals

    with call.writing() as tx:
        count = dismiss_refusals(tx, require_peer(tx, name))
    call.out.result({"peer": name, "events": count}, f"Forgot {counted(count, 'refused event')}.")
