"""What becomes of each table's rows as they age. A test holds that every table is here."""

from enum import Enum, auto

import sqlalchemy as sa

from headwater.store.schema import metadata


class Retention(Enum):
    CURRENT = auto()
    """Present state, which its owner replaces or deletes. `db clean` leaves it alone."""
    LIVING = auto()
    """Likewise, and about processes, so a backup leaves it out."""
    WITH_RUN = auto()
    WITH_INSTANCE = auto()
    WITH_EVENT = auto()
    WITH_LOG = auto()
    BY_AGE = auto()
    """`db clean` has a rule for it."""


_TABLES = {
    Retention.CURRENT: (
        "dag_file dag asset asset_spelling asset_link asset_policy asset_freshness variable "
        "connection slot_pool account access_token peer_link peer_refusal installation "
        # While one of these names a run or an event, that is kept.
        "run_gate callback nudge assignment assignment_news"
    ),
    Retention.LIVING: "lease scheduler process worker broker server_pulse",
    Retention.WITH_RUN: "task_instance run_parent log lull",
    Retention.WITH_INSTANCE: "xcom rendered_fields deferral",
    Retention.WITH_EVENT: "delivery alias_event event_origin idempotency_key",
    Retention.WITH_LOG: "log_piece",
    Retention.BY_AGE: (
        "dag_run asset_event backfill dag_version dag_source alert freshness_change audit_entry "
        "login stored_state"
    ),
}


def tables_with(retention: Retention) -> list[sa.Table]:
    """Each before those that it refers to."""
    names = _TABLES[retention].split()
    return sorted(map(metadata.tables.__getitem__, names), key=metadata.sorted_tables[::-1].index)
