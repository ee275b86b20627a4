"""Where every DAG and asset stands now, and how they hang together."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

from headwater.model.assets import ByAlias
from headwater.model.base import Record
from headwater.model.freshness import Freshness, FreshnessState
from headwater.model.runs import Dag, DagStatus
from headwater.model.states import RunState
from headwater.rules.topology import Node, Outline, Topology, outline_of, project_topology
from headwater.store import dags, freshness, surveys
from headwater.store.database import Transaction
from headwater.store.surveys import AssetMark, RunMark

DagState = Literal["broken", "running", "failed", "waiting", "paused", "success", "idle"]
AssetState = Literal["late", "failed", "running", "pending", "fresh", "updated", "no_events"]


class DagStanding(Record, frozen=True):
    dag: Dag
    outline: Outline
    state: DagState
    latest: RunMark | None
    waiting_since: datetime | None


class AssetStanding(Record, frozen=True):
    asset: AssetMark
    state: AssetState
    """`fresh` is by its rule; with no rule it is merely `updated`."""
    freshness: Freshness | None


class Atlas:
    """Remembers what is slow to work out and seldom changes. A version never does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outlines: dict[int, Outline] = {}
        self._aliases: dict[str, dict[str, int]] = {}
        self._drawn: tuple[object, Topology] | None = None

    def outlines(self, tx: Transaction, present: Sequence[Dag]) -> dict[str, Outline]:
        with self._lock:
            unread = {dag.version_id for dag in present} - self._outlines.keys()
            for version_id, definition in surveys.definitions_by_version(tx, unread):
                self._outlines[version_id] = outline_of(definition)
            self._outlines = {dag.version_id: self._outlines[dag.version_id] for dag in present}
            return {dag.dag_id: self._outlines[dag.version_id] for dag in present}

    def topology(
        self, tx: Transaction, outlines: Mapping[str, Outline], assets: Iterable[AssetMark]
    ) -> Topology:
        outlets = (outlet for outline in outlines.values() for outlet in outline.outlets)
        named = sorted({outlet.value for outlet in outlets if isinstance(outlet, ByAlias)})
        names = {each.uri: each.name for each in assets}
        with self._lock:
            aliases = {alias: self._members(tx, alias) for alias in named}
            if self._drawn is None or self._drawn[0] != (outlines, names, aliases):
                self._drawn = (outlines, names, aliases), project_topology(outlines, names, aliases)
            return self._drawn[1]

    def _members(self, tx: Transaction, alias: str) -> set[str]:
        known = self._aliases.setdefault(alias, {})
        known.update(surveys.alias_members(tx, alias, max(known.values(), default=0)))
        return set(known)


class Survey:
    """One snapshot. Each part is read only if it is asked for, so keep the transaction open."""

    def __init__(self, tx: Transaction, atlas: Atlas) -> None:
        self.tx, self._atlas = tx, atlas

    @cached_property
    def present(self) -> list[Dag]:
        return [dag for dag in dags.list_dags(self.tx) if dag.status is not DagStatus.REMOVED]

    @cached_property
    def outlines(self) -> dict[str, Outline]:
        return self._atlas.outlines(self.tx, self.present)

    @cached_property
    def marks(self) -> list[AssetMark]:
        return surveys.asset_marks(self.tx)

    @cached_property
    def topology(self) -> Topology:
        return self._atlas.topology(self.tx, self.outlines, self.marks)

    @cached_property
    def dags(self) -> dict[str, DagStanding]:
        """By id, in its order."""
        latest, since = surveys.latest_runs(self.tx), surveys.waiting_since(self.tx)
        working = surveys.dags_at_work(self.tx)
        waiting = surveys.dags_with_unfinished_runs(self.tx) | since.keys()
        found = {}
        for dag in self.present:
            name, last = dag.dag_id, latest.get(dag.dag_id)
            state = _dag_state(dag, last, name in working, name in waiting)
            found[name] = DagStanding(dag, self.outlines[name], state, last, since.get(name))
        return found

    @cached_property
    def assets(self) -> dict[str, AssetStanding]:
        """By URI, in the order of their names."""
        return self._judged(self.marks, freshness.list_freshness(self.tx))

    def asset(self, uri: str) -> AssetStanding:
        marks = [mark for mark in self.marks if mark.uri == uri]
        return self._judged(marks, freshness.list_freshness(self.tx, uri))[uri]

    def _judged(
        self, marks: Iterable[AssetMark], judged: Mapping[str, Freshness]
    ) -> dict[str, AssetStanding]:
        pending = surveys.pending_asset_ids(self.tx)
        made = surveys.made_by_latest_runs(self.tx)
        found = {}
        for mark in marks:
            verdict = judged.get(mark.uri)
            owing = {p.state for p in self.producers(mark.uri) if _owes(p, mark, made)}
            state = _asset_state(mark, verdict, owing, mark.id in pending)
            found[mark.uri] = AssetStanding(mark, state, verdict)
        return found

    def producers(self, uri: str) -> list[DagStanding]:
        """With those that made it through an alias."""
        before = self.topology.before
        return [
            self.dags[maker.name]
            for node in before.get(Node("asset", uri), ())
            for maker in (before.get(node, ()) if node.kind == "alias" else (node,))
        ]

    def consumers(self, uri: str) -> list[DagStanding]:
        node = Node("asset", uri)
        aliases = [each for each in self.topology.neighbours(node, "up") if each.kind == "alias"]
        near = self.topology.around([node, *aliases], "down")
        return [self.dags[each.name] for each in near if each.kind == "dag"]

    def state_of(self, node: Node) -> str | None:
        """None for a gate, an alias, and what is named but not known."""
        if node.kind == "dag" and node.name in self.dags:
            return self.dags[node.name].state
        if node.kind == "asset" and node.name in self.assets:
            return self.assets[node.name].state
        return None

    def find_dags(self, text: str) -> list[DagStanding]:
        """Every word is in the id or a tag."""
        return [d for name, d in self.dags.items() if _has_words(text, name, *d.outline.tags)]

    def find_assets(self, text: str) -> list[AssetStanding]:
        return [
            a for u, a in self.assets.items() if _has_words(text, u, a.asset.name, a.asset.group)
        ]

    def recent_runs(self, dag_id: str, limit: int) -> list[RunMark]:
        return surveys.recent_runs(self.tx, dag_id, limit)


def _has_words(text: str, *names: str) -> bool:
    if not text:
        return True
    whole = " ".join(names).casefold()
    return all(word in whole for word in text.casefold().split())


def _dag_state(dag: Dag, latest: RunMark | None, working: bool, waiting: bool) -> DagState:
    if dag.status is DagStatus.BROKEN or dag.clock_error:
        return "broken"
    if working:
        return "running"
    if latest is not None and latest.state is RunState.FAILED:
        return "failed"
    if waiting:
        return "waiting"
    if dag.paused:
        return "paused"
    return "idle" if latest is None else "success"


def _owes(producer: DagStanding, asset: AssetMark, made: set[tuple[str, int]]) -> bool:
    """Runs overlap in a catch-up, so an event since the latest began may be an older one's."""
    latest, event_at = producer.latest, asset.last_event_at
    if latest is None:
        return False
    if event_at is None or event_at < latest.queued_at:
        return True
    if latest.state is RunState.SUCCESS or (producer.dag.dag_id, asset.id) in made:
        return False
    return latest.end_date is None or event_at < latest.end_date


def _asset_state(
    asset: AssetMark, verdict: Freshness | None, owing: set[DagState], pending: bool
) -> AssetState:
    if verdict is not None and verdict.state is FreshnessState.LATE:
        return "late"
    if "running" in owing:
        return "running"
    if "failed" in owing:
        return "failed"
    if pending:
        return "pending"
    if asset.last_event_at is None:
        return "no_events"
    return "updated" if verdict is None else "fresh"
