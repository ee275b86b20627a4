"""Copying Airflow's events, each for the one DAG that took it or has it queued there."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from headwater.model.assets import AssetDefinition, ByAlias, ByUri
from headwater.model.events import Event
from headwater.model.imports import TheirEvent
from headwater.model.peers import Direction
from headwater.model.runs import Run
from headwater.model.states import DeliveryState
from headwater.operations.events import known_by_origin
from headwater.operations.peers import links_for
from headwater.rules import listening
from headwater.rules.conditions import inputs_of, pointers_to
from headwater.rules.imports import DataDates
from headwater.store import assets, deliveries, imports, listeners, peers, runs
from headwater.store.database import Transaction
from headwater.store.events import get_recorded
from headwater.store.listeners import Listener
from headwater.store.nudges import Nudge, leave_nudge


class EventCopier:
    """An event is known by its origin, so one that came through a peer is not made again."""

    def __init__(
        self, tx: Transaction, dates: DataDates, their_dag_ids: frozenset[str], now: datetime
    ) -> None:
        self._tx, self._dates, self._their_dag_ids, self._now = tx, dates, their_dag_ids, now
        self._events: dict[tuple[str, str], Event] = {}

    def record(self, theirs: Iterable[TheirEvent]) -> None:
        """All that `give` and `queue` will name, so that their ids are in the order of time."""
        for each in sorted(theirs, key=lambda each: each.timestamp):
            if (key := (each.crossing.uri, each.crossing.origin)) not in self._events:
                self._events[key] = self._stored(each)

    def give(self, theirs: TheirEvent, run: Run) -> None:
        """The run took it there, so it must start no other here."""
        event = self._events[theirs.crossing.uri, theirs.crossing.origin]
        fates = imports.fates_of(self._tx, event.id, run.dag_id)
        if any(fate.dag_run_id == run.id for fate in fates):
            return
        if pending := [f.delivery_id for f in fates if f.state is DeliveryState.PENDING]:
            deliveries.consume_deliveries(self._tx, pending, run.id, self._now)
        else:
            deliveries.carry_events(self._tx, [event], run, self._now)

    def queue(self, theirs: TheirEvent, consumer: Listener) -> bool | str:
        """Whether a pending delivery was made, or else why none can be."""
        event = self._events[theirs.crossing.uri, theirs.crossing.origin]
        fates = imports.fates_of(self._tx, event.id, consumer.dag_id)
        if any(fate.reason != listening.PAUSED for fate in fates):
            return False
        inputs = set(inputs_of(consumer.schedule.condition))
        aliases = [each.value for each in inputs if isinstance(each, ByAlias)]
        if inputs.isdisjoint(pointers_to(event.asset.uri, event.asset.name, event.aliases)):
            # Airflow does not say which alias an event came by.
            if len(aliases) != 1:
                return "its schedule here does not name that asset"
            imports.add_alias(self._tx, event.id, aliases[0])
        if reason := listening.unfit(consumer.schedule, event):
            return reason
        listeners.redeliver(self._tx, event, consumer, event.timestamp)
        return True

    def _stored(self, theirs: TheirEvent) -> Event:
        tx, uri, origin = self._tx, theirs.crossing.uri, theirs.crossing.origin
        found = assets.find_assets(tx, ByUri(uri))
        asset = (
            found[0] if found else assets.declare_asset(tx, AssetDefinition(uri, uri), self._now)
        )
        if (event_id := known_by_origin(tx, asset, origin)) is not None:
            return get_recorded(tx, event_id).event
        source = runs.find_run(tx, *theirs.source) if theirs.source else None
        day = self._dates.of_event(theirs)
        theirs = replace(theirs, crossing=self._dates.stated(theirs.crossing))
        event_id = imports.keep_past_event(tx, theirs, asset.id, source.id if source else None, day)
        peers.keep_origin(tx, asset.id, origin, event_id, peers.IMPORTED)
        event = get_recorded(tx, event_id).event
        self._stand_in_for_watcher(event)
        return event

    def _stand_in_for_watcher(self, event: Event) -> None:
        """A watcher that has yet to fetch it will pass it over, and our own DAGs are owed it."""
        tx, asset = self._tx, event.asset
        watchers = links_for(tx, asset.uri, Direction.WATCH)
        if any(link.position.since <= event.timestamp for link in watchers):
            heard = listeners.listeners_of(tx, pointers_to(asset.uri, asset.name))
            ours = [each for each in heard if each.dag_id not in self._their_dag_ids]
            listeners.deliver_to(tx, event, ours, self._now)
            leave_nudge(tx, Nudge(event_id=event.id))
