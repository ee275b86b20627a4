"""Choosing what `db clean` removes: what is old, less all that something kept still needs."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from headwater.model.definitions import SensorLink
from headwater.model.errors import InvalidError
from headwater.model.queries import GetRuns
from headwater.model.runs import Dag, DagStatus
from headwater.rules import retention
from headwater.rules.retention import RunMark, Sought
from headwater.rules.shapes import Shape
from headwater.store import dags, runs
from headwater.store.cleaning import events as old_events
from headwater.store.cleaning import records
from headwater.store.cleaning import runs as old_runs
from headwater.store.database import Transaction

MAX_STEPS_UPSTREAM = 20
"""Where DAGs form a cycle, each run leads back to the very first."""


class CleanPlan(NamedTuple):
    before: datetime
    span: timedelta
    """From then to the making of the plan."""
    under_way: set[int]
    """The unfinished runs, whose needs the plan has met."""
    run_ids: list[int]
    """Newest first, so that a run goes before those whose events it took."""
    task_instances: int
    event_ids: list[int]
    records: list[records.Stale]
    spared_runs: int
    spared_events: int

    @property
    def counts(self) -> dict[str, int]:
        """By table."""
        main = {"dag_run": len(self.run_ids), "task_instance": self.task_instances}
        lesser = {str(each.table.name): len(each.keys) for each in self.records}
        return main | {"asset_event": len(self.event_ids)} | lesser


def plan_clean(
    tx: Transaction, before: datetime, now: datetime, keep_audit: bool = False
) -> CleanPlan:
    if before > now:
        raise InvalidError(f"{before:%Y-%m-%d %H:%M} UTC is in the future. Give a past date.")
    survey = _Survey(tx, before, now - before)
    needed_runs, needed_events = _follow_upstream(
        tx, survey.needed, old_events.events_in_use(tx, before, now), survey
    )
    needed_events |= old_events.made_by(tx, needed_runs) | old_events.events_remembered(tx)
    needed_events |= old_events.made_by_recent_runs(tx, before)
    run_ids = sorted(survey.old.keys() - needed_runs, reverse=True)
    events = old_events.old_events(tx, before)
    event_ids = [each for each in events if each not in needed_events]
    owners = survey.recent_owners | {survey.old[each] for each in needed_runs}
    lesser = [
        records.old_backfills(tx, before, {backfill_id for _, backfill_id in owners}),
        *records.old_versions(tx, before, {version_id for version_id, _ in owners}),
        *records.old_alerts(tx, before),
        *records.expired(tx, now),
        *([] if keep_audit else [records.old_audit_entries(tx, before)]),
    ]
    instances = old_runs.count_instances(tx, run_ids)
    spared = len(needed_runs), len(events) - len(event_ids)
    under_way = old_runs.unfinished_runs(tx)
    return CleanPlan(
        before, now - before, under_way, run_ids, instances, event_ids, lesser, *spared
    )


def _follow_upstream(
    tx: Transaction, kept_runs: set[int], kept_events: set[int], survey: "_Survey"
) -> tuple[set[int], set[int]]:
    """A run keeps its triggering events, and they keep their source runs, which tasks read."""
    kept_runs = survey.with_corrections(kept_runs)
    news = kept_events | old_events.taken_by(tx, kept_runs)
    kept_events = set(news)
    for _ in range(MAX_STEPS_UPSTREAM):
        sources = survey.with_corrections(old_events.sources_of(tx, news))
        news = old_events.taken_by(tx, sources - kept_runs) - kept_events
        kept_runs |= sources
        kept_events |= news
    return kept_runs, kept_events


class _Survey:
    """A pass over the runs of each DAG."""

    def __init__(self, tx: Transaction, before: datetime, span: timedelta) -> None:
        self._tx, self._before, self._span = tx, before, span
        self.old: dict[int, tuple[int, int | None]] = {}
        """The version and the backfill of each old run."""
        self.recent_owners: set[tuple[int, int | None]] = set()
        self._corrections: dict[int, int] = {}
        self.needed = old_runs.held_runs(tx) | old_runs.runs_of_waiting_values(tx)
        self.needed |= old_events.sources_of_recent_events(tx, before)
        for dag in dags.list_dags(tx):
            self._take_in(dag)
        for wait in old_runs.waits_under_way(tx):
            by_date = GetRuns(wait.dag_id, logical_dates=wait.logical_dates)
            for wanted in (by_date, GetRuns(wait.dag_id, run_ids=wait.run_ids)):
                self.needed.update(run.id for run in runs.search_runs(tx, wanted))

    def with_corrections(self, run_ids: set[int]) -> set[int]:
        """The old ones among these runs, and among the last corrections of them."""
        lasts = {self._corrections[each] for each in run_ids if each in self._corrections}
        return {each for each in run_ids | lasts if each in self.old}

    def _take_in(self, dag: Dag) -> None:
        tx = self._tx
        marks = old_runs.marks_of(tx, dag.dag_id, self._before)
        definition = dags.get_definition(tx, dag.version_id)
        sought = set(self._sought_by(marks))
        if dag.status is not DagStatus.REMOVED:
            sought.update(retention.sought_by_clock(dag, definition, self._span))
        self.needed.update(old_runs.runs_sought(tx, sought))
        self._corrections |= retention.corrections(marks)
        for run in marks:
            if run.is_old:
                self.old[run.id] = run.version_id, run.backfill_id
            else:
                self.recent_owners.add((run.version_id, run.backfill_id))
                if run.id in self._corrections:
                    self.needed.add(self._corrections[run.id])
        if any(run.is_old for run in marks):
            shape = Shape(definition)
            self.needed.update(
                retention.counted_from(marks, shape.looks_back),
                retention.averaged_over(definition, marks),
                retention.ahead_of_the_clock(dag, definition, marks),
                old_runs.last_pushers(tx, dag.dag_id, shape.tasks),
            )

    def _sought_by(self, marks: list[RunMark]) -> Iterator[Sought]:
        """A run that is kept may be cleared, and its sensors then look again."""
        links: dict[int, list[SensorLink]] = {}
        for run in marks:
            if not run.is_old:
                if run.version_id not in links:
                    definition = dags.get_definition(self._tx, run.version_id)
                    links[run.version_id] = retention.sensor_links(definition)
                yield from retention.sought_by_run(
                    run.order_date, run.is_unfinished, links[run.version_id], self._span
                )
