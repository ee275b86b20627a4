"""The outbox: an alert is written with the change that it tells of, and stays once it is sent."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.freshness import Alert, AlertState
from headwater.model.options import AssetFunction
from headwater.store.database import Transaction
from headwater.store.schema import alert, freshness_change

_C = alert.c
_PROGRESS = ("state", "attempts", "next_attempt_at", "settled_at", "error")
_ALERTS = sa.select(
    _C.id, freshness_change.c.change, _C.destination, _C.callback, *_C[*_PROGRESS]
).join_from(alert, freshness_change)
_HEADS = (
    sa.select(sa.func.min(_C.id))
    .join_from(alert, freshness_change)
    .where(_C.state == AlertState.PENDING)
    .group_by(freshness_change.c.uri, _C.destination)
)


def _alert(row: Sequence[Any]) -> Alert:
    alert_id, change, destination, callback, state, *rest = row
    return Alert(alert_id, change, destination, callback, AlertState(state), *rest)


def queue_alert(
    tx: Transaction, change_id: int, destination: str, target: str | AssetFunction, now: datetime
) -> None:
    """`target` is a sealed URL, or a callback."""
    row = {
        "change_id": change_id,
        "destination": destination,
        "sealed_url" if isinstance(target, str) else "callback": target,
        "state": AlertState.PENDING,
        "attempts": 0,
        "next_attempt_at": now,
    }
    tx.execute(alert.insert(), row)


def next_alerts(tx: Transaction, limit: int) -> list[Alert]:
    """Soonest first. An all-clear waits behind its alarm, if that has yet to reach the place."""
    query = _ALERTS.where(_C.id.in_(_HEADS.correlate(None))).order_by(_C.next_attempt_at, _C.id)
    return [_alert(row) for row in tx.execute(query.limit(limit))]


def url_of(tx: Transaction, alert_id: int) -> str | None:
    sealed = tx.execute(sa.select(_C.sealed_url).where(_C.id == alert_id)).scalar()
    return None if sealed is None else tx.cipher.unseal(sealed)


def update_alert(tx: Transaction, new: Alert) -> None:
    """Once it is settled, its URL is no longer kept."""
    values = {name: getattr(new, name) for name in _PROGRESS}
    if new.state is not AlertState.PENDING:
        values["sealed_url"] = None
    tx.execute(alert.update().where(_C.id == new.id).values(values))


def list_alerts(
    tx: Transaction, limit: int, uri: str | None = None, state: AlertState | None = None
) -> list[Alert]:
    """Newest first."""
    query = _ALERTS.order_by(_C.id.desc()).limit(limit)
    if uri is not None:
        query = query.where(freshness_change.c.uri == uri)
    if state is not None:
        query = query.where(_C.state == state)
    return [_alert(row) for row in tx.execute(query)]
