"""What tasks keep for later, for themselves or on an asset."""

from datetime import datetime

import sqlalchemy as sa

from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.queries import StateScope
from headwater.store.assets import find_assets
from headwater.store.database import Transaction
from headwater.store.schema import stored_state

_C = stored_state.c


def _owner(tx: Transaction, scope: StateScope) -> tuple[str, int]:
    if scope.task_instance_id is not None:
        return "task", scope.task_instance_id
    if scope.asset is None:
        raise InvalidError("Stored state belongs to a task instance or an asset. Name one.")
    found = find_assets(tx, scope.asset)
    if len(found) != 1:
        raise NotFoundError(
            f"{scope.asset.value!r} is not one known asset, so it has no state. "
            "Declare the asset in the task's inlets or outlets."
        )
    return "asset", found[0].id


def _owned_by(owner: tuple[str, int]) -> sa.ColumnElement[bool]:
    return sa.and_(_C.scope == owner[0], _C.owner_id == owner[1])


def get_state(tx: Transaction, scope: StateScope, key: str, now: datetime) -> str | None:
    fresh = sa.or_(_C.expires_at.is_(None), _C.expires_at > now)
    query = sa.select(_C.value).where(_owned_by(_owner(tx, scope)), _C.key == key, fresh)
    return tx.execute(query).scalar()


def set_state(
    tx: Transaction, scope: StateScope, key: str, value: str, expires_at: datetime | None
) -> None:
    kind, owner_id = _owner(tx, scope)
    row = {"scope": kind, "owner_id": owner_id, "key": key, "value": value}
    tx.upsert(stored_state, row | {"expires_at": expires_at})


def delete_state(tx: Transaction, scope: StateScope, key: str | None) -> None:
    """With no key, every one."""
    statement = stored_state.delete().where(_owned_by(_owner(tx, scope)))
    tx.execute(statement if key is None else statement.where(_C.key == key))
