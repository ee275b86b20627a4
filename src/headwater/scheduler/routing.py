"""Giving a partitioned consumer's deliveries their keys."""

from collections.abc import Sequence

from headwater.model.events import Delivery
from headwater.model.partitions import CustomMapper, Partitioning
from headwater.rules.partitions import mapper_for, route
from headwater.scheduler import questions
from headwater.scheduler.turn import Turn


def route_pending(turn: Turn, partitioning: Partitioning, pending: Sequence[Delivery]) -> bool:
    """Route what built-in mappers can, and ask a runner for the rest. True if any changed."""
    changed = False
    custom: list[Delivery] = []
    for delivery in pending:
        if delivery.route is not None:
            continue
        mapper = mapper_for(partitioning, delivery.event)
        if isinstance(mapper, CustomMapper):
            custom.append(delivery)
        else:
            questions.apply_routing(turn, delivery, route(mapper, delivery.event))
            changed = True
    if custom:
        questions.ask_routes(turn, custom)
    return changed
