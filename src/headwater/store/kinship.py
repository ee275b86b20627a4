"""How runs and events led to one another: who emitted, consumed and triggered what."""

from datetime import date

import sqlalchemy as sa

from headwater.model.events import Event
from headwater.model.runs import Run
from headwater.store.database import Transaction
from headwater.store.events import EVENT_COLUMNS, EVENT_TABLES, event_from
from headwater.store.runs import RUN_COLUMNS, run_from
from headwater.store.schema import asset_event, dag_run, delivery, run_parent

_EMITTED = (
    sa.select(*EVENT_COLUMNS)
    .select_from(EVENT_TABLES)
    .where(asset_event.c.source_dag_run_id == sa.bindparam("run"))
    .order_by(asset_event.c.id)
)
_TAKERS = (
    sa.select(*RUN_COLUMNS)
    .join_from(delivery, dag_run)
    .where(delivery.c.event_id == sa.bindparam("event"))
    .order_by(dag_run.c.id)
)
_KIN = sa.select(run_parent.c.task_id, *RUN_COLUMNS).order_by(dag_run.c.id)
_PARENTS = _KIN.join_from(run_parent, dag_run, run_parent.c.parent_run_id == dag_run.c.id).where(
    run_parent.c.dag_run_id == sa.bindparam("run")
)
_CHILDREN = _KIN.join_from(run_parent, dag_run, run_parent.c.dag_run_id == dag_run.c.id).where(
    run_parent.c.parent_run_id == sa.bindparam("run")
)


def note_parent(tx: Transaction, dag_run_id: int, parent_run_id: int, task_id: str) -> None:
    row = {"dag_run_id": dag_run_id, "parent_run_id": parent_run_id, "task_id": task_id}
    tx.upsert(run_parent, row)


def parents_of(tx: Transaction, dag_run_id: int) -> list[tuple[str, Run]]:
    """The runs that triggered or reset it, each with the task that did so."""
    return [(row[0], run_from(row[1:])) for row in tx.execute(_PARENTS, {"run": dag_run_id})]


def children_of(tx: Transaction, dag_run_id: int) -> list[tuple[str, Run]]:
    """The runs that it triggered or reset, each with its task that did so."""
    return [(row[0], run_from(row[1:])) for row in tx.execute(_CHILDREN, {"run": dag_run_id})]


def emitted_events(tx: Transaction, dag_run_id: int) -> list[Event]:
    """Oldest first, through all of the run's clears."""
    return [event_from(row) for row in tx.execute(_EMITTED, {"run": dag_run_id})]


def runs_that_took(tx: Transaction, event_id: int) -> list[Run]:
    """Oldest first, each once."""
    rows = {row[0]: row for row in tx.execute(_TAKERS, {"event": event_id})}
    return [run_from(row) for row in rows.values()]


def runs_for(
    tx: Transaction, dag_id: str, wanted: date | str, limit: int | None = None
) -> list[Run]:
    """Newest first: those with this among their data dates, or with this value or partition."""
    column = dag_run.c
    fits: sa.ColumnElement[bool]
    if isinstance(wanted, date):
        fits = sa.type_coerce(column.data_dates, sa.Text).contains(wanted.isoformat())
    else:
        fits = sa.or_(column.match_value == wanted, column.partition_key == wanted)
    query = sa.select(*RUN_COLUMNS).where(column.dag_id == dag_id, fits)
    query = query.order_by(column.order_date.desc(), column.id.desc()).limit(limit)
    return [run_from(row) for row in tx.execute(query)]
