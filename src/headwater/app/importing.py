"""`import-airflow`: read the folder, the store and the Airflow, and only then write."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from headwater.app.check import load_files
from headwater.app.stores import open_store
from headwater.model.base import Record
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.imports import ImportReport, Snapshot, Wanted
from headwater.model.loading import FileLoad
from headwater.model.settings import Settings
from headwater.operations.importing import import_snapshot, register_new_dags, wanted_dags
from headwater.peers.airflow_history import AirflowHistory
from headwater.peers.wire import Login, Wire
from headwater.rules.suggestions import did_you_mean
from headwater.store.database import Transaction
from headwater.store.leases import current_lease


class Order(Record, frozen=True):
    url: str
    login: Login
    has_folder: bool
    dag_ids: tuple[str, ...]
    """Empty for all."""
    recent_runs: int
    dry_run: bool


class _RehearsedError(Exception):
    """Raised to undo a dry run's transaction."""


def import_airflow(
    settings: Settings, order: Order, audit: Callable[[Transaction], None]
) -> ImportReport:
    stored, is_running = _look_at_store(settings)
    if not stored and not order.has_folder:
        raise InvalidError(
            f"The store in {settings.home} knows no DAG yet. Give the DAGs folder after the URL."
        )
    with closing(Wire(order.url, order.login)) as wire:
        airflow = AirflowHistory(wire)
        loads = load_files(settings) if order.has_folder and not is_running else []
        found = {d.dag_id: Wanted(d.schedule.timetable is not None) for f in loads for d in f.dags}
        wanted = found | (stored or {})
        chosen = {key: wanted[key] for key in order.dag_ids or wanted if key in wanted}
        snapshot = airflow.read(chosen, order.recent_runs)
    for dag_id in order.dag_ids:
        if dag_id not in snapshot.dag_ids:
            hint = did_you_mean(dag_id, snapshot.dag_ids)
            raise NotFoundError(f"DAG {dag_id!r} is not known on that Airflow.{hint}")
    with _writing(settings, order.dry_run, has_store=stored is not None) as tx:
        report = _write(tx, snapshot, loads, order)
        audit(tx)
    return replace(report, notes=(*_notes(snapshot, loads), *report.notes))


def _look_at_store(settings: Settings) -> tuple[dict[str, Wanted] | None, bool]:
    try:
        database = open_store(settings)
    except NotFoundError:
        return None, False
    with closing(database), database.read() as tx:
        return wanted_dags(tx), _has_scheduler(tx)


def _has_scheduler(tx: Transaction) -> bool:
    lease = current_lease(tx)
    return lease is not None and lease.is_live(datetime.now(UTC))


@contextmanager
def _writing(settings: Settings, dry_run: bool, has_store: bool) -> Iterator[Transaction]:
    with tempfile.TemporaryDirectory() as scratch, suppress(_RehearsedError):
        if dry_run and not has_store:
            settings = replace(settings, home=scratch, db_url=f"sqlite:///{scratch}/headwater.db")
        with closing(open_store(settings, create=True)) as database, database.write() as tx:
            yield tx
            if dry_run:
                raise _RehearsedError


def _write(
    tx: Transaction, snapshot: Snapshot, loads: Sequence[FileLoad], order: Order
) -> ImportReport:
    now = datetime.now(UTC)
    if not _has_scheduler(tx):
        # Those that were not chosen too: unknown to the store, one might start unpaused.
        register_new_dags(tx, loads, snapshot.dag_ids, now)
    return import_snapshot(tx, snapshot, order.dag_ids or snapshot.dag_ids, now)


def _notes(snapshot: Snapshot, loads: Sequence[FileLoad]) -> Iterator[str]:
    if broken := [load.file for load in loads if load.errors]:
        yield f"These files do not load; `headwater check` says why: {', '.join(broken)}."
    if snapshot.version.startswith(tuple(f"2.{minor}." for minor in range(9))):
        yield "Before 2.9, Airflow does not list queued events. Post them again here."
