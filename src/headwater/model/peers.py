"""Other installations that events cross to and from."""

from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any

from headwater.model.base import Record


class PeerKind(StrEnum):
    HEADWATER = "headwater"
    AIRFLOW_2 = "airflow2"
    AIRFLOW_3 = "airflow3"


class Direction(StrEnum):
    WATCH = "watch"
    FORWARD = "forward"


class Peer(Record, frozen=True):
    """It says where its credentials are, and never holds them."""

    name: str
    kind: PeerKind
    url: str
    watch: tuple[str, ...] = ()
    """Normalised URIs. One that ends in `*` stands for all that begin like it."""
    forward: tuple[str, ...] = ()
    connection: str | None = None
    username: str | None = None
    password_variable: str | None = None
    token_variable: str | None = None
    poll: timedelta = timedelta(seconds=5)
    overlap: timedelta = timedelta(minutes=5)
    """How long after its timestamp an event on Airflow may commit, and still be found."""

    def patterns(self, direction: Direction) -> tuple[str, ...]:
        return self.watch if direction is Direction.WATCH else self.forward


class Crossing(Record, frozen=True):
    """An event on its way between two systems."""

    uri: str
    origin: str
    """Its id and time where it was first recorded. With the URI, its identity everywhere."""
    extra: dict[str, Any] = {}  # noqa: RUF012
    data_date: date | None = None
    version: str | None = None
    partition_key: str | None = None
    via: tuple[str, ...] = ()
    """The addresses of the systems that it has left, first to last."""


class Position(Record, frozen=True):
    """How far a link has come."""

    since: datetime
    """When the link was first configured. Earlier events do not cross."""
    event_id: int | None = None
    """In a Headwater's events: ours for a forwarder, the peer's for a watcher."""
    reached: datetime | None = None
    """The time of the newest event that a watcher has seen."""


class PeerLink(Record, frozen=True):
    """One direction of one peer."""

    peer: Peer
    direction: Direction
    position: Position
    active: bool = True
    """One that left the settings keeps its position, in case it comes back."""
    contact_at: datetime | None = None
    problem: str | None = None
    failing_since: datetime | None = None


class Refusal(Record, frozen=True):
    """An event that its receiver would not take."""

    peer: str
    direction: Direction
    crossing: Crossing
    at: datetime
    reason: str
    retry: bool = False
    """Somebody has asked for it to be offered again."""
