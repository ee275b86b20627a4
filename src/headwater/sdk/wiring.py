"""Many edges in one call."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from headwater.sdk.edges import DependencyMixin, EdgeModifier, ends


def chain(*tasks: Any) -> None:
    """Each comes after the one before. Two neighbouring lists are joined item by item."""
    for before, after in pairwise(tasks):
        if isinstance(before, DependencyMixin):
            before.set_downstream(after)
        elif isinstance(after, DependencyMixin):
            after.set_upstream(before)
        else:
            _join_in_pairs(before, after)


def _join_in_pairs(before: object, after: object) -> None:
    if not (isinstance(before, Sequence) and isinstance(after, Sequence)):
        raise TypeError(f"chain() takes tasks and lists of tasks, not {before!r} and {after!r}.")
    if len(before) != len(after):
        raise ValueError(
            f"chain() joins neighbouring lists item by item, but these have {len(before)} and "
            f"{len(after)} items. To join each to all, use chain_linear()."
        )
    for first, second in zip(ends(before), after, strict=True):
        first.set_downstream(second)


def cross_downstream(from_tasks: Sequence[Any], to_tasks: Any) -> None:
    """Every one of `to_tasks` comes after every one of `from_tasks`."""
    for task in from_tasks:
        task.set_downstream(to_tasks)


def chain_linear(*elements: Any) -> None:
    """Everything in each element comes after everything in the one before."""
    layers = [ends(element) for element in elements]
    if any(isinstance(end, EdgeModifier) for layer in layers for end in layer):
        raise ValueError("chain_linear() cannot take a Label. Write that edge with >>.")
    if not any(layers[:-1]):
        raise ValueError("chain_linear() has nothing to join. Spread a list with *.")
    for before, after in pairwise(layers):
        cross_downstream(before, after)
