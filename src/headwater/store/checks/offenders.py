"""Turning a query for rows that must not exist into a breach."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from headwater.model.breaches import ROWS_SHOWN, Breach
from headwater.store.database import Transaction

Query = sa.Select[*tuple[Any, ...]]


def offenders(
    tx: Transaction, check: str, message: str, table: sa.Table, query: Query
) -> Iterator[Breach]:
    """Nothing if the query finds nothing, which then costs one pass."""
    rows = tx.execute(query.limit(ROWS_SHOWN)).all()
    if not rows:
        return
    count = len(rows)
    if count == ROWS_SHOWN:
        count = tx.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()
    yield Breach(check, message, str(table.name), count, tuple(row._asdict() for row in rows))
