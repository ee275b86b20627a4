"""Notes to the scheduler of what someone else changed, committed with the change."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from headwater.model.base import Record
from headwater.store.appending import Appender
from headwater.store.database import Transaction
from headwater.store.prepared import Prepared
from headwater.store.schema import nudge


class Nudge(Record, frozen=True):
    """With nothing set, it says that the pools changed."""

    dag_id: str | None = None
    """The DAG's row changed, or its queued runs or deliveries did."""
    dag_run_id: int | None = None
    """This run or its task instances changed. Give `dag_id` too."""
    event_id: int | None = None
    variable: str | None = None
    connection: str | None = None


_APPENDER = Appender(nudge)
_ALL = Prepared(
    sa.select(*(nudge.c[name] for name in Nudge.__struct_fields__)).order_by(nudge.c.id)
)
_DELETE = Prepared(nudge.delete())


def leave_nudge(tx: Transaction, note: Nudge) -> None:
    _APPENDER.add(tx, [msgspec.structs.asdict(note)])
    tx.nudged = True


def nudge_for_events(tx: Transaction, event_ids: Sequence[int]) -> None:
    _APPENDER.add(tx, [{"event_id": event_id} for event_id in event_ids])
    tx.nudged |= bool(event_ids)


def take_nudges(tx: Transaction) -> list[Nudge]:
    notes = [Nudge(*row) for row in tx.execute(_ALL)]
    if notes:
        tx.execute(_DELETE)
    tx.nudged = False
    return notes
