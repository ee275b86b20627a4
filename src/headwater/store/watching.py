"""Telling whether anyone has written to the store, at no cost to the writers."""

from typing import Any

import sqlalchemy as sa

from headwater.store.database import Database
from headwater.store.schema import asset_event, audit_entry, dag_file, dag_run, lease, task_instance

_T = task_instance.c
_HEARTBEAT = sa.select(lease.c.heartbeat_at)
_HOLDER = sa.select(lease.c.holder, lease.c.stopping)
# Transactions that have ended, less the schedulers' beats, each of which is one.
_ENDED_ON_POSTGRES = """
    SELECT pg_snapshot_xmax(s)::text::numeric - (SELECT count(*) FROM pg_snapshot_xip(s))
        - (SELECT coalesce(sum(beats), 0) FROM scheduler)
    FROM pg_current_snapshot() s
"""
_UNDER_WAY = (
    sa.select(_T.state, sa.func.count(), sa.func.sum(_T.id), sa.func.sum(_T.attempt))
    .join_from(dag_run, task_instance)
    .where(dag_run.c.state == "running")
    .group_by(_T.state)
    .order_by(_T.state)
)
_NEWEST = sa.select(
    *(
        sa.select(sa.func.max(column)).scalar_subquery()
        for column in (dag_run.c.id, asset_event.c.id, audit_entry.c.id, dag_file.c.loaded_at)
    )
)


class ChangeWatch:
    """It holds a connection, as SQLite counts others' commits for each connection apart."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sa.Connection | None = None
        self._commits: object = None
        self._heartbeat: object = None
        self._activity: list[Any] = []

    def has_changed(self) -> bool:
        """Since the last call. A scheduler's heartbeat alone is no change."""
        with self._database.outages():
            connection = self._connection = self._connection or self._database.engine.connect()
            try:
                return self._look(connection)
            finally:
                connection.rollback()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._commits = None

    def _look(self, connection: sa.Connection) -> bool:
        sqlite = self._database.sqlite_file is not None
        counter = "PRAGMA data_version" if sqlite else _ENDED_ON_POSTGRES
        commits = connection.exec_driver_sql(counter).scalar()
        if commits == self._commits:
            return False
        heartbeat = connection.execute(_HEARTBEAT).scalar()
        activity = [row for q in (_NEWEST, _UNDER_WAY, _HOLDER) for row in connection.execute(q)]
        only_a_beat = heartbeat != self._heartbeat and activity == self._activity
        self._commits, self._heartbeat, self._activity = commits, heartbeat, activity
        return not only_a_beat
