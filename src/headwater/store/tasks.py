"""Task instances, and what their attempts leave behind."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from headwater.model.base import decode, encode
from headwater.model.definitions import TaskDefinition
from headwater.model.errors import ConflictError
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import TaskState, is_legal
from headwater.model.waits import Deferral
from headwater.store.appending import Appender
from headwater.store.database import Batch, Transaction
from headwater.store.prepared import Prepared
from headwater.store.recordsets import Recordset
from headwater.store.schema import deferral, rendered_fields, task_instance

_C = task_instance.c
INSTANCE_COLUMNS = (
    *_C["id", "dag_run_id", "task_id", "map_index", "iteration", "state", "try_number"],
    *_C["max_tries", "attempt", "resuming", "queued_dttm", "start_date", "end_date", "wake_at"],
    *_C["result_length", "skips", "loops_again", "reason"],
)

_ON_THE_WAY = (TaskState.SCHEDULED, TaskState.QUEUED)
_MANY_MOVES = 8
"""From so many on, PostgreSQL is quicker to plan one statement than to run one for each."""


def _is_unmoved(which: Any, was: Any, fence: Any) -> sa.ColumnElement[bool]:
    return sa.and_(_C.id == which, sa.func.coalesce(_C.state, "none") == was, _C.attempt == fence)


_INSTANCES = sa.select(*INSTANCE_COLUMNS).order_by(_C.id)
_OF_RUN = _INSTANCES.where(_C.dag_run_id == sa.bindparam("dag_run_id"))
_APPENDER = Appender(task_instance)
_MOVE = Prepared(
    task_instance.update().where(_is_unmoved(*map(sa.bindparam, ("which", "was", "fence"))))
)
_DEFERRAL = Prepared(
    sa.select(deferral.c.sealed).where(deferral.c.task_instance_id == sa.bindparam("id"))
)
_RENDERED = sa.select(rendered_fields.c.fields).where(
    rendered_fields.c.task_instance_id == sa.bindparam("id")
)
_FORGET_RENDERED = Prepared(
    rendered_fields.delete().where(rendered_fields.c.task_instance_id == sa.bindparam("id"))
)
_KEEP_RENDERED = Appender(rendered_fields)


def instance_from(row: Sequence[Any]) -> TaskInstance:
    """From the values of `INSTANCE_COLUMNS`."""
    values = list(row)
    values[5], values[15] = TaskState(row[5] or "none"), row[15] or ()
    return TaskInstance(*values)


def _values(instance: TaskInstance) -> dict[str, Any]:
    start, end = instance.start_date, instance.end_date
    return {
        "map_index": instance.map_index,
        "state": None if instance.state is TaskState.NONE else instance.state.value,
        "try_number": instance.try_number,
        "max_tries": instance.max_tries,
        "attempt": instance.attempt,
        "resuming": instance.resuming,
        "queued_dttm": instance.queued_at,
        "start_date": start,
        "end_date": end,
        "duration": (end - start).total_seconds() if start and end else None,
        "wake_at": instance.wake_at,
        "result_length": instance.result_length,
        "skips": instance.skips or None,
        "loops_again": instance.loops_again,
        "reason": instance.reason,
    }


def create_instances(
    tx: Transaction,
    run: Run,
    instances: Sequence[TaskInstance],
    tasks: Mapping[str, TaskDefinition],
) -> list[TaskInstance]:
    """Gives them back with their ids."""
    if not instances:
        return []
    rows = [_new_row(run, instance, tasks[instance.task_id]) for instance in instances]
    return [
        msgspec.structs.replace(instance, id=instance_id, dag_run_id=run.id)
        for instance, instance_id in zip(instances, _APPENDER.add_for_ids(tx, rows), strict=True)
    ]


def _new_row(run: Run, instance: TaskInstance, task: TaskDefinition) -> dict[str, Any]:
    return _values(instance) | {
        "dag_run_id": run.id,
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "task_id": instance.task_id,
        "iteration": instance.iteration,
        "operator": task.operator,
        "pool": task.pool,
        "queue": task.queue,
        "priority_weight": task.priority,
    }


def move_instances(tx: Transaction, moves: Sequence[tuple[TaskInstance, TaskInstance]]) -> None:
    """Write each (old, new), provided that the stored state and attempt are still the old."""
    if not moves:
        return
    for old, new in moves:
        if not is_legal(old.state, new.state):
            raise ValueError(f"Task {old.task_id!r} cannot go from {old.state} to {new.state}")
    if (held := tx.held_back(_MOVES)) is None:
        _write_moves(tx, moves)
        return
    for old, new in moves:
        # The states that it only passed through on its way to running need not be written.
        passed = old.state in _ON_THE_WAY or old.state is new.state
        earlier = held.pop((old.id, old.state, old.attempt), None) if passed else None
        held[new.id, new.state, new.attempt] = (earlier[0] if earlier else old, new)


def _write_moves(tx: Transaction, moves: Collection[tuple[TaskInstance, TaskInstance]]) -> None:
    rows = [
        {"which": old.id, "was": old.state.value, "fence": old.attempt, **_values(new)}
        for old, new in moves
    ]
    if len(rows) >= _MANY_MOVES and tx.connection.dialect.name == "postgresql":
        count = sum(_move_together(tx, some) for some in _each_once(rows))
    else:
        count = tx.execute(_MOVE, rows).rowcount
    if count != len(rows):
        names = ", ".join(sorted({old.task_id for old, _ in moves})[:5])
        raise ConflictError(f"A task instance was changed by someone else (one of: {names}).")


def _each_once(rows: Sequence[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """One statement can move an instance only once, so its later moves go in later ones."""
    rounds: dict[int, list[dict[str, Any]]] = {}
    seen: dict[int, int] = {}
    for row in rows:
        count = seen[row["which"]] = seen.get(row["which"], 0) + 1
        rounds.setdefault(count, []).append(row)
    return list(rounds.values())


def _move_together(tx: Transaction, rows: Sequence[dict[str, Any]]) -> int:
    given, statement = _joined_move(tx.connection.dialect, tuple(rows[0]))
    ids = [row["which"] for row in rows]
    return tx.execute(statement, {"document": given.document(rows), "ids": ids}).rowcount


@functools.lru_cache(maxsize=4)
def _joined_move(dialect: sa.Dialect, names: tuple[str, ...]) -> tuple[Recordset, Prepared]:
    keys = {"which": _C.id, "was": _C.state, "fence": _C.attempt}
    given = Recordset(
        [sa.column(n, (keys[n] if n in keys else _C[n]).type) for n in names], dialect
    )
    fields = dict(zip(names, given.fields, strict=True))
    is_unmoved = _is_unmoved(*(fields.pop(key) for key in keys))
    # The planner cannot count the document's rows, and would read a table of middling size whole.
    is_listed = _C.id == sa.any_(sa.bindparam("ids", type_=sa.ARRAY(sa.BigInteger)))
    update = task_instance.update().where(is_listed, is_unmoved).values(fields)
    return given, Prepared(update, replan=True)


_MOVES = Batch(task_instance, _write_moves)


def list_instances(
    tx: Transaction, dag_run_id: int, task_ids: Collection[str] | None = None
) -> list[TaskInstance]:
    query = _OF_RUN if task_ids is None else _OF_RUN.where(_C.task_id.in_(task_ids))
    return [instance_from(row) for row in tx.execute(query, {"dag_run_id": dag_run_id})]


def task_id_of(tx: Transaction, instance_id: int) -> str | None:
    task_id: str | None = tx.execute(sa.select(_C.task_id).where(_C.id == instance_id)).scalar()
    return task_id


def keep_deferral(tx: Transaction, instance_id: int, record: Deferral) -> None:
    sealed = tx.cipher.seal(encode(record).decode())
    tx.upsert(deferral, {"task_instance_id": instance_id, "sealed": sealed})


def get_deferral(tx: Transaction, instance_id: int) -> Deferral | None:
    """The latest one. It only counts while the instance is `resuming`."""
    sealed = tx.execute(_DEFERRAL, {"id": instance_id}).scalar()
    return None if sealed is None else decode(tx.cipher.unseal(sealed), Deferral)


def keep_rendered(
    tx: Transaction,
    instance_id: int,
    fields: Mapping[str, Any],
    map_label: str | None,
    *,
    replace: bool = True,
) -> None:
    """`replace` may be False for an instance's first attempt, which finds none."""
    if fields:
        if replace:
            tx.execute(_FORGET_RENDERED, {"id": instance_id})
        tx.write_soon(_RENDERINGS, instance_id, {"task_instance_id": instance_id, "fields": fields})
    if map_label is not None:
        same = _C.id == instance_id
        tx.execute(task_instance.update().where(same).values(rendered_map_index=map_label))


def _write_rendered(tx: Transaction, rows: Collection[Mapping[str, Any]]) -> None:
    _KEEP_RENDERED.add(tx, list(rows))


_RENDERINGS = Batch(rendered_fields, _write_rendered)


def get_rendered(tx: Transaction, instance_id: int) -> dict[str, Any]:
    return tx.execute(_RENDERED, {"id": instance_id}).scalar() or {}
