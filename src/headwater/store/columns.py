"""Column types that hold the model's values the same way on SQLite and PostgreSQL."""

import functools
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from headwater.model.base import decode, encode, utc

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


@functools.lru_cache(maxsize=64)
def _utc_text(moment: datetime) -> str:
    """A turn writes the same few moments many times."""
    return moment.isoformat(" ", "microseconds")[:26]


def _as_text(value: datetime | None) -> str | None:
    if value is None:
        return None
    return _utc_text(value if value.tzinfo is UTC else utc(value))


@functools.lru_cache(maxsize=64)
def _from_text(text: str | None) -> datetime | None:
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


class Moment(sa.TypeDecorator[datetime]):
    """UTC. SQLite holds it as text that people can read and that sorts by time."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def bind_processor(self, dialect: sa.Dialect) -> Any:
        """SQLite's text is the one that SQLAlchemy writes, made several times faster."""
        return _as_text if dialect.name == "sqlite" else super().bind_processor(dialect)

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Any:
        is_text = dialect.name == "sqlite"
        return _from_text if is_text else super().result_processor(dialect, coltype)

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value if value is None or value.tzinfo is UTC else utc(value)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.replace(tzinfo=UTC) if value.tzinfo is None else value.astimezone(UTC)


class Prose(sa.TypeDecorator[str]):
    """Text that may come from anywhere, such as an exception. PostgreSQL refuses a NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\\0")


class Encoded(sa.TypeDecorator[Any]):
    """A record, or a container of records, as JSON text."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else encode(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else decode(value, self.kind)
