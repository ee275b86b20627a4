"""Taking over from an Airflow: its runs, clocks, pauses, pools and queues, in one transaction."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from headwater.model.definitions import DagDefinition
from headwater.model.dialects import Dialect
from headwater.model.imports import DagImport, Handover, ImportReport, Snapshot, TheirDag, Wanted
from headwater.model.loading import FileLoad
from headwater.model.runs import Dag, DagStatus, Pool
from headwater.operations.importing_events import EventCopier
from headwater.operations.importing_runs import Copy, copy_run
from headwater.operations.lookup import known_dag
from headwater.operations.pools import set_pool
from headwater.rules import imports as rules
from headwater.rules.catching_up import tick_date
from headwater.rules.policies import without_urls
from headwater.store import assets, dags, deliveries, fates, imports, policies, pools
from headwater.store.database import Transaction
from headwater.store.listeners import Listener
from headwater.store.nudges import Nudge, leave_nudge


def wanted_dags(tx: Transaction) -> dict[str, Wanted]:
    present = [dag for dag in dags.list_dags(tx) if dag.status is not DagStatus.REMOVED]
    return {dag.dag_id: _wanted(tx, dag) for dag in present}


def _wanted(tx: Transaction, dag: Dag) -> Wanted:
    moments = [rules.first_recorded(d.event) for d in deliveries.pending_deliveries(tx, dag.dag_id)]
    if unfinished := imports.earliest_run_with_reason(tx, dag.dag_id, rules.UNFINISHED):
        moments.append(unfinished)
    schedule = dags.get_definition(tx, dag.version_id).schedule
    return Wanted(schedule.timetable is not None, min(moments, default=None))


def register_new_dags(
    tx: Transaction, loads: Sequence[FileLoad], dag_ids: Collection[str], now: datetime
) -> None:
    """Paused. Only while no scheduler runs, as one knows no DAG that it did not load itself."""
    for load in loads:
        for found in load.dags:
            if found.dag_id not in dag_ids or dags.get_dag(tx, found.dag_id):
                continue
            definition = without_urls(found)
            version_id = dags.keep_version(tx, definition, dags.keep_source(tx, load.source), now)
            dag = Dag(definition.dag_id, definition.file, version_id, True, status_since=now)
            dags.register_dag(tx, dag, definition)
            for asset in definition.assets:
                assets.declare_asset(tx, asset, now)
            assets.link_dag(tx, definition)
            dags.record_file(tx, dags.FileState(load.file, load.errors, (), now))


def import_snapshot(
    tx: Transaction, snapshot: Snapshot, chosen: Collection[str], now: datetime
) -> ImportReport:
    """`chosen` holds the ids of the DAGs that were asked for."""
    definitions = {d.dag_id: dags.get_definition(tx, d.version_id) for d in dags.list_dags(tx)}
    dates = _data_dates(tx, snapshot, definitions.values())
    known = [theirs for theirs in snapshot.dags if theirs.dag_id in definitions]
    handovers = [
        rules.handover(imports.has_been_in_service(tx, d.dag_id), d.paused, snapshot.is_scheduling)
        for d in known
    ]
    copies = [_copy_runs(tx, theirs, dates) for theirs in known]
    copier = EventCopier(tx, dates, snapshot.dag_ids, now)
    taken = [event for theirs in known for run in theirs.runs for event in run.events]
    copier.record([*taken, *(event for theirs in known for event in theirs.queued)])
    outcomes = [
        _take_over(tx, snapshot, *each, copier, now)
        for each in zip(known, handovers, copies, strict=True)
    ]
    added, notes = _copy_pools(tx, snapshot.pools)
    unknown = sorted(set(chosen) - {theirs.dag_id for theirs in known})
    return ImportReport(snapshot.version, tuple(outcomes), added, tuple(unknown), notes)


def _data_dates(
    tx: Transaction, snapshot: Snapshot, definitions: Collection[DagDefinition]
) -> rules.DataDates:
    """Until the first `up`, only the definitions hold the assets' policies."""
    declared = {a.uri: a.policy for d in definitions for a in d.assets if a.policy.from_extra}
    schedules = {definition.dag_id: definition.schedule for definition in definitions}
    return rules.DataDates(snapshot.sources, schedules, declared | policies.list_policies(tx))


def _copy_runs(tx: Transaction, theirs: TheirDag, dates: rules.DataDates) -> list[Copy]:
    known = known_dag(tx, theirs.dag_id)
    copies = []
    for each in theirs.runs:
        run = replace(each.run, version_id=known.dag.version_id, data_dates=dates.of_run(each))
        copies.append(copy_run(tx, known.definition, rules.run_copy(run), each.instances))
    for copy in copies:
        if copy.run is not None and copy.is_news:
            leave_nudge(tx, Nudge(theirs.dag_id, copy.run.id))
    return copies


def _take_over(
    tx: Transaction,
    snapshot: Snapshot,
    theirs: TheirDag,
    handover: Handover,
    copies: Sequence[Copy],
    copier: EventCopier,
    now: datetime,
) -> DagImport:
    definition = known_dag(tx, theirs.dag_id).definition
    dag = _resume(tx, theirs, handover, now)
    for run, copy in zip(theirs.runs, copies, strict=True):
        if copy.run is not None:
            for event in run.events:
                copier.give(event, copy.run)
    consumer = Listener(dag.dag_id, dag.paused, definition.schedule)
    waiting = sorted(theirs.queued, key=lambda event: event.timestamp)
    queued = [(event.crossing.uri, copier.queue(event, consumer)) for event in waiting]
    notes = [
        *(f"A queued event of {u} is left out: {r}." for u, r in queued if isinstance(r, str)),
        *_cautions(snapshot, theirs, dag, definition),
    ]
    if own := sum(copy.run is None for copy in copies):
        notes.append(f"Runs that were made or changed here are left as they are: {own:,}.")
    return DagImport(
        dag_id=dag.dag_id,
        paused=dag.paused,
        handover=handover,
        runs=sum(copy.is_news for copy in copies),
        task_instances=sum(copy.instances for copy in copies),
        queued_events=sum(made is True for _, made in queued),
        resumes_after=tick_date(dag.last_tick) if dag.last_tick else None,
        unfinished=tuple(
            c.run.run_id for c in copies if c.run and c.run.reason == rules.UNFINISHED
        ),
        notes=tuple(dict.fromkeys(notes)),
    )


def _resume(tx: Transaction, theirs: TheirDag, handover: Handover, now: datetime) -> Dag:
    dag = known_dag(tx, theirs.dag_id).dag
    last = rules.resumed_tick(dag.last_tick, (each.run for each in theirs.runs), now)
    if last != dag.last_tick:
        dag = replace(dag, last_tick=last, next_tick=None)
    if handover is not Handover.KEPT:
        dag = replace(dag, paused=handover is not Handover.UNPAUSED)
    if handover is Handover.UNPAUSED:
        fates.note_unpause(tx, dag.dag_id, now)
    dags.update_dag(tx, dag)
    leave_nudge(tx, Nudge(dag.dag_id))
    return dag


def _cautions(
    snapshot: Snapshot, theirs: TheirDag, dag: Dag, definition: DagDefinition
) -> Iterator[str]:
    if snapshot.is_scheduling and not theirs.paused and not dag.paused:
        yield "It is unpaused on both sides, so both will run it. Pause it on one."
    named = {instance.task_id for run in theirs.runs for instance in run.instances}
    if gone := sorted(named - {task.task_id for task in definition.tasks}):
        yield f"It has no such tasks here, so their states are left out: {', '.join(gone)}."
    if definition.schedule.partitioning is not None:
        yield "Airflow does not list half-filled partitions. Post their events again here."
    dialect = definition.dialect.dialect
    if theirs.runs and (dialect is Dialect.V2) != snapshot.version.startswith("2."):
        yield (
            f"Its file is read as Airflow {dialect} here, which dates runs differently. "
            "Set airflow_version in headwater.toml."
        )


def _copy_pools(tx: Transaction, theirs: Sequence[Pool]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Gives the names of those copied, and notes. One that has been set here stays as it is."""
    here = {pool.name: pool for pool in pools.list_pools(tx)}
    settled = imports.names_of_set_pools(tx)
    added, notes = [], []
    for pool in theirs:
        if pool.name not in settled:
            set_pool(tx, pool)
            added.append(pool.name)
        elif (slots := here[pool.name].slots) != pool.slots:
            notes.append(f"Pool {pool.name!r} keeps its {slots} slots. Airflow has {pool.slots}.")
    return tuple(added), tuple(notes)
