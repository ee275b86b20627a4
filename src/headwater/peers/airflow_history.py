"""Reading an Airflow's runs, queues and pools. Nothing here changes it."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import msgspec

from headwater.model.base import Record
from headwater.model.imports import RunName, Snapshot, TheirDag, TheirEvent, TheirRun, Wanted
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import RunType
from headwater.peers.airflow_rows import (
    AssetRow,
    DagRow,
    EventRow,
    PoolRow,
    QueueRow,
    RunRow,
    TaskRow,
)
from headwater.peers.airflow_session import AirflowSession
from headwater.peers.wire import Wire

_PAGE = 100
_STARTED_BY_EVENTS = (RunType.ASSET_TRIGGERED, RunType.DATASET_TRIGGERED)
_MAX_HOPS = 16
"""How far a data date is followed upstream, as a DAG may trigger itself."""


class _Version(Record, frozen=True):
    version: str


class _Part(Record, frozen=True):
    status: str | None = None


class _Health(Record, frozen=True):
    scheduler: _Part


@functools.cache
def _page_of(key: str, row: Any) -> Any:
    fields: list[Any] = [("rows", list[row]), ("total_entries", int)]
    return msgspec.defstruct("Page", fields, rename={"rows": key})


def _run_path(dag_id: str, run_id: str) -> str:
    return f"/dags/{quote(dag_id, safe='')}/dagRuns/{quote(run_id, safe='')}"


class AirflowHistory:
    """Every method may raise `UnreachableError`."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        response = wire.request("GET", "/api/v2/version")
        self._is_3 = response.is_success
        if not self._is_3:
            response = wire.request("GET", "/api/v1/version")
        self._version: str = wire.read(response, _Version).version
        self._session = AirflowSession(wire, self._is_3)
        self._root = "/api/v2" if self._is_3 else "/api/v1"
        self._noun = "asset" if self._is_3 else "dataset"
        release = tuple(map(int, re.findall(r"\d+", self._version)[:2]))
        self._queues_each_event = self._is_3 and release >= (3, 4)

    def read(self, wanted: Mapping[str, Wanted], recent: int) -> Snapshot:
        # A scheduler that stops or starts half-way has made runs that were not read.
        was_scheduling = self._is_scheduling()
        listed = {row.dag_id: row for row in self._list("/dags", "dags", DagRow, order_by="dag_id")}
        dags = [
            self._dag(listed[dag_id], wanted[dag_id], recent)
            for dag_id in sorted(listed.keys() & wanted.keys())
        ]
        pools = [row.pool() for row in self._list("/pools", "pools", PoolRow, order_by="id")]
        sources = self._sources(dags)
        is_scheduling = was_scheduling or self._is_scheduling()
        return Snapshot(
            self._version, is_scheduling, frozenset(listed), tuple(dags), tuple(pools), sources
        )

    def _is_scheduling(self) -> bool:
        health: _Health = self._get("/monitor/health" if self._is_3 else "/health", _Health)
        return health.scheduler.status == "healthy"

    def _dag(self, row: DagRow, wanted: Wanted, recent: int) -> TheirDag:
        """The queue comes first: an event that is taken meanwhile is then seen twice, not never."""
        queued = tuple(self._queued(row.dag_id))
        found = {run.run_id: run for run in self._runs(row.dag_id, wanted, recent)}
        runs = [
            TheirRun(run, self._instances(run), self._inputs(run))
            for run in sorted(found.values(), key=lambda run: run.order_date)
        ]
        return TheirDag(row.dag_id, bool(row.is_paused), tuple(runs), queued)

    def _runs(self, dag_id: str, wanted: Wanted, recent: int) -> Iterator[Run]:
        path = f"/dags/{quote(dag_id, safe='')}/dagRuns"
        for row in self._list(path, "dag_runs", RunRow, order_by="id", state=["queued", "running"]):
            yield row.run()
        order = "-run_after" if self._is_3 else "-execution_date"
        seeks_clock = wanted.has_clock
        for count, row in enumerate(self._list(path, "dag_runs", RunRow, order_by=order)):
            run = row.run()
            is_early = wanted.since is None or run.run_after < wanted.since
            if count >= recent and is_early and not seeks_clock:
                return
            seeks_clock &= run.run_type is not RunType.SCHEDULED
            yield run

    def _instances(self, run: Run) -> tuple[TaskInstance, ...]:
        path = f"{_run_path(run.dag_id, run.run_id)}/taskInstances"
        order = {"order_by": "id"} if self._is_3 else {}
        rows = self._list(path, "task_instances", TaskRow, **order)
        found = (row.instance() for row in rows)
        return tuple({(i.task_id, i.iteration, i.map_index): i for i in found}.values())

    def _inputs(self, run: Run) -> tuple[TheirEvent, ...]:
        if run.run_type not in _STARTED_BY_EVENTS:
            return ()
        path = f"{_run_path(run.dag_id, run.run_id)}/upstream{self._noun.title()}Events"
        page = self._get(path, _page_of(f"{self._noun}_events", EventRow))
        return tuple(row.event() for row in page.rows)

    @functools.cached_property
    def _assets(self) -> dict[int, str]:
        every = {"only_active": "false"} if self._is_3 else {}
        rows = self._list(f"/{self._noun}s", f"{self._noun}s", AssetRow, order_by="id", **every)
        return {row.id: row.uri for row in rows}

    def _queued(self, dag_id: str) -> Iterator[TheirEvent]:
        tail = "assets/queuedEvents" if self._is_3 else "datasets/queuedEvent"
        page = self._find(
            f"/dags/{quote(dag_id, safe='')}/{tail}", _page_of("queued_events", QueueRow)
        )
        times: dict[int, list[datetime]] = defaultdict(list)
        for row in page.rows if page else ():
            named = (asset_id for asset_id, uri in self._assets.items() if uri == row.uri)
            times[row.asset_id or next(named, 0)].append(row.created_at)
        for asset_id, queued_at in times.items():
            yield from (row.event() for row in self._behind(dag_id, asset_id, sorted(queued_at)))

    def _behind(self, dag_id: str, asset_id: int, queued_at: list[datetime]) -> list[EventRow]:
        """An entry of the queue names no event, but it was made just after one.

        Before 3.4 one entry also stands for every later event of its asset.
        """
        query = {"order_by": "-timestamp", f"{self._noun}_id": asset_id}
        found: dict[int, EventRow] = {}
        for row in self._list(f"/{self._noun}s/events", f"{self._noun}_events", EventRow, **query):
            if row.id in found:
                continue
            if row.timestamp <= queued_at[-1]:
                queued_at.pop()
            elif self._queues_each_event:
                continue
            found[row.id] = row
            if not queued_at:
                break
        if not found:
            # `airflow db clean` removes old events and leaves their place in the queue.
            return [EventRow(id=0, timestamp=queued_at[0], uri=self._assets.get(asset_id))]
        return [r for r in found.values() if all(run.dag_id != dag_id for run in r.created_dagruns)]

    def _sources(self, dags: Sequence[TheirDag]) -> dict[RunName, TheirRun]:
        known = {(d.dag_id, each.run.run_id): each for d in dags for each in d.runs}
        events = [e for d in dags for e in d.queued] + [e for r in known.values() for e in r.events]
        sources: dict[RunName, TheirRun] = {}
        for _ in range(_MAX_HOPS):
            names = {event.source for event in events if event.source} - sources.keys()
            events = []
            for name in sorted(names):
                if (source := known.get(name) or self._source(name)) is not None:
                    sources[name] = source
                    events += source.events
        return sources

    def _source(self, name: RunName) -> TheirRun | None:
        if (row := self._find(_run_path(*name), RunRow)) is None:
            return None
        return TheirRun(run := row.run(), events=self._inputs(run))

    def _list(self, path: str, key: str, row: type, **query: Any) -> Iterator[Any]:
        """A server may give fewer rows than were asked for."""
        offset = 0
        while True:
            page = self._get(path, _page_of(key, row), **query, limit=_PAGE, offset=offset)
            yield from page.rows
            offset += len(page.rows)
            if not page.rows or offset >= page.total_entries:
                return

    def _get(self, path: str, kind: Any, **query: Any) -> Any:
        return self._wire.read(self._session.request("GET", self._root + path, params=query), kind)

    def _find(self, path: str, kind: Any) -> Any:
        response = self._session.request("GET", self._root + path)
        is_absent = response.status_code == HTTPStatus.NOT_FOUND
        return None if is_absent else self._wire.read(response, kind)
