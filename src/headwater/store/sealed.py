"""Everything that is encrypted in the store. A column whose name begins with `sealed` is."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from headwater.model.errors import HeadwaterError
from headwater.store.cipher import Cipher
from headwater.store.database import Transaction
from headwater.store.schema import deferral, installation, metadata, task_instance

SEALED_COLUMNS = tuple(
    column
    for table in metadata.sorted_tables
    for column in table.columns
    if column.name.startswith("sealed")
)
_RESUMING = sa.exists().where(
    task_instance.c.id == deferral.c.task_instance_id, task_instance.c.resuming
)
_NEEDED_IF: dict[sa.Table, sa.ColumnElement[bool]] = {deferral: _RESUMING, installation: sa.false()}


class Sealed(NamedTuple):
    column: sa.Column[Any]
    key: dict[str, Any]
    """The row's primary key."""
    value: str | dict[str, str]

    @property
    def tokens(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else list(self.value.values())


def sealed_values(
    tx: Transaction, column: sa.Column[Any], needed: bool = False
) -> Iterator[Sealed]:
    """`needed` leaves out those that no user could set again, and that no task will read."""
    key = list(column.table.primary_key)
    query = sa.select(column, *key).where(column.is_not(None))
    if needed:
        query = query.where(_NEEDED_IF.get(column.table, sa.true()))
    for value, *parts in tx.execute(query.execution_options(yield_per=500)):
        yield Sealed(column, {c.name: part for c, part in zip(key, parts, strict=True)}, value)


def reseal(tx: Transaction, column: sa.Column[Any], keys: Sequence[dict[str, Any]]) -> int:
    """Put these rows, as they now are, under the newest key. Gives how many were not."""
    changed = 0
    for key in keys:
        old = tx.execute(sa.select(column).filter_by(**key)).scalar()
        if isinstance(old, dict):
            new: Any = {label: _resealed(tx.cipher, token) for label, token in old.items()}
        else:
            new = old and _resealed(tx.cipher, old)
        if new != old:
            tx.execute(column.table.update().filter_by(**key).values({column: new}))
            changed += 1
    return changed


def _resealed(cipher: Cipher, token: str) -> str:
    """What is left of a key that was lost stays as it is."""
    try:
        return cipher.reseal(token)
    except HeadwaterError:
        return token


def sealed_rows(tx: Transaction) -> list[tuple[sa.Column[Any], list[dict[str, Any]]]]:
    """Each column, with the keys of its rows that hold a secret."""
    return [
        (column, [each.key for each in sealed_values(tx, column) if each.tokens])
        for column in SEALED_COLUMNS
    ]
