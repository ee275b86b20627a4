"""How many rows the store holds."""

import sqlalchemy as sa

from headwater.model.states import DeliveryState
from headwater.store.database import Transaction
from headwater.store.schema import asset_event, dag_run, delivery, task_instance


def count_rows(tx: Transaction, table: sa.Table) -> int:
    return int(tx.execute(sa.select(sa.func.count()).select_from(table)).scalar_one())


def count_history(tx: Transaction) -> dict[str, int]:
    """Runs, task instances, events, and the deliveries in each state."""
    tables = {"runs": dag_run, "task_instances": task_instance, "events": asset_event}
    query = sa.select(delivery.c.state, sa.func.count()).group_by(delivery.c.state)
    by_state = dict(tx.execute(query).all())
    counts = {name: count_rows(tx, table) for name, table in tables.items()}
    return counts | {state.value: by_state.get(state.value, 0) for state in DeliveryState}
