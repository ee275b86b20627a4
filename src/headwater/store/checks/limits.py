"""Limits on runs and tasks. Only what is under way is read."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from headwater.model.breaches import ROWS_SHOWN, Breach
from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.states import HOLDING_A_SLOT
from headwater.rules.run_creation import run_limit
from headwater.store.checks.offenders import offenders
from headwater.store.database import Transaction
from headwater.store.pools import list_pools
from headwater.store.schema import backfill, dag_run, dag_version, task_instance

_R, _T = dag_run.c, task_instance.c
_RUNNING = _R.state == "running"
_HOLDERS = (
    sa.select(_R.id, _R.dag_id, _R.run_id, _R.version_id, _T.task_id, sa.func.count().label("held"))
    .join_from(dag_run, task_instance)
    .where(_RUNNING, _T.state.in_(sorted(HOLDING_A_SLOT)))
    .group_by(_R.id, _R.dag_id, _R.run_id, _R.version_id, _T.task_id)
)

_Scope = tuple[str, str, str | None, str | None]
"""The limit's name, and the DAG, run and task that it counts within."""


class Limits:
    """A DAG's limit is the highest that any of its versions gives, as an edit stops nothing."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._versions: dict[str, dict[int, DagDefinition]] = {}
        active = sa.select(_R.dag_id).where(_RUNNING)
        query = sa.select(*dag_version.c["dag_id", "id", "definition"])
        for dag_id, version_id, each in tx.execute(query.where(dag_version.c.dag_id.in_(active))):
            self._versions.setdefault(dag_id, {})[version_id] = each
        self._holders = tx.execute(_HOLDERS).all()

    def breaches(self) -> Iterator[Breach]:
        yield from _exceeded("More runs are running than the DAG allows.", dag_run, self._runs())
        message = "More tasks hold slots than the DAG allows."
        yield from _exceeded(message, task_instance, self._tasks())
        running = sa.func.count().label("running")
        limit = backfill.c["id", "dag_id", "max_active_runs"]
        query = sa.select(*limit, running).join_from(backfill, dag_run).where(_RUNNING)
        query = query.group_by(*limit).having(running > backfill.c.max_active_runs)
        message = "More runs are running than the backfill allows."
        yield from offenders(self._tx, "limit_exceeded", message, backfill, query)

    def warnings(self) -> Iterator[Breach]:
        used: Counter[str] = Counter()
        for row in self._holders:
            for task in _named(self._versions.get(row.dag_id, {}).get(row.version_id), row.task_id):
                used[task.pool] += task.pool_slots * row.held
        rows = [
            {"pool": pool.name, "slots": pool.slots, "used": used[pool.name]}
            for pool in list_pools(self._tx)
            if 0 <= pool.slots < used[pool.name]
        ]
        if rows:
            message = "A pool has more slots in use than it has. Was it made smaller?"
            yield Breach("pool_exceeded", message, "slot_pool", len(rows), tuple(rows[:ROWS_SHOWN]))

    def _runs(self) -> list[dict[str, Any]]:
        query = sa.select(_R.dag_id, sa.func.count()).where(_RUNNING, _R.backfill_id.is_(None))
        return [
            {"dag_id": dag_id, "running": count, "max_active_runs": limit}
            for dag_id, count in self._tx.execute(query.group_by(_R.dag_id))
            if dag_id in self._versions
            and count > (limit := max(map(run_limit, self._versions[dag_id].values())))
        ]

    def _tasks(self) -> list[dict[str, Any]]:
        held: Counter[_Scope] = Counter()
        for row in self._holders:
            for run_id in (None, row.run_id):
                held["max_active_tasks", row.dag_id, run_id, None] += row.held
            held["max_active_tis_per_dag", row.dag_id, None, row.task_id] += row.held
            held["max_active_tis_per_dagrun", row.dag_id, row.run_id, row.task_id] += row.held
        return [
            {"dag_id": scope[1], "run_id": scope[2], "task_id": scope[3], "running": count}
            | {scope[0]: limit}
            for scope, count in held.items()
            if (limit := _highest(scope, self._versions.get(scope[1], {}))) is not None
            and count > limit
        ]


def _named(definition: DagDefinition | None, task_id: str) -> list[TaskDefinition]:
    return [task for task in definition.tasks if task.task_id == task_id] if definition else []


def _highest(scope: _Scope, versions: Mapping[int, DagDefinition]) -> int | None:
    """None if some version sets no such limit."""
    _, _, run_id, task_id = scope
    limits: list[int | None] = []
    for each in versions.values():
        if task_id is None:
            applies = run_id is not None or not each.tasks_limited_per_run
            limits.append(each.max_active_tasks if applies else None)
        else:
            limits += [
                task.max_active_per_dag if run_id is None else task.max_active_per_run
                for task in _named(each, task_id)
            ]
    known = [limit for limit in limits if limit is not None]
    return max(known) if known and len(known) == len(limits) else None


def _exceeded(message: str, table: sa.Table, rows: list[dict[str, Any]]) -> Iterator[Breach]:
    if rows:
        yield Breach(
            "limit_exceeded", message, str(table.name), len(rows), tuple(rows[:ROWS_SHOWN])
        )
