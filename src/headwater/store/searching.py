"""Searches as SQL. Rows are counted and paged on their own table, and only the page is joined."""

from collections.abc import Callable, Mapping, Sequence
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
    field: "Field"


Field = Expression | Referred | Callable[[Criterion], Expression]
"""A function makes the condition itself. Rows cannot be ordered by such a field."""


def search_keys(
    tx: Transaction, key: sa.Column[Any], fields: Mapping[str, Field], search: Search
) -> Found[Any]:
    return search_rows(tx, [key], fields, search).map(lambda row: row[0])


def search_rows(
    tx: Transaction, key: Sequence[sa.Column[Any]], fields: Mapping[str, Field], search: Search
) -> Found[Sequence[Any]]:
    """The values of a table's primary key, for one page of it."""
    conditions = [_condition(fields[each.field], each) for each in search.criteria]
    counting = sa.select(sa.func.count()).select_from(key[0].table).where(*conditions)
    total = tx.execute(counting).scalar_one()
    if total <= search.offset:
        return Found([], total)
    order = [_ordering(fields[each.field], each) for each in search.order]
    backwards = bool(search.order) and search.order[0].descending
    order += [column.desc() if backwards else column for column in key]
    query = sa.select(*key).where(*conditions).order_by(*order)
    return Found(tx.execute(query.limit(search.limit).offset(search.offset)).all(), total)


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
        return field.reference.in_(sa.select(field.key).where(_condition(field.field, criterion)))
    return meets(field, criterion) if isinstance(field, sa.ColumnElement) else field(criterion)


def _value(field: Field) -> Expression:
    if isinstance(field, Referred):
        query = sa.select(_value(field.field)).where(field.key == field.reference)
        return query.scalar_subquery()
    assert isinstance(field, sa.ColumnElement)
    return field


def _ordering(field: Field, ordering: Ordering) -> Expression:
    value = _value(field)
    directed = value.desc() if ordering.descending else value.asc()
    # Saying where NULLs go keeps PostgreSQL from reading an index backwards.
    return (
        directed if isinstance(value, sa.Column) and not value.nullable else directed.nulls_last()
    )
