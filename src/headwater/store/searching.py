"""Searches as SQL. Rows are counted and paged on their own table, and only the page is joined."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from headwater.model.searches import Criterion, Found, Match, Ordering, Search
from headwater.rules.searching import COMPARISONS
from headwater.store.database import Transaction

Expression = sa.ColumnElement[Any]


class Referred(NamedTuple):
    """A field of the one row of another table that `reference` names by its `key`."""

    reference: Expression
    key: Expression
    field: Expression


Field = Expression | Referred | Callable[[Criterion], Expression]
"""A function makes the condition itself. Rows cannot be ordered by such a field."""


def search_keys(
    tx: Transaction, key: sa.Column[Any], fields: Mapping[str, Field], search: Search
) -> Found[Any]:
    """The values of `key`, which is unique, for one page of its table."""
    conditions = [_condition(fields[each.field], each) for each in search.criteria]
    counting = sa.select(sa.func.count()).select_from(key.table).where(*conditions)
    total = tx.execute(counting).scalar_one()
    if total <= search.offset:
        return Found([], total)
    order = [_ordering(fields[each.field], each) for each in search.order]
    tie = key.desc() if search.order and search.order[0].descending else key
    query = sa.select(key).where(*conditions).order_by(*order, tie)
    return Found(tx.execute(query.limit(search.limit).offset(search.offset)).scalars().all(), total)


def meets(column: Expression, criterion: Criterion) -> Expression:
    wanted = criterion.value
    match criterion.match:
        case Match.ONE_OF:
            among = column.in_([each for each in wanted if each is not None])
            return sa.or_(among, column.is_(None)) if None in wanted else among
        case Match.BEGINS:
            # SQLite's LIKE ignores case.
            return sa.or_(*(sa.func.substr(column, 1, len(each)) == each for each in wanted))
        case Match.LIKE:
            patterns = (each.replace("!", "!!") for each in wanted)
            return sa.or_(*(column.ilike(f"%{each}%", escape="!") for each in patterns))
    condition: Expression = COMPARISONS[criterion.match](column, wanted)
    return condition


def _condition(field: Field, criterion: Criterion) -> Expression:
    if isinstance(field, Referred):
        return field.reference.in_(sa.select(field.key).where(meets(field.field, criterion)))
    return meets(field, criterion) if isinstance(field, sa.ColumnElement) else field(criterion)


def _ordering(field: Field, ordering: Ordering) -> Expression:
    if isinstance(field, Referred):
        field = sa.select(field.field).where(field.key == field.reference).scalar_subquery()
    assert isinstance(field, sa.ColumnElement)
    directed = field.desc() if ordering.descending else field.asc()
    # Saying where NULLs go keeps PostgreSQL from reading an index backwards.
    return directed.nulls_last() if getattr(field, "nullable", True) else directed
