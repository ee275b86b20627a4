"""Each task's priority, from its weight and its weight rule."""

import pkgutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headwater.sdk.operator import BaseOperator

BUILT_IN_RULES = ("downstream", "upstream", "absolute")

_LARGEST = 2**31 - 1


class PriorityWeightStrategy:
    """A weight rule of one's own. It is asked once, when the DAG is loaded, about a first try."""

    def get_weight(self, ti: Any) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define get_weight(self, ti).")


def rule_of(task: "BaseOperator") -> Any:
    return getattr(task.weight_rule, "value", task.weight_rule)


def priorities(ordered: Sequence["BaseOperator"]) -> dict[str, int]:
    """`ordered` has every task after those upstream of it."""
    rules = [rule_of(task) for task in ordered]
    totals = {"absolute": {task.task_id: task.priority_weight for task in ordered}}
    if "upstream" in rules:
        totals["upstream"] = _totals(ordered, upstream=True)
    if "downstream" in rules:
        totals["downstream"] = _totals(ordered[::-1], upstream=False)
    found = {}
    for task, rule in zip(ordered, rules, strict=True):
        weight = totals[rule][task.task_id] if rule in BUILT_IN_RULES else _ask(task, rule)
        found[task.task_id] = max(-_LARGEST, min(_LARGEST, weight))
    return found


def urgencies(ordered: Sequence["BaseOperator"], priority: Mapping[str, int]) -> dict[str, int]:
    """For each task, the largest of the weights that its priority adds up."""
    largest = {"upstream": _largest(ordered, True), "downstream": _largest(ordered[::-1], False)}
    found = {}
    for task in ordered:
        rule = rule_of(task)
        weights = largest[rule] if rule in ("upstream", "downstream") else priority
        found[task.task_id] = max(-_LARGEST, min(_LARGEST, weights[task.task_id]))
    return found


def _largest(ordered: Sequence["BaseOperator"], upstream: bool) -> dict[str, int]:
    found: dict[str, int] = {}
    for task in ordered:
        theirs = (found[relative] for relative in task.get_direct_relative_ids(upstream))
        found[task.task_id] = max((task.priority_weight, *theirs))
    return found


def _totals(ordered: Sequence["BaseOperator"], upstream: bool) -> dict[str, int]:
    """The weight of each task and all that it reaches. Sets of tasks are the bits of an int."""
    with_weight: dict[int, int] = defaultdict(int)
    reached: dict[str, int] = {}
    totals: dict[str, int] = {}
    for position, task in enumerate(ordered):
        relatives = task.get_direct_relative_ids(upstream)
        bits = 1 << position
        with_weight[task.priority_weight] |= bits
        for relative in relatives:
            bits |= reached[relative]
        reached[task.task_id] = bits
        if len(relatives) <= 1:
            total = task.priority_weight + sum(totals[relative] for relative in relatives)
        else:
            total = sum(weight * (bits & of).bit_count() for weight, of in with_weight.items())
        totals[task.task_id] = total
    return totals


def _ask(task: "BaseOperator", rule: Any) -> int:
    if isinstance(rule, str) and "." in rule:
        rule = pkgutil.resolve_name(rule)
    strategy = rule() if isinstance(rule, type) else rule
    if not hasattr(strategy, "get_weight"):
        raise ValueError(
            f"Task {task.task_id!r} cannot have weight_rule={rule!r}: "
            f"use {', '.join(BUILT_IN_RULES)} or a PriorityWeightStrategy."
        )
    first_try = SimpleNamespace(
        task=task, task_id=task.task_id, dag_id=task.dag_id, try_number=1, map_index=-1
    )
    return int(strategy.get_weight(first_try))
