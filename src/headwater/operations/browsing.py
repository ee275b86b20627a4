"""Pages of assets, events, runs and task instances, each with what is shown beside it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from headwater.model.assets import AssetPointer, ByName, ByUri
from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.errors import NotFoundError
from headwater.model.events import Event, StoredAsset
from headwater.model.runs import DagStatus, Run
from headwater.model.searches import Found, Search
from headwater.store import asset_searches, assets, dags, event_searches, run_searches, surveys
from headwater.store.asset_searches import AssetRow
from headwater.store.assets import Link
from headwater.store.database import Transaction
from headwater.store.run_searches import StoredInstance, Version


class Edition(NamedTuple):
    """One version of a DAG."""

    version: Version
    definition: DagDefinition
    tasks: dict[str, TaskDefinition]

    @property
    def display_name(self) -> str:
        return self.definition.display_name or self.definition.dag_id


class AssetEntry(NamedTuple):
    row: AssetRow
    links: list[Link]
    aliases: list[str]
    watchers: list[str]


class EventEntry(NamedTuple):
    event: Event
    runs: Sequence[Run]
    """Those that consumed it."""


class RunEntry(NamedTuple):
    run: Run
    edition: Edition


class InstanceEntry(NamedTuple):
    stored: StoredInstance
    edition: Edition

    @property
    def task(self) -> TaskDefinition:
        task_id = self.stored.instance.task_id
        return self.edition.tasks.get(task_id) or TaskDefinition(task_id)


def editions(tx: Transaction, version_ids: Collection[int]) -> dict[int, Edition]:
    versions = run_searches.describe_versions(tx, list(version_ids))
    return {
        version_id: Edition(versions[version_id], dag, {task.task_id: task for task in dag.tasks})
        for version_id, dag in surveys.definitions_by_version(tx, version_ids)
    }


def asset_with_id(tx: Transaction, asset_id: int) -> StoredAsset:
    if found := asset_searches.get_asset(tx, asset_id):
        return found
    raise NotFoundError(f"No asset has the id {asset_id}.")


def browse_assets(tx: Transaction, search: Search) -> Found[AssetEntry]:
    found = asset_searches.find_asset_rows(tx, search)
    page = [row.asset for row in found.items]
    present = {dag.dag_id: dag for dag in dags.list_dags(tx) if dag.status is not DagStatus.REMOVED}
    links: defaultdict[AssetPointer, list[Link]] = defaultdict(list)
    for link in assets.list_links(tx, [p for each in page for p in _pointers(each)]):
        if link.dag_id in present:
            links[link.pointer].append(link)
    listeners = {link.dag_id for own in links.values() for link in own if link.role == "schedule"}
    watchers = _watchers(tx, {present[dag_id].version_id for dag_id in listeners})
    aliases = asset_searches.aliases_of(tx, [each.id for each in page])

    def entry(row: AssetRow) -> AssetEntry:
        own = [link for pointer in _pointers(row.asset) for link in links[pointer]]
        return AssetEntry(row, own, aliases[row.asset.id], sorted(watchers[row.asset.uri]))

    return found.map(entry)


def _pointers(asset: StoredAsset) -> tuple[AssetPointer, ...]:
    return ByUri(asset.uri), ByName(asset.name)


def _watchers(tx: Transaction, version_ids: Collection[int]) -> defaultdict[str, set[str]]:
    names: defaultdict[str, set[str]] = defaultdict(set)
    for _, definition in surveys.definitions_by_version(tx, version_ids):
        for declared in definition.assets:
            names[declared.uri].update(watcher.name for watcher in declared.watchers)
    return names


def browse_events(tx: Transaction, search: Search) -> Found[EventEntry]:
    found = event_searches.find_events(tx, search)
    return Found(event_entries(tx, found.items), found.total)


def event_entries(tx: Transaction, events: Sequence[Event]) -> list[EventEntry]:
    runs = event_searches.consuming_runs(tx, [event.id for event in events])
    return [EventEntry(event, runs[event.id]) for event in events]


def browse_runs(tx: Transaction, search: Search) -> Found[RunEntry]:
    found = run_searches.find_runs(tx, search)
    known = editions(tx, {run.version_id for run in found.items})
    return found.map(lambda run: RunEntry(run, known[run.version_id]))


def run_entry(tx: Transaction, run: Run) -> RunEntry:
    return RunEntry(run, editions(tx, [run.version_id])[run.version_id])


def browse_instances(tx: Transaction, search: Search) -> Found[InstanceEntry]:
    found = run_searches.find_instance_ids(tx, search)
    return Found(instance_entries(tx, found.items), found.total)


def instance_entries(tx: Transaction, ids: Sequence[int]) -> list[InstanceEntry]:
    stored = run_searches.instances_by_id(tx, ids)
    known = editions(tx, {each.run.version_id for each in stored})
    return [InstanceEntry(each, known[each.run.version_id]) for each in stored]
