"""XComs. Their values are text that only user code's side reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.model.queries import GetXComs, SetXCom, XCom
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import dag_run, task_instance, xcom

_OWNED = xcom.c.task_instance_id == sa.bindparam("owner")
_FORGET = xcom.delete().where(_OWNED)
_FORGET_KEY = _FORGET.where(xcom.c.key == sa.bindparam("which"))
_INSERT = Prepared(xcom.insert())
_TASK = task_instance.c
_XCOMS = (
    sa.select(_TASK.run_id, _TASK.task_id, xcom.c.key, xcom.c.value)
    .add_columns(_TASK.map_index, _TASK.iteration)
    .select_from(xcom.join(task_instance).join(dag_run))
    .where(sa.func.coalesce(_TASK.state, "none") != "removed")
)


def push_xcoms(tx: Transaction, instance_id: int, values: Mapping[str, str], replace: bool) -> None:
    """`replace` is needed only if the same try has pushed before, that is, before it slept."""
    if not values:
        return
    if replace:
        tx.execute(_FORGET_KEY, [{"owner": instance_id, "which": key} for key in values])
    rows = [{"task_instance_id": instance_id, "key": k, "value": v} for k, v in values.items()]
    tx.execute(_INSERT, rows)


def set_xcom(tx: Transaction, late: SetXCom) -> bool:
    ended = sa.select(_TASK.id).where(
        _TASK.id == late.task_instance_id,
        _TASK.try_number == late.try_number,
        _TASK.try_number > 0,
        _TASK.state.in_(["success", "failed", "skipped", "up_for_retry"]),
    )
    if tx.execute(ended).first() is None:
        return False
    push_xcoms(tx, late.task_instance_id, {late.key: late.value}, replace=True)
    return True


def forget_xcoms(tx: Transaction, instance_ids: Sequence[int]) -> None:
    if instance_ids:
        tx.execute(_FORGET, [{"owner": instance_id} for instance_id in instance_ids])


def _matching(wanted: GetXComs) -> "sa.Select[*tuple[Any, ...]]":
    query = _XCOMS.where(dag_run.c.dag_id == wanted.dag_id)
    if wanted.task_ids is not None:
        query = query.where(_TASK.task_id.in_(wanted.task_ids))
    if wanted.key is not None:
        query = query.where(xcom.c.key == wanted.key)
    if wanted.map_indexes is not None:
        query = query.where(_TASK.map_index.in_(wanted.map_indexes))
    if wanted.iteration is not None:
        query = query.where(_TASK.iteration == wanted.iteration)
    return query


def _in_run(wanted: GetXComs, run_id: str) -> "sa.Select[*tuple[Any, ...]]":
    order = (_TASK.iteration, _TASK.map_index, _TASK.end_date, _TASK.id)
    return _matching(wanted).where(dag_run.c.run_id == run_id).order_by(*order)


def count_xcoms(tx: Transaction, wanted: GetXComs) -> int:
    query = _in_run(wanted, wanted.run_id).with_only_columns(sa.func.count()).order_by(None)
    return int(tx.execute(query).scalar_one())


def nth_xcom(tx: Transaction, wanted: GetXComs, position: int) -> XCom | None:
    row = tx.execute(_in_run(wanted, wanted.run_id).offset(position).limit(1)).first()
    return None if row is None else XCom(*row)


def search_xcoms(tx: Transaction, wanted: GetXComs) -> list[XCom]:
    found = [XCom(*row) for row in tx.execute(_in_run(wanted, wanted.run_id))]
    if found or wanted.prior_to is None:
        return found
    latest = (
        _matching(wanted)
        .with_only_columns(dag_run.c.run_id)
        .where(dag_run.c.order_date <= wanted.prior_to)
        .order_by(dag_run.c.order_date.desc(), dag_run.c.id.desc())
    )
    run_id = tx.execute(latest.limit(1)).scalar()
    return [] if run_id is None else [XCom(*row) for row in tx.execute(_in_run(wanted, run_id))]
