"""Why a DAG is not running, from the same rules that the scheduler acts on."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from headwater.model.assets import AssetPointer, ByName
from headwater.model.definitions import Schedule
from headwater.model.explanations import Arrived, Explanation, RunWait
from headwater.model.queries import GetRuns, KnownDag
from headwater.model.reasons import Reason
from headwater.model.runs import DagStatus, Run
from headwater.model.states import RunState
from headwater.operations.explain_inputs import describe_producers
from headwater.operations.explain_runs import explain_runs
from headwater.operations.lookup import known_dag
from headwater.rules import run_creation
from headwater.rules.conditions import describe_condition
from headwater.rules.gathering import Stock
from headwater.rules.idleness import missing_inputs, why_no_run
from headwater.scheduler.stock import take_stock
from headwater.store import assets, dags, deliveries, leases, runs
from headwater.store.database import Database, Transaction

_RUNS_SHOWN = 100
_NO_SCHEDULER = "no scheduler is running on this store; `headwater up` starts one"


def explain_dag(database: Database, dag_id: str, now: datetime) -> Explanation:
    with database.read() as tx:
        known = known_dag(tx, dag_id)
        schedule = known.definition.schedule
        active = _active_runs(tx, dag_id)
        stock = take_stock(tx, known.dag, schedule, deliveries.pending_deliveries(tx, dag_id))
        missing = missing_inputs(schedule, stock, now)
        lease = leases.current_lease(tx)
        live = lease if lease is not None and lease.is_live(now) else None
        waits = explain_runs(tx, known, active, live.parallelism if live else None, now)
        reason = _headline(known, active, waits, stock, now)
        notes = [*_load_errors(tx, known), *describe_producers(tx, missing), *_dropped(tx, dag_id)]
        if live is None and reason.code in ("starting", "running", "max_active_runs"):
            reason = Reason("no_scheduler", f"{_NO_SCHEDULER} (otherwise {reason.text})")
        elif live is None:
            notes.append(_sentence(_NO_SCHEDULER))
        return Explanation(
            dag_id,
            reason.code,
            _sentence(reason.text),
            tuple(_uri_of(tx, pointer) for pointer in missing),
            tuple(
                Arrived(each.uri, each.count, each.oldest, each.newest)
                for each in deliveries.pending_inputs(tx, dag_id)
            ),
            _condition_text(schedule),
            known.dag.next_tick.run_after if known.dag.next_tick else None,
            waits,
            tuple(notes),
        )


def _active_runs(tx: Transaction, dag_id: str) -> list[Run]:
    running = GetRuns(dag_id, states=(RunState.RUNNING,), ascending=True)
    queued = GetRuns(dag_id, states=(RunState.QUEUED,), ascending=True, limit=_RUNS_SHOWN)
    return [*runs.search_runs(tx, running), *runs.search_runs(tx, queued)]


def _headline(
    known: KnownDag,
    active: Sequence[Run],
    waits: Sequence[RunWait],
    stock: Stock,
    now: datetime,
) -> Reason:
    if stopped := run_creation.standstill(known.dag):
        held = f", which also holds run {waits[0].run_id}" if waits else ""
        first, _, fix = stopped.text.partition(";")
        return Reason(stopped.code, f"{first}{held}{fix and ';' + fix}")
    running = sum(r.state is RunState.RUNNING and r.backfill_id is None for r in active)
    reason = why_no_run(known.dag, known.definition, running, stock, now)
    if not waits:
        return reason
    under_way = f"run {waits[0].run_id} is {waits[0].state}: {waits[0].reason}"
    if reason.code == "max_active_runs":
        return Reason(reason.code, f"{reason.text}; {under_way}")
    after = f". For the next run, {reason.text}" if reason.code == "waiting_for_assets" else ""
    return Reason("running", f"{under_way}{after}")


def _condition_text(schedule: Schedule) -> str | None:
    return None if schedule.condition is None else describe_condition(schedule.condition)


def _uri_of(tx: Transaction, pointer: AssetPointer) -> str:
    found = assets.find_assets(tx, pointer) if isinstance(pointer, ByName) else []
    return found[0].uri if found else pointer.value


def _load_errors(tx: Transaction, known: KnownDag) -> Iterator[str]:
    state = dags.get_file(tx, known.dag.file) if known.dag.status is DagStatus.BROKEN else None
    for error in state.errors if state else ():
        yield f"{error.file}:{error.line or 1}: {error.message}"


def _dropped(tx: Transaction, dag_id: str) -> Iterator[str]:
    for reason, count in deliveries.count_dropped(tx, dag_id).items():
        yield f"{count} {'event was' if count == 1 else 'events were'} dropped: {reason}."


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
