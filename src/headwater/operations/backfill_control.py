"""Looking after a backfill that has begun."""

from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model.errors import ConflictError, NotFoundError
from headwater.model.runs import Backfill
from headwater.model.searches import Found, Search
from headwater.model.states import RunState
from headwater.operations.changes import apply_changes
from headwater.operations.lookup import known_dag
from headwater.operations.mark import plan_run_mark
from headwater.store import backfills, run_searches
from headwater.store.database import Transaction
from headwater.store.nudges import Nudge, leave_nudge


class BackfillEntry(NamedTuple):
    backfill: Backfill
    display_name: str
    completed_at: datetime | None


def browse_backfills(tx: Transaction, search: Search) -> Found[BackfillEntry]:
    found = backfills.find_backfills(tx, search)
    dag_ids = {each.dag_id for each in found.items}
    names = {dag_id: known_dag(tx, dag_id).definition.display_name or dag_id for dag_id in dag_ids}
    ends = backfills.completion_times(tx, found.items)
    return found.map(lambda each: BackfillEntry(each, names[each.dag_id], ends[each.id]))


def backfill_entry(tx: Transaction, backfill_id: int) -> BackfillEntry:
    for entry in browse_backfills(tx, Search().narrowed(id=backfill_id)).items:
        return entry
    raise NotFoundError(f"No backfill has the id {backfill_id}.")


def pause_backfill(tx: Transaction, backfill_id: int, paused: bool) -> None:
    """Its runs that have started go on."""
    backfill = _unfinished(tx, backfill_id)
    backfills.set_paused(tx, backfill_id, paused)
    leave_nudge(tx, Nudge(backfill.dag_id))


def cancel_backfill(tx: Transaction, backfill_id: int, now: datetime) -> None:
    """Its queued runs fail. Those that have started go on."""
    backfill = _unfinished(tx, backfill_id)
    queued = Search().narrowed(dag_id=backfill.dag_id, backfill_id=backfill_id, state="queued")
    for run in run_searches.find_runs(tx, queued).items:
        change = plan_run_mark(tx, run, RunState.FAILED, now)
        cancelled = replace(change.after, reason="Its backfill was cancelled.")
        apply_changes(tx, [replace(change, after=cancelled)])
    # A run of it that is cleared later must be able to start.
    backfills.set_paused(tx, backfill_id, False)


def _unfinished(tx: Transaction, backfill_id: int) -> Backfill:
    entry = backfill_entry(tx, backfill_id)
    if entry.completed_at is not None:
        raise ConflictError(f"Backfill {backfill_id} is complete, so it cannot be changed.")
    return entry.backfill
