"""The lesser tables that grow: what is old in them, once its runs have gone."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from headwater.model.freshness import AlertState
from headwater.store.database import Transaction
from headwater.store.schema import (
    alert,
    audit_entry,
    backfill,
    dag,
    dag_run,
    dag_source,
    dag_version,
    freshness_change,
    login,
    stored_state,
)

Key = tuple[Any, ...]


class Stale(NamedTuple):
    table: sa.Table
    keys: list[Key]
    condition: sa.ColumnElement[bool]
    """What must still hold of a row when it is deleted."""


def _not_the_last(table: sa.Table) -> sa.ColumnElement[bool]:
    """SQLite would give the highest id out again."""
    return table.c.id < sa.select(sa.func.max(table.c.id)).correlate(None).scalar_subquery()


def _unused(column: sa.Column[Any], user: sa.Column[Any]) -> sa.ColumnElement[bool]:
    return ~sa.exists().where(user == column)


def _keys(tx: Transaction, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> list[Key]:
    query = sa.select(*table.primary_key).where(*conditions).order_by(*table.primary_key)
    return [tuple(row) for row in tx.execute(query)]


def _stale(tx: Transaction, table: sa.Table, condition: sa.ColumnElement[bool]) -> Stale:
    return Stale(table, _keys(tx, table, condition), condition)


def expired(tx: Transaction, now: datetime) -> list[Stale]:
    return [_stale(tx, table, table.c.expires_at <= now) for table in (login, stored_state)]


def old_audit_entries(tx: Transaction, before: datetime) -> Stale:
    return _stale(tx, audit_entry, audit_entry.c.at < before)


def old_alerts(tx: Transaction, before: datetime) -> list[Stale]:
    """An asset keeps its last change of freshness, and any with an alert that stays."""
    change = freshness_change.c
    settled = sa.and_(alert.c.state != AlertState.PENDING, alert.c.settled_at < before)
    staying = sa.or_(alert.c.state == AlertState.PENDING, alert.c.settled_at >= before)
    lasts = sa.select(sa.func.max(change.id)).group_by(change.uri).correlate(None)
    query = sa.select(change.id, change.change).where(
        change.id.not_in(lasts), ~sa.exists().where(alert.c.change_id == change.id, staying)
    )
    changes: list[Key] = [(row.id,) for row in tx.execute(query) if row.change.at < before]
    return [
        _stale(tx, alert, settled),
        Stale(freshness_change, changes, _unused(change.id, alert.c.change_id)),
    ]


def old_backfills(tx: Transaction, before: datetime, in_use: Collection[int | None]) -> Stale:
    old = sa.and_(backfill.c.created_at < before, _not_the_last(backfill))
    keys = [key for key in _keys(tx, backfill, old) if key[0] not in in_use]
    return Stale(backfill, keys, _unused(backfill.c.id, dag_run.c.backfill_id))


def old_versions(tx: Transaction, before: datetime, in_use: Collection[int]) -> list[Stale]:
    """With the texts of files that no other version has."""
    version = dag_version.c
    past = _unused(version.id, dag.c.version_id)
    old = _keys(tx, dag_version, version.created_at < before, _not_the_last(dag_version), past)
    keys = [key for key in old if key[0] not in in_use]
    going = set(keys)
    rows = tx.execute(sa.select(version.id, version.source_digest))
    needed = {digest for version_id, digest in rows if (version_id,) not in going}
    texts = [key for key in _keys(tx, dag_source) if key[0] not in needed]
    own_runs = dag_run.c.dag_id == version.dag_id, dag_run.c.version_id == version.id
    return [
        Stale(dag_version, keys, sa.and_(past, ~sa.exists().where(*own_runs))),
        Stale(dag_source, texts, _unused(dag_source.c.digest, version.source_digest)),
    ]


def remove_rows(tx: Transaction, stale: Stale, keys: Sequence[Key]) -> int:
    first, *others = stale.table.primary_key
    named = sa.tuple_(first, *others).in_(keys) if others else first.in_([k[0] for k in keys])
    return tx.execute(stale.table.delete().where(named, stale.condition)).rowcount
