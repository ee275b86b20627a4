"""Reading what `rules.gathering` needs to know of a DAG's inputs."""

from collections.abc import Sequence
from datetime import timedelta

from headwater.model.definitions import Schedule
from headwater.model.events import Delivery
from headwater.model.runs import Dag
from headwater.rules.gathering import Stock, is_keyed, key_of
from headwater.store import deliveries, lulls, runs
from headwater.store.database import Transaction


def take_stock(tx: Transaction, dag: Dag, schedule: Schedule, pending: Sequence[Delivery]) -> Stock:
    """Only what an option asks for is read."""
    options = schedule.gathering
    keys = (
        {key_of(schedule, each) for each in pending}
        if options.match or options.count_skips
        else set()
    )
    values = [key for key in keys if key is not None] if options.match else []
    timed = not is_keyed(schedule) and isinstance(options.wait_until, timedelta)
    taken = deliveries.newest_taken(tx, dag.dag_id, values)
    return Stock(
        pending,
        taken,
        lulls.list_lulls(tx, dag.dag_id, {None, *keys}) if options.count_skips else (),
        runs.last_missing_assets(tx, dag.dag_id) if timed and pending else (),
        dag.round_ends,
        runs.running_values(tx, dag.dag_id) if taken else {},
    )
