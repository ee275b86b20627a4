"""Following events from a position.

Writers take turns, so ids are committed in order: whoever has seen one id has missed no lower one.
"""

from collections.abc import Sequence

from headwater.model.base import Record
from headwater.model.errors import ConflictError
from headwater.model.events import Event
from headwater.store.database import Transaction
from headwater.store.event_searches import events_between, newest_event_id

# It bounds the time of one read when few events fit the prefixes.
_IDS_PER_READ = 100_000


class Stretch(Record, frozen=True):
    events: Sequence[Event]
    cursor: int
    """Where to go on from. It also moves past events that the prefixes left out."""
    newest_id: int

    @property
    def more(self) -> bool:
        return self.cursor < self.newest_id


def read_feed(tx: Transaction, after: int | None, prefixes: Sequence[str], limit: int) -> Stretch:
    """With no position there are no events, only the position of the present."""
    newest = newest_event_id(tx)
    if after is None or after == newest:
        return Stretch((), newest, newest)
    if after > newest:
        raise ConflictError(
            f"The position {after} is past the newest event, {newest}: it comes from another "
            "store, or this one was restored from a backup. Start again from an earlier one."
        )
    until = min(after + _IDS_PER_READ, newest)
    events = events_between(tx, after, until, prefixes, limit)
    return Stretch(events, events[-1].id if len(events) == limit else until, newest)
