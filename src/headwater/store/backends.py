"""Ending the PostgreSQL sessions of processes that froze, or were cut off, with a lock held.

A role may end its own sessions, so every part of an installation must connect as the same one.
"""

import sqlalchemy as sa

STUCK_SECONDS = 10
"""How long a writer may hold the lock without a word, while another waits."""

_LOCKERS = """
    SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a
    WHERE a.datname = current_database() AND a.pid <> pg_backend_pid() AND a.pid IN
        (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND {lock}) AND {session}
"""
_IS_BEATING = "beat_at > clock_timestamp() - takeover_seconds * interval '1 second'"
_STUCK = _LOCKERS.format(
    lock="granted AND classid = 0 AND objid::bigint = :key",
    session="""
        a.wait_event_type = 'Client' AND a.application_name LIKE 'headwater %'
        AND a.state_change < clock_timestamp() - :seconds * interval '1 second'
    """,
)
_BUT_NO_LIVE_SCHEDULER = f"""
    AND a.application_name NOT IN (SELECT sessions FROM scheduler WHERE {_IS_BEATING})
"""
_SILENT = _LOCKERS.format(
    lock="true",
    session=f"""a.application_name IN (
        SELECT sessions FROM scheduler WHERE (id = :leader AND beats = :beats) OR NOT {_IS_BEATING}
        EXCEPT SELECT sessions FROM scheduler WHERE id <> :leader AND {_IS_BEATING})""",
)
_OWN = _LOCKERS.format(
    lock="classid = 0 AND objid::bigint = :key",
    session="a.application_name = current_setting('application_name')",
)


def end_stuck_writer(connection: sa.Connection, lock: int) -> None:
    """A scheduler that still beats is only thinking, however long its turn takes."""
    has_table = connection.exec_driver_sql("SELECT to_regclass('scheduler')").scalar()
    query = _STUCK + (_BUT_NO_LIVE_SCHEDULER if has_table else "")
    _end(connection, query, key=lock, seconds=STUCK_SECONDS)


def end_silent_schedulers(connection: sa.Connection, leader: str, beats: int) -> None:
    """The leader, unless it has beaten since, and any that froze as it was taking over."""
    _end(connection, _SILENT, leader=leader, beats=beats)


def end_own_holder(connection: sa.Connection, lock: int) -> None:
    """A connection that this process has lost, though the server has not noticed yet."""
    _end(connection, _OWN, key=lock)


def _end(connection: sa.Connection, query: str, **parameters: object) -> None:
    try:
        connection.execute(sa.text(query), parameters)
    except sa.exc.ProgrammingError as error:
        # Another role's session is left to the server's own time-outs.
        if getattr(error.orig, "sqlstate", None) != "42501":
            raise
