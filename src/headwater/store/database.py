"""Connections and transactions.

Writers take turns: `BEGIN IMMEDIATE` on SQLite, one advisory lock on PostgreSQL. So a write
transaction sees every earlier commit and no later one, on both, and verbs need no row locks.
"""

import contextlib
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, overload

import sqlalchemy as sa

from headwater.model.base import decode, encode
from headwater.model.errors import HeadwaterError, InvalidError, UnavailableError
from headwater.store import backends, bells
from headwater.store.cipher import Cipher
from headwater.store.prepared import Prepared, Rows, run_text
from headwater.store.urls import IN_MEMORY, label_of, parse_url
from headwater.store.write_queue import WriteQueue

_WRITE_LOCK = 0x48575F57
_LOG_LOCK = 0x48575F4C
_MAX_CONNECTIONS = 69
_KEPT_WAL_BYTES = 8 * 1024 * 1024
_WAIT_SECONDS = 30
_LOCK_NOT_AVAILABLE = "55P03"
_READ_ONLY = "25006"
# Either end gives up a connection that has been cut off for about ten seconds.
_NETWORK = {
    "connect_timeout": 5,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
_IDS_PER_STATEMENT = 5000
_PAST_A_LIMIT = (
    "too many SQL variables",
    "Expression tree is too large",
    "sending query and params failed: number of parameters",
    "sending query failed: number of parameters",
)

Keeping = Literal["synced", "unsynced", "memory"]
"""Of a SQLite store. Only a scratch one is not synced. Memory serves one transaction at a time."""

Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def in_batches(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Pieces small enough for an `IN` list on either database."""
    for start in range(0, len(values), _IDS_PER_STATEMENT):
        yield values[start : start + _IDS_PER_STATEMENT]


class Batch(NamedTuple):
    """A kind of write of which many can be made at once."""

    table: sa.Table
    write: Callable[["Transaction", Collection[Any]], object]


class Transaction:
    """What every store verb takes first."""

    def __init__(self, connection: sa.Connection, cipher: Cipher) -> None:
        self.connection = connection
        self.cipher = cipher
        self.nudged = False
        self._held: dict[Batch, dict[Hashable, Any]] | None = None

    @overload
    def execute(self, statement: Prepared, parameters: Parameters | None = None) -> Rows: ...

    @overload
    def execute(
        self, statement: sa.Executable, parameters: Parameters | None = None
    ) -> "sa.CursorResult[*tuple[Any, ...]]": ...

    def execute(
        self, statement: Prepared | sa.Executable, parameters: Parameters | None = None
    ) -> "Rows | sa.CursorResult[*tuple[Any, ...]]":
        if self._held:
            self.write_held(statement.tables if isinstance(statement, Prepared) else None)
        if isinstance(statement, Prepared):
            rows: Any = parameters if isinstance(parameters, list | tuple) else [parameters or {}]
            return statement.run(self.connection, rows)
        return self.connection.execute(statement, parameters)

    def upsert(self, table: sa.Table, values: Mapping[str, Any]) -> None:
        """Insert a row, or replace the given columns of the one with its primary key."""
        same_key = [column == values[column.name] for column in table.primary_key]
        if not self.execute(table.update().where(*same_key).values(values)).rowcount:
            self.execute(table.insert(), values)

    @contextlib.contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo only this block if it raises."""
        self.write_held()
        held, self._held = self._held, None
        try:
            with self.connection.begin_nested():
                yield
        finally:
            self._held = held

    @contextlib.contextmanager
    def batching(self) -> Iterator[None]:
        """Hold batches back until their table is next used or the block ends.

        The outcome is the same, but an error comes late, and from some other verb.
        """
        self._held = {}
        try:
            yield
            self.write_held()
        finally:
            self._held = None

    def held_back(self, batch: Batch) -> dict[Hashable, Any] | None:
        """What has yet to be written, for the caller to add to. None unless `batching`."""
        return None if self._held is None else self._held.setdefault(batch, {})

    def write_soon(self, batch: Batch, key: Hashable, item: Any) -> None:
        """It takes the place of one with the same key that has yet to be written."""
        if (held := self.held_back(batch)) is None:
            batch.write(self, [item])
        else:
            held[key] = item

    def write_held(self, tables: Collection[object] | None = None) -> None:
        """What is held back for these tables, or for all."""
        held = self._held or {}
        for batch in [each for each in held if tables is None or each.table in tables]:
            if items := held.pop(batch, None):
                batch.write(self, items.values())


class Database:
    def __init__(self, url: str, cipher: Cipher, keeping: Keeping = "synced") -> None:
        parsed = parse_url(url)
        self.cipher = cipher
        # One connection stays out of the pool, whose bookkeeping costs more than a short turn.
        self._idle: list[sa.Connection] = []
        self.label = label_of(parsed)
        self.session_name = f"headwater {secrets.token_hex(8)}"
        """What PostgreSQL calls this process's connections."""
        self.sqlite_file: Path | None = None
        if parsed.get_backend_name() == "sqlite":
            self.sqlite_file = Path(parsed.database or "")
            self.label = str(self.sqlite_file)
            self.engine = _sqlite_engine(parsed, keeping)
        else:
            self.engine = _postgres_engine(parsed, self.session_name)
        self._queue = (
            WriteQueue(self.sqlite_file) if self.sqlite_file and keeping == "synced" else None
        )

    @contextlib.contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits durably when the block ends, then wakes the scheduler if it was nudged."""
        with self._begin(_WRITE_LOCK) as tx:
            yield tx
            bell = bells.prepare_ring(tx.connection) if tx.nudged else None
            tx.connection.commit()
        if bell:
            bells.ring(bell)

    @contextlib.contextmanager
    def write_logs(self) -> Iterator[Transaction]:
        """For `append_log` alone. On PostgreSQL it has a lock of its own, and delays no turn."""
        with self._begin(_LOG_LOCK) as tx:
            yield tx
            tx.connection.commit()

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        """One consistent snapshot. It neither waits for writers nor holds them up."""
        with self._begin(None) as tx:
            yield tx
            if not self.sqlite_file:
                # It is read-only. After a rollback, psycopg would prepare every statement anew.
                tx.connection.commit()

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().invalidate()
        self.engine.dispose()

    @contextlib.contextmanager
    def _begin(self, lock: int | None) -> Iterator[Transaction]:
        queue = None if lock is None else self._queue
        with queue.at_front() if queue else contextlib.nullcontext(), self.outages():
            connection = self._open(lock)
            try:
                yield Transaction(connection, self.cipher)
                connection.rollback()
            except BaseException:
                connection.close()
                raise
        if self._idle:
            connection.close()
        else:
            self._idle.append(connection)

    def _open(self, lock: int | None) -> sa.Connection:
        if self.sqlite_file:
            return self._connect("BEGIN" if lock is None else "BEGIN IMMEDIATE")
        if lock is None:
            return self._connect("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        return self._take_lock(lock)

    def _take_lock(self, lock: int) -> sa.Connection:
        """Every two seconds of waiting, it looks whether the holder has frozen."""
        opening = (
            f"BEGIN; SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_xact_lock({lock});"
            f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'"
        )
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                return self._connect(opening)
            except sa.exc.OperationalError as error:
                is_held = getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE
                if not is_held or time.monotonic() > deadline:
                    raise
            with self.engine.connect() as connection:
                backends.end_stuck_writer(connection, lock)

    def _connect(self, opening: str, again: bool = True) -> sa.Connection:
        """A kept connection may have died unseen; nothing is lost by taking another."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.engine.connect()
        try:
            connection.begin()
            run_text(connection, opening)
        except sa.exc.DBAPIError as error:
            connection.close()
            if again and error.connection_invalidated:
                self.close()
                return self._connect(opening, again=False)
            raise
        return connection

    @contextlib.contextmanager
    def outages(self) -> Iterator[None]:
        """Turn a store that is away, full, locked or damaged into an error for the user."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            passing = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)
            cause = str(error.orig).strip().partition("\n")[0]
            if _is_past_a_limit(error):
                raise InvalidError(f"It is past a limit of the store: {cause}") from error
            if getattr(error.orig, "sqlstate", None) == _READ_ONLY:
                # The server has become a replica. A new connection may find its successor.
                passing = True
                self.close()
            if passing or error.connection_invalidated:
                problem = f"The store {self.label} is not usable: {cause.rstrip('.')}."
                raise UnavailableError(problem) from error
            if type(error.orig) is sqlite3.DatabaseError:
                raise HeadwaterError(f"The store {self.label} cannot be read: {cause}") from error
            raise


def _is_past_a_limit(error: sa.exc.DBAPIError) -> bool:
    """The drivers give these the class of an outage, but the same statement will never work."""
    state = getattr(error.orig, "sqlstate", None) or ""
    return state.startswith("54") or str(error.orig).startswith(_PAST_A_LIMIT)


def _engine(url: sa.URL, **connect_args: Any) -> sa.Engine:
    # One past those kept is closed after each use, and on PostgreSQL each new one is a process.
    kept = 5 if url.get_backend_name() == "sqlite" else 16
    pooling: dict[str, Any] = {"pool_size": kept, "max_overflow": _MAX_CONNECTIONS - kept}
    if url.database == IN_MEMORY:
        pooling = {"poolclass": sa.StaticPool}
    return sa.create_engine(
        url,
        connect_args=connect_args,
        json_serializer=lambda value: encode(value).decode(),
        json_deserializer=lambda text: decode(text, Any),
        **pooling,
    )


def _sqlite_engine(url: sa.URL, keeping: Keeping) -> sa.Engine:
    engine = _engine(
        url.set(database=IN_MEMORY) if keeping == "memory" else url,
        isolation_level=None,
        timeout=_WAIT_SECONDS,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # In WAL mode only FULL syncs each commit, and on macOS only fullfsync reaches the disk.
        syncing = "FULL" if keeping == "synced" else "OFF"
        for pragma in (f"synchronous={syncing}", "fullfsync=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")
        # A long reader makes the WAL grow, and by itself it would keep that size for good.
        connection.execute(f"PRAGMA journal_size_limit={_KEPT_WAL_BYTES}")

    return engine


def _postgres_engine(url: sa.URL, session_name: str) -> sa.Engine:
    network = {key: value for key, value in _NETWORK.items() if key not in url.query}
    try:
        # As on SQLite, the driver sends no BEGIN, which would be a round trip of its own.
        engine = _engine(url, application_name=session_name, autocommit=True, **network)
    except ImportError:
        raise HeadwaterError(
            "PostgreSQL needs the psycopg package. Install Headwater's `postgres` extra."
        ) from None

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # The idle limit frees a lock whose holder no waiter may end, being of another role.
        connection.execute(
            f"SET idle_in_transaction_session_timeout = '{2 * _WAIT_SECONDS}s';"
            f"SET lock_timeout = '{_WAIT_SECONDS}s'; SET TIME ZONE 'UTC';"
            "SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2;"
            "SET tcp_keepalives_count = 3;"
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )

    return engine
