"""Runs."""

import itertools
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from headwater.model.errors import ConflictError
from headwater.model.queries import GetRuns
from headwater.model.runs import Run
from headwater.model.states import RunState, RunType
from headwater.model.timetables import Interval
from headwater.store.appending import Appender
from headwater.store.database import Batch, Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import backfill, dag_run, run_gate, task_instance

_C = dag_run.c
RUN_COLUMNS = (
    *_C["id", "dag_id", "run_id", "run_type", "state", "version_id", "run_after", "queued_at"],
    *_C["logical_date", "data_interval_start", "data_interval_end", "partition_key"],
    *_C["partition_date", "conf", "start_date", "end_date", "backfill_id", "clear_number"],
    *_C["reason", "data_dates", "match_value", "missing_assets", "quiet"],
)

_RUNS = sa.select(*RUN_COLUMNS)
_OF_DAG = _RUNS.where(_C.dag_id == sa.bindparam("dag_id"))
_BY_ID = Prepared(_RUNS.where(_C.id == sa.bindparam("id")))
_SAME = Prepared(_OF_DAG.where(_C.run_id == sa.bindparam("run_id")))
_SAME_DATE = Prepared(_OF_DAG.where(_C.logical_date == sa.bindparam("logical_date")))
_APPENDER = Appender(dag_run)
_MOVE = Prepared(
    dag_run.update().where(_C.id == sa.bindparam("which"), _C.state == sa.bindparam("was"))
)
_QUEUED_COUNTS = Prepared(
    sa.select(_C.backfill_id, sa.func.count())
    .where(_C.state == "queued", _C.dag_id == sa.bindparam("dag_id"))
    .group_by(_C.backfill_id)
)
_NEWEST_FIRST = (_C.order_date.desc(), _C.id.desc())


def run_from(row: Sequence[Any]) -> Run:
    """From the values of `RUN_COLUMNS`."""
    interval = None if row[9] is None else Interval(row[9], row[10])
    values: list[Any] = [*row[:3], RunType(row[3]), RunState(row[4]), *row[5:9], interval]
    return Run(*values, *row[11:])


def _values(run: Run) -> dict[str, Any]:
    values = msgspec.structs.asdict(run)
    del values["id"], values["interval"]
    return values | {
        "run_type": run.run_type.value,
        "state": run.state.value,
        "order_date": run.order_date,
        "data_interval_start": run.interval and run.interval.start,
        "data_interval_end": run.interval and run.interval.end,
    }


def _first(tx: Transaction, query: Prepared | sa.Executable, **parameters: Any) -> Run | None:
    row = tx.execute(query, parameters).first()
    return None if row is None else run_from(row)


def create_run(tx: Transaction, run: Run) -> Run:
    """Only the row. `scheduler.launching.launch_run` adds all that goes with it."""
    return msgspec.structs.replace(run, id=_APPENDER.add_for_ids(tx, [_values(run)])[0])


def move_run(tx: Transaction, old: Run, new: Run) -> None:
    if new.state in (RunState.SUCCESS, RunState.FAILED):
        tx.write_soon(_ENDS, (old.id, old.state), (old, new))
    else:
        _write_moves(tx, [(old, new)])


def _write_moves(tx: Transaction, moves: Collection[tuple[Run, Run]]) -> None:
    tx.write_held([task_instance])  # No run ends before its tasks, even within a transaction.
    for _, alike in itertools.groupby((_changes(*move) for move in moves), key=tuple):
        rows = list(alike)
        if tx.execute(_MOVE, rows).rowcount != len(rows):
            old = next(old for old, _ in moves if old.id == rows[0]["which"])
            others = ", or one that ended with it," if len(rows) > 1 else ""
            subject = f"Run {old.run_id!r} of {old.dag_id!r}{others}"
            raise ConflictError(f"{subject} is no longer {old.state}.")


_ENDS = Batch(dag_run, _write_moves)


def _changes(old: Run, new: Run) -> dict[str, Any]:
    before = _values(old)
    # Setting a column, even to what it holds, rewrites every index on it.
    changes = {name: value for name, value in _values(new).items() if value != before[name]}
    return {"which": old.id, "was": old.state.value, **changes, "state": new.state.value}


def get_run(tx: Transaction, dag_run_id: int) -> Run | None:
    return _first(tx, _BY_ID, id=dag_run_id)


def find_run(
    tx: Transaction, dag_id: str, run_id: str, logical_date: datetime | None = None
) -> Run | None:
    """The run with this id, or else with this logical date: what a new run would clash with."""
    found = _first(tx, _SAME, dag_id=dag_id, run_id=run_id)
    if found is None and logical_date is not None:
        return _first(tx, _SAME_DATE, dag_id=dag_id, logical_date=logical_date)
    return found


def search_runs(tx: Transaction, wanted: GetRuns) -> list[Run]:
    """`before` and `after` exclude the moment itself."""
    dates = wanted.logical_dates or ()
    if len(dates) == 1 and wanted == GetRuns(wanted.dag_id, logical_dates=dates):
        # What each sensor asks. Building the statement below costs ten times what it takes to run.
        found = _first(tx, _SAME_DATE, dag_id=wanted.dag_id, logical_date=dates[0])
        return [] if found is None else [found]
    query = _RUNS.where(_C.dag_id == wanted.dag_id)
    if wanted.run_ids is not None:
        query = query.where(_C.run_id.in_(wanted.run_ids))
    if wanted.logical_dates is not None:
        query = query.where(_C.logical_date.in_(wanted.logical_dates))
    if wanted.states is not None:
        query = query.where(_C.state.in_([state.value for state in wanted.states]))
    if wanted.before is not None:
        query = query.where(_C.order_date < wanted.before)
    if wanted.after is not None:
        query = query.where(_C.order_date > wanted.after)
    order = (_C.order_date, _C.id) if wanted.ascending else _NEWEST_FIRST
    return [run_from(row) for row in tx.execute(query.order_by(*order).limit(wanted.limit))]


def runs_in_state(tx: Transaction, *states: RunState) -> list[Run]:
    """Of every DAG, in the order of their making."""
    query = _RUNS.where(_C.state.in_([state.value for state in states])).order_by(_C.id)
    return [run_from(row) for row in tx.execute(query)]


def count_queued_runs(tx: Transaction, dag_id: str) -> dict[int | None, int]:
    """By backfill; None for the runs that belong to none."""
    return {row[0]: row[1] for row in tx.execute(_QUEUED_COUNTS, {"dag_id": dag_id})}


def dags_with_queued_runs(tx: Transaction) -> set[str]:
    return set(tx.execute(sa.select(_C.dag_id).where(_C.state == "queued").distinct()).scalars())


def _free_to_start(dag_id: str, backfill_id: int | None) -> "sa.Select[*tuple[Any, ...]]":
    query = _RUNS.where(_C.state == "queued", _C.dag_id == dag_id, _C.backfill_id == backfill_id)
    awaited = dag_run.alias()
    gates = sa.select(run_gate).join(awaited, awaited.c.id == run_gate.c.after_run_id)
    return query.where(
        ~gates.where(run_gate.c.dag_run_id == _C.id, awaited.c.state != "success").exists()
    )


def earliest_due_run(
    tx: Transaction, dag_id: str, backfill_id: int | None, now: datetime
) -> Run | None:
    query = _free_to_start(dag_id, backfill_id).where(_C.run_after <= now)
    return _first(tx, query.order_by(_C.order_date, _C.id).limit(1))


def queued_runs(
    tx: Transaction, dag_id: str, backfill_id: int | None, limit: int, backwards: bool = False
) -> list[Run]:
    """Those that no gate holds, in order of date. Any that are for later come last."""
    query = _free_to_start(dag_id, backfill_id)
    later = sa.case((_C.run_after > _C.queued_at, _C.run_after), else_=None).asc().nulls_first()
    order = _NEWEST_FIRST if backwards else (later, _C.order_date, _C.id)
    return [run_from(row) for row in tx.execute(query.order_by(*order).limit(limit))]


def running_values(tx: Transaction, dag_id: str) -> dict[str, int]:
    """By matched value, the id of its running run."""
    query = sa.select(_C.match_value, _C.id).where(_C.state == "running", _C.dag_id == dag_id)
    return {value: dag_run_id for value, dag_run_id in tx.execute(query) if value is not None}


def last_missing_assets(tx: Transaction, dag_id: str) -> tuple[str, ...]:
    """What the latest run that events started went without."""
    kinds = [RunType.ASSET_TRIGGERED.value, RunType.DATASET_TRIGGERED.value]
    query = sa.select(_C.missing_assets).where(_C.dag_id == dag_id, _C.run_type.in_(kinds))
    return tx.execute(query.order_by(*_NEWEST_FIRST).limit(1)).scalar() or ()


def previous_run(tx: Transaction, run: Run, catches_up: bool) -> Run | None:
    """The run before, for `depends_on_past`.

    As on Airflow, a clock that catches up looks past manual runs, and a backfill starts afresh.
    """
    earlier = sa.or_(
        _C.order_date < run.order_date, sa.and_(_C.order_date == run.order_date, _C.id < run.id)
    )
    query = _RUNS.where(_C.dag_id == run.dag_id, earlier)
    if run.backfill_id is not None:
        start = sa.select(backfill.c.from_date).where(backfill.c.id == run.backfill_id)
        query = query.where(_C.order_date >= start.scalar_subquery())
    if catches_up and run.run_type in (RunType.SCHEDULED, RunType.BACKFILL):
        query = query.where(_C.run_type.not_in(["manual", "operator_triggered"]))
    return _first(tx, query.order_by(*_NEWEST_FIRST).limit(1))
