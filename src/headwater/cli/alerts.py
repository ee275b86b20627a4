"""`headwater alerts`."""

import click

from headwater.cli.invocation import Commands, Invocation, invoked
from headwater.cli.output import Row
from headwater.cli.values import COUNT
from headwater.model.freshness import Alert, AlertState

_COLUMNS = (
    "id",
    "at",
    "name",
    "change",
    "destination",
    "state",
    "attempts",
    "next_attempt",
    "error",
)


@click.group(cls=Commands)
def alerts() -> None:
    """See the alerts on assets that were late or recovered."""


def _alert_row(alert: Alert) -> Row:
    change = alert.change
    return {
        "id": alert.id,
        "at": change.at,
        "uri": change.uri,
        "name": change.name,
        "change": change.state,
        "held_up": change.held_up,
        "destination": alert.destination,
        "state": alert.state,
        "attempts": alert.attempts,
        "next_attempt": alert.next_attempt_at,
        "settled_at": alert.settled_at,
        "error": alert.error,
    }


@alerts.command("list")
@click.argument("asset", required=False)
@click.option("--state", type=click.Choice([each.value for each in AlertState]), help="Only these.")
@click.option("--limit", type=COUNT, default=100, help="[default: 100]")
@invoked
def list_alerts(call: Invocation, asset: str | None, state: str | None, limit: int) -> None:
    """List the outbox, newest first: what was sent, is being retried, or was given up."""
    from headwater.operations.freshness import list_outbox
    from headwater.operations.lookup import require_asset

    with call.reading() as tx:
        subject = None if asset is None else require_asset(tx, asset)
        found = list_outbox(tx, limit, subject, AlertState(state) if state else None)
    call.out.rows([_alert_row(alert) for alert in found], _COLUMNS, empty="No alerts.")
    if len(found) == limit:
        call.out.warn(f"These are the newest {limit:,}; --limit shows more.")
