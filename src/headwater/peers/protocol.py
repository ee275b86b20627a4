"""What a watcher and a forwarder need of the other side."""

from typing import NamedTuple, Protocol

from headwater.model.peers import Crossing, Position
from headwater.rules.crossings import Sighting, crossing_of
from headwater.rules.uris import normalise_uri


class Haul(NamedTuple):
    crossings: list[Crossing]
    """Oldest first. Some may have been fetched before."""
    position: Position
    more: bool = False


class Remote(Protocol):
    """Every method may raise `UnreachableError`."""

    knows_origins: bool
    """It takes an event only once, however often it is sent."""

    def fetch(self, position: Position) -> Haul: ...

    def greet(self) -> None:
        """Make sure that events could be sent."""

    def send(self, crossing: Crossing, may_be_there: bool) -> None:
        """Raises `RefusedError` if sending it again would do no good."""


def our_spelling(uri: str) -> str:
    try:
        return normalise_uri(uri)
    except ValueError:
        return uri


def sighted(seen: Sighting) -> Crossing:
    return crossing_of(seen, our_spelling(seen.uri or ""))
