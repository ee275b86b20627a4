"""Searches as SQL. Rows are counted and paged on their own table, and only the page is joined."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from headwater.model.searches import Criterion, Found, Match, Ordering, Search
from headwater.rules.searching import COMPARISONS
from headwater.store.database import Transaction

Expression = sa.ColumnElement[Any]

_MANY_ROWS = 100_000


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
    conditions = _conditions([(fields[each.field], each) for each in search.criteria])
    # The span of the matching ids spares the second query a scan of what lies outside it.
    span = [sa.func.min(key[0]), sa.func.max(key[0])] if conditions else []
    counting = sa.select(sa.func.count(), *span).select_from(key[0].table).where(*conditions)
    total, *ends = tx.execute(counting).one()
    if total <= search.offset:
        return Found([], total)
    if ends:
        conditions.append(key[0].between(*ends))
    if total > _MANY_ROWS and search.order:
        conditions += _near_the_page(tx, fields[search.order[0].field], conditions, search)
    order = [_ordering(fields[each.field], each) for each in search.order]
    backwards = bool(search.order) and search.order[0].descending
    order += [column.desc() if backwards else column for column in key]
    query = sa.select(*key).where(*conditions).order_by(*order)
    return Found(tx.execute(query.limit(search.limit).offset(search.offset)).all(), total)


def _near_the_page(
    tx: Transaction, field: Field, conditions: Sequence[Expression], search: Search
) -> list[Expression]:
    """To order by another table's field costs a lookup for each row, so fewer rows are taken.

    The first n rows belong to the first n of that table's rows that have any, or to their ties.
    """
    if search.limit is None or not isinstance(field, Referred):
        return []
    if not isinstance(value := field.field, sa.Column):
        return []
    has_rows = sa.exists().where(field.reference == field.key, *conditions)
    query = sa.select(value).where(has_rows).order_by(_ordering(value, search.order[0]))
    last = tx.execute(query.offset(search.offset + search.limit).limit(1)).scalar()
    if last is None:
        return []
    is_near = value >= last if search.order[0].descending else value <= last
    return [field.reference.in_(sa.select(field.key).where(is_near))]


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


def _conditions(tests: Sequence[tuple[Field, Criterion]]) -> list[Expression]:
    """Those on one other table share a subquery, so that one indexed field narrows them all."""
    conditions = []
    referred: dict[tuple[Expression, Expression], list[tuple[Field, Criterion]]] = {}
    for field, criterion in tests:
        if isinstance(field, Referred):
            referred.setdefault((field.reference, field.key), []).append((field.field, criterion))
        elif isinstance(field, sa.ColumnElement):
            conditions.append(meets(field, criterion))
        else:
            conditions.append(field(criterion))
    for (reference, key), inner in referred.items():
        conditions.append(reference.in_(sa.select(key).where(*_conditions(inner))))
    return conditions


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
