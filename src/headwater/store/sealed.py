"""Everything that is encrypted in the store. A column whose name begins with `sealed` is."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from headwater.store.database import Transaction
from headwater.store.schema import metadata

SEALED_COLUMNS = tuple(
    column
    for table in metadata.sorted_tables
    for column in table.columns
    if column.name.startswith("sealed")
)


class Sealed(NamedTuple):
    column: sa.Column[Any]
    key: dict[str, Any]
    """The row's primary key."""
    value: str | dict[str, str]

    @property
    def tokens(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else list(self.value.values())


def sealed_values(tx: Transaction, column: sa.Column[Any]) -> Iterator[Sealed]:
    key = list(column.table.primary_key)
    query = sa.select(column, *key).where(column.is_not(None))
    for value, *parts in tx.execute(query.execution_options(yield_per=500)):
        yield Sealed(column, {c.name: part for c, part in zip(key, parts, strict=True)}, value)
