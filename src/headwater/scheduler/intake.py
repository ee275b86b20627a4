"""Sorting a DAG's pending deliveries: out go the stale and the stray, the rest into groups."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from headwater.model.definitions import Schedule
from headwater.model.events import Delivery
from headwater.model.options import Gathering
from headwater.rules import gathering, run_creation
from headwater.rules.conditions import pointers_to
from headwater.rules.gathering import Group
from headwater.scheduler import routing, shelf
from headwater.scheduler.stock import take_stock
from headwater.scheduler.turn import Turn
from headwater.store import deliveries, lulls

_PLAIN = Gathering()


def sort_deliveries(turn: Turn, dag_id: str, room: int, hurry: bool = False) -> list[Group]:
    """With no room for a run, they are read only if they can go stale meanwhile.

    With `hurry`, no burst is waited out.
    """
    schedule = turn.board.shapes[dag_id].definition.schedule
    turn.board.sated.pop(dag_id, None)
    if room <= 0 and schedule.gathering.expire_after is None:
        return []
    if not shelf.applies(schedule) or hurry:
        read = _worth_judging(turn, dag_id, schedule, room)
        pending = _drop_unusable(turn, schedule, read)
        if len(pending) < len(read) == schedule.gathering.max_events:
            # Only one run's worth was read, and later ones take the places of those dropped.
            pending = _drop_unusable(turn, schedule, deliveries.pending_deliveries(turn.tx, dag_id))
        if _route(turn, schedule, pending):
            pending = deliveries.pending_deliveries(turn.tx, dag_id)
        groups = _judge(turn, dag_id, pending, hurry)
    else:
        standing, others = _take_down(turn, dag_id, schedule)
        judged = _judge(turn, dag_id, others, hurry) if others or not standing else []
        groups = shelf.put_back(turn, dag_id, [*standing, *judged])
    _note_sated(turn, dag_id, schedule, groups)
    return groups


def _take_down(turn: Turn, dag_id: str, schedule: Schedule) -> tuple[list[Group], list[Delivery]]:
    """Which groups a partitioned DAG's newcomers join is known only once they have their keys."""
    standing, others = shelf.take_down(turn, dag_id, schedule)
    others = _drop_unusable(turn, schedule, others)
    if not _route(turn, schedule, others):
        return standing, others
    shelf.put_back(turn, dag_id, standing)
    return shelf.take_down(turn, dag_id, schedule)


def _route(turn: Turn, schedule: Schedule, pending: Sequence[Delivery]) -> bool:
    partitioning = schedule.partitioning
    return partitioning is not None and routing.route_pending(turn, partitioning, pending)


def _note_sated(turn: Turn, dag_id: str, schedule: Schedule, groups: Sequence[Group]) -> None:
    """Or a stream on one input would have the whole queue read again for each of its events."""
    if len(groups) != 1 or not groups[0].deliveries or gathering.is_keyed(schedule):
        return
    [group], options = groups, schedule.gathering
    if group.evaluation.met:
        may_hasten = options.max_events is not None or options.wait_until is not None
    else:
        # The second event of an input that came late opens a round.
        may_hasten = options.wait_until is not None and group.goes_at is None
    if not may_hasten and (group.goes_at is None or group.goes_at > turn.now):
        turn.board.sated[dag_id] = {gathering.pointers_of(each.event) for each in group.deliveries}


def _judge(turn: Turn, dag_id: str, pending: Sequence[Delivery], hurry: bool) -> list[Group]:
    schedule = turn.board.shapes[dag_id].definition.schedule
    stock = take_stock(turn.tx, turn.board.dags[dag_id], schedule, pending)
    if hurry:
        schedule = replace(schedule, gathering=replace(schedule.gathering, debounce=None))
    groups = gathering.groups_of(schedule, stock, turn.now)
    if stock.lulls and any(map(gathering.is_spent, groups)) and not gathering.has_rounds(schedule):
        lulls.forget_lulls(turn.tx, dag_id, None)
    return groups


def _worth_judging(turn: Turn, dag_id: str, schedule: Schedule, room: int) -> list[Delivery]:
    """A long queue is read only as far as it can be used."""
    tx, condition = turn.tx, schedule.condition
    most = schedule.gathering.max_events
    others = replace(schedule.gathering, keep_on_pause=False, max_events=None)
    if schedule.partitioning or others != _PLAIN:
        return deliveries.pending_deliveries(tx, dag_id)
    if run_creation.takes_one_each(schedule):
        return deliveries.pending_deliveries(tx, dag_id, room)
    if run_creation.is_met_by_any(condition):
        return deliveries.pending_deliveries(tx, dag_id, most)
    inputs = deliveries.pending_inputs(tx, dag_id)
    met = condition is not None and run_creation.evaluate_inputs(condition, inputs).met
    if met or run_creation.has_strays(schedule, inputs):
        return deliveries.pending_deliveries(tx, dag_id)
    if inputs:
        turn.board.sated[dag_id] = {pointers_to(i.uri, i.name, i.aliases) for i in inputs}
    return []


def _drop_unusable(turn: Turn, schedule: Schedule, pending: Sequence[Delivery]) -> list[Delivery]:
    kept: list[Delivery] = []
    by_reason: dict[str, list[int]] = defaultdict(list)
    for delivery, reason in run_creation.screen(schedule, pending, turn.now):
        if reason is None:
            kept.append(delivery)
        else:
            by_reason[reason].append(delivery.id)
            turn.board.dirty_dags[delivery.dag_id] = None
    for reason, ids in by_reason.items():
        deliveries.drop_deliveries(turn.tx, ids, reason, turn.now)
    return kept
