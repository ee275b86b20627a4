"""Asset events, and what becomes of each for each DAG that listens."""

from datetime import date, datetime
from typing import Any

from headwater.model.assets import AssetDefinition, AssetPointer
from headwater.model.base import Record
from headwater.model.partitions import Route
from headwater.model.runs import Run
from headwater.model.states import DeliveryState


class StoredAsset(Record, frozen=True):
    id: int
    uri: str
    name: str
    group: str = "asset"
    extra: dict[str, Any] = {}  # noqa: RUF012


class NewEvent(Record, frozen=True):
    """An event as its sender states it."""

    asset: AssetPointer
    """By URI or by name."""
    definition: AssetDefinition | None = None
    """Given for an asset first named at run time, through an alias, so that it can be created."""
    extra: dict[str, Any] = {}  # noqa: RUF012
    aliases: tuple[str, ...] = ()
    partition_key: str | None = None
    partition_date: datetime | None = None
    data_date: date | None = None
    """By default its run's."""
    version: str | None = None
    warnings: tuple[str, ...] = ()
    """What its asset's non-blocking checks found."""


class Event(Record, frozen=True):
    id: int
    asset: StoredAsset
    timestamp: datetime
    extra: dict[str, Any] = {}  # noqa: RUF012
    aliases: tuple[str, ...] = ()
    partition_key: str | None = None
    partition_date: datetime | None = None
    source_run: Run | None = None
    source_dag_id: str | None = None
    source_run_id: str | None = None
    source_task_id: str | None = None
    source_map_index: int = -1
    data_date: date | None = None
    version: str | None = None
    warnings: tuple[str, ...] = ()


class Delivery(Record, frozen=True):
    id: int
    dag_id: str
    event: Event
    state: DeliveryState = DeliveryState.PENDING
    route: Route | None = None
    run_id: str | None = None
    reason: str | None = None
    """Why it was dropped."""
    created_at: datetime | None = None

    @property
    def arrived(self) -> datetime:
        """Later than its event if it is a replay."""
        return self.created_at or self.event.timestamp


class Lull(Record, frozen=True):
    """An input had nothing new: its task was skipped, or its version was unchanged."""

    uri: str
    name: str
    at: datetime
    key: str | None = None


class PendingInput(Record, frozen=True):
    """A DAG's pending deliveries of one asset that came by the same aliases, counted."""

    uri: str
    name: str
    aliases: tuple[str, ...]
    count: int
    oldest: datetime
    newest: datetime
