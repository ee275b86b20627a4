"""A DAG's waiting groups, kept between looks so that an event does not cost a read of them all.

The store still says which deliveries are pending. A group is judged again if that has changed.
"""

from collections.abc import Sequence
from datetime import datetime

from headwater.model.definitions import Schedule
from headwater.model.events import Delivery
from headwater.rules.gathering import Group, is_expired, is_keyed, key_of
from headwater.scheduler.turn import Turn
from headwater.store import deliveries


def applies(schedule: Schedule) -> bool:
    """A skip changes a group without a delivery."""
    options = schedule.gathering
    return (is_keyed(schedule) or options.debounce is not None) and not options.count_skips


def take_down(turn: Turn, dag_id: str, schedule: Schedule) -> tuple[list[Group], list[Delivery]]:
    """The groups that stand as they were, and all other pending deliveries, oldest first."""
    shelved = turn.board.shelves.pop(dag_id, None)
    if not shelved:
        return [], deliveries.pending_deliveries(turn.tx, dag_id)
    unread = deliveries.pending_ids(turn.tx, dag_id)
    standing: dict[str | None, Group] = {}
    for group in shelved:
        ids = [delivery.id for delivery in group.deliveries]
        if unread.issuperset(ids) and not _has_stale(schedule, group, turn.now):
            standing[group.key] = group
            unread.difference_update(ids)
    if (burst := standing.get(None)) is not None:
        held = _is_held(schedule, burst, len(unread), turn.now)
        return ([burst], []) if held else ([], deliveries.pending_deliveries(turn.tx, dag_id))
    others = deliveries.get_pending(turn.tx, dag_id, sorted(unread))
    for key in {key_of(schedule, delivery) for delivery in others} & standing.keys():
        others += standing.pop(key).deliveries
    return list(standing.values()), sorted(others, key=lambda delivery: delivery.id)


def _has_stale(schedule: Schedule, group: Group, now: datetime) -> bool:
    """The first need not be the oldest: a fan-out makes new deliveries of an earlier arrival."""
    options = schedule.gathering
    if options.expire_after is None:
        return False
    return is_expired(options, min(delivery.arrived for delivery in group.deliveries), now)


def _is_held(schedule: Schedule, burst: Group, newcomers: int, now: datetime) -> bool:
    """More events can only make a burst end later, unless they fill it."""
    most = schedule.gathering.max_events
    has_room = most is None or len(burst.deliveries) + newcomers < most
    return burst.evaluation.met and has_room and burst.goes_at is not None and burst.goes_at > now


def put_back(turn: Turn, dag_id: str, groups: Sequence[Group]) -> list[Group]:
    """Gives them oldest first. A correction rests on earlier runs too, so it is not kept."""
    turn.board.shelves[dag_id] = [
        group for group in groups if group.deliveries and not (group.carried or group.behind)
    ]
    return sorted(groups, key=lambda group: group.deliveries[0].id if group.deliveries else 0)
