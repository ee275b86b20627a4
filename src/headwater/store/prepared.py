"""Statements of the hand-off path, compiled once and run on the driver's own cursor.

SQLAlchemy still writes the SQL and converts the values. What is left out is its work on every
call, which costs several times what SQLite needs for one of these statements.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.util import find_tables

_ROWS_WORTH_KEEPING = 100
"""A cursor that is kept holds on to its last result."""


class Rows:
    """The part of SQLAlchemy's result that the verbs use. A row has no named columns."""

    __slots__ = ("_rows", "rowcount")

    def __init__(self, rows: Sequence[Sequence[Any]], rowcount: int) -> None:
        self._rows = rows
        self.rowcount = rowcount

    def __iter__(self) -> Iterator[Sequence[Any]]:
        return iter(self._rows)

    def first(self) -> Sequence[Any] | None:
        return self._rows[0] if self._rows else None

    def scalar(self) -> Any:
        return self._rows[0][0] if self._rows else None


class Prepared:
    """For statements with no `IN` list of varying length. Many rows at once return none."""

    def __init__(
        self, statement: sa.Select[*tuple[Any, ...]] | sa.UpdateBase, *, replan: bool = False
    ) -> None:
        """`replan`, on PostgreSQL alone, is for a join whose best plan changes as tables grow."""
        self._statement = statement
        self._options = {"prepare": False} if replan else {}
        self._plans: dict[tuple[str, ...], _Plan] = {}

    @functools.cached_property
    def tables(self) -> frozenset[object]:
        """Those that it reads or writes."""
        return frozenset(find_tables(self._statement, include_crud=True))

    def run(self, connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> Rows:
        dialect = connection.dialect
        key = (dialect.name, *rows[0])
        plan = self._plans.get(key)
        if plan is None:
            plan = self._plans[key] = _Plan(self._statement, dialect, list(rows[0]))
        try:
            cursor = plan.cursor_on(connection)
            if len(rows) == 1:
                cursor.execute(plan.sql, plan.bind(rows[0]), **self._options)
            else:
                cursor.executemany(plan.sql, [plan.bind(row) for row in rows])
            found = plan.fetch(cursor)
            if len(found) > _ROWS_WORTH_KEEPING:
                del connection.connection.info[plan]
            return Rows(found, cursor.rowcount)
        except dialect.loaded_dbapi.Error as error:
            raise _wrapped(connection, plan.sql, error) from error


def run_text(connection: sa.Connection, sql: str) -> None:
    try:
        connection.connection.cursor().execute(sql)
    except connection.dialect.loaded_dbapi.Error as error:
        raise _wrapped(connection, sql, error) from error


def _wrapped(connection: sa.Connection, sql: str, error: Any) -> Exception:
    """The error that SQLAlchemy would have raised. A connection that is lost is given up."""
    dialect = connection.dialect
    lost = dialect.is_disconnect(error, connection.connection, None)
    if lost:
        connection.invalidate(error)
    base = dialect.loaded_dbapi.Error
    wrapped: Exception = sa.exc.DBAPIError.instance(
        sql, None, error, base, connection_invalidated=lost
    )
    return wrapped


class _Plan:
    def __init__(
        self,
        statement: sa.Select[*tuple[Any, ...]] | sa.UpdateBase,
        dialect: sa.Dialect,
        given: list[str],
    ) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=given)
        assert isinstance(compiled, sa.sql.compiler.SQLCompiler)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self.sql = compiled.string
        self._dialect = dialect
        self._names = None if compiled.positiontup is not None else list(binds)
        inputs = [(name, binds[name]) for name in compiled.positiontup or self._names or ()]
        self._inputs = [(name if bind.required else None, bind.value) for name, bind in inputs]
        found = (bind.type.dialect_impl(dialect).bind_processor(dialect) for _, bind in inputs)
        self._input_converters = [(index, each) for index, each in enumerate(found) if each]
        self._types = [column.type for column in statement.exported_columns]
        self._outputs: list[tuple[int, Callable[[Any], Any]]] | None = None

    def cursor_on(self, connection: sa.Connection) -> Any:
        """A psycopg cursor that runs the same statement again keeps its converters."""
        driver = connection.connection
        if (cursor := driver.info.get(self)) is None:
            cursor = driver.info[self] = driver.cursor()
        return cursor

    def bind(self, row: Mapping[str, Any]) -> Any:
        """A list or a dict, as the driver takes its parameters."""
        values = [fixed if name is None else row[name] for name, fixed in self._inputs]
        for index, convert in self._input_converters:
            if values[index] is not None:
                values[index] = convert(values[index])
        return values if self._names is None else dict(zip(self._names, values, strict=True))

    def fetch(self, cursor: Any) -> list[list[Any]]:
        if not self._types:
            return []
        if self._outputs is None:
            self._outputs = self._converters(cursor.description)
        rows = [list(row) for row in cursor.fetchall()]
        for row in rows:
            for index, convert in self._outputs:
                if row[index] is not None:
                    row[index] = convert(row[index])
        return rows

    def _converters(self, description: Sequence[Any]) -> list[tuple[int, Callable[[Any], Any]]]:
        found = [
            kind.dialect_impl(self._dialect).result_processor(self._dialect, described[1])
            for kind, described in zip(self._types, description, strict=True)
        ]
        return [(index, convert) for index, convert in enumerate(found) if convert is not None]
