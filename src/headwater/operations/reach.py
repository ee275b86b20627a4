"""The runs and task instances that one clear or mark reaches."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.errors import InvalidError
from headwater.model.runs import Run
from headwater.operations.changes import RunChange
from headwater.operations.clear import plan_clear
from headwater.operations.lookup import require_dag
from headwater.rules.clearing import Selection
from headwater.store.database import Transaction
from headwater.store.listings import RunFilter, filter_runs

# They are all changed in one transaction, and the scheduler waits for it.
MAX_RUNS_REACHED = 10_000


def runs_between(
    tx: Transaction, dag_id: str, earliest: datetime | None, latest: datetime | None
) -> list[Run]:
    """Oldest first. The range includes its ends."""
    require_dag(tx, dag_id)
    if earliest and latest and earliest > latest:
        raise InvalidError("The range ends before it begins. Swap its dates.")
    wanted = RunFilter(dag_id, earliest=earliest, latest=latest, limit=MAX_RUNS_REACHED + 1)
    found = filter_runs(tx, wanted)
    if len(found) > MAX_RUNS_REACHED:
        raise InvalidError(
            f"That reaches more than {MAX_RUNS_REACHED:,} runs of DAG {dag_id!r}, the limit for "
            "one change. Give a narrower range of dates."
        )
    return found[::-1]


def runs_around(tx: Transaction, run: Run, *, past: bool, future: bool) -> list[Run]:
    if not (past or future):
        return [run]
    date = run.order_date
    return runs_between(tx, run.dag_id, None if past else date, None if future else date)


def plan_clears(
    tx: Transaction,
    runs: Sequence[Run],
    selections: Sequence[Selection],
    now: datetime,
    *,
    recursive: bool,
) -> list[RunChange]:
    """As one clear: each run changes once, however many of the selections touch it."""
    merged: dict[int, RunChange] = {}
    for selection in selections:
        for change in plan_clear(tx, runs, selection, now, recursive=recursive):
            first = merged.get(change.before.id, change)
            moves = {old.id: (old, new) for old, new in (*first.moves, *change.moves)}
            merged[change.before.id] = replace(first, moves=list(moves.values()))
    return list(merged.values())
