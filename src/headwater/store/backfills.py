"""Backfills: ranges of dates whose runs share a limit and an order."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from headwater.model.runs import Backfill
from headwater.model.searches import Found, Search
from headwater.model.states import RunState
from headwater.store.database import Transaction
from headwater.store.schema import backfill, dag_run
from headwater.store.searching import search_keys

_BACKFILLS = sa.select(backfill)


def _backfill(row: Sequence[Any]) -> Backfill:
    return Backfill(*row[: len(Backfill.__struct_fields__)])


def create_backfill(tx: Transaction, draft: Backfill, now: datetime) -> Backfill:
    values = msgspec.structs.asdict(draft) | {"created_at": now}
    del values["id"]
    new_id = tx.execute(backfill.insert().returning(backfill.c.id), values).scalar_one()
    return msgspec.structs.replace(draft, id=new_id, created_at=now)


def get_backfill(tx: Transaction, backfill_id: int) -> Backfill:
    """The id is one that a run holds, so the backfill exists."""
    return _backfill(tx.execute(_BACKFILLS.where(backfill.c.id == backfill_id)).one())


def list_backfills(tx: Transaction) -> list[Backfill]:
    """Newest first."""
    return [_backfill(row) for row in tx.execute(_BACKFILLS.order_by(backfill.c.id.desc()))]


def count_runs(tx: Transaction, record: Backfill) -> dict[RunState, int]:
    own = (dag_run.c.dag_id == record.dag_id, dag_run.c.backfill_id == record.id)
    query = sa.select(dag_run.c.state, sa.func.count()).where(*own).group_by(dag_run.c.state)
    return dict.fromkeys(RunState, 0) | {RunState(s): count for s, count in tx.execute(query)}


def find_backfills(tx: Transaction, search: Search) -> Found[Backfill]:
    found = search_keys(tx, backfill.c.id, dict(backfill.c.items()), search)
    rows = tx.execute(_BACKFILLS.where(backfill.c.id.in_(found.items)))
    return found.map({row.id: _backfill(row) for row in rows}.__getitem__)


def completion_times(tx: Transaction, records: Sequence[Backfill]) -> dict[int, datetime | None]:
    """By id, when the last run ended; None while one has not."""
    run = dag_run.c
    query = sa.select(run.backfill_id, sa.func.max(run.end_date)).group_by(run.backfill_id)
    query = query.add_columns(sa.func.count() - sa.func.count(run.end_date)).where(
        run.dag_id.in_({each.dag_id for each in records}),
        run.backfill_id.in_([each.id for each in records]),
    )
    ends = {row[0]: None if row[2] else row[1] for row in tx.execute(query)}
    return {each.id: ends.get(each.id, each.created_at) for each in records}


def set_paused(tx: Transaction, backfill_id: int, paused: bool) -> None:
    tx.execute(backfill.update().where(backfill.c.id == backfill_id).values(paused=paused))
