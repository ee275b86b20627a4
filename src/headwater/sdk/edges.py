"""What `>>` and `<<` work on, and labels for the edges that they make."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from headwater.sdk.groups import TaskGroup
    from headwater.sdk.operator import BaseOperator

T = TypeVar("T")


class DependencyMixin:
    """A task, a group, a task's output or a label."""

    @property
    def roots(self) -> Sequence["BaseOperator"]:
        """The tasks at which an edge into this ends."""
        raise NotImplementedError

    @property
    def leaves(self) -> Sequence["BaseOperator"]:
        """The tasks at which an edge out of this starts."""
        raise NotImplementedError

    def set_upstream(self, other: Any, edge_modifier: "EdgeModifier | None" = None) -> None:
        raise NotImplementedError

    def set_downstream(self, other: Any, edge_modifier: "EdgeModifier | None" = None) -> None:
        raise NotImplementedError

    def update_relative(
        self,
        other: "DependencyMixin",
        upstream: bool = True,
        edge_modifier: "EdgeModifier | None" = None,
    ) -> None:
        """Told that `other` is being wired to this, for those that keep track."""

    def __rshift__(self, other: T) -> T:
        self.set_downstream(other)
        return other

    def __lshift__(self, other: T) -> T:
        self.set_upstream(other)
        return other

    def __rrshift__(self, other: Any) -> Self:
        self.set_upstream(other)
        return self

    def __rlshift__(self, other: Any) -> Self:
        self.set_downstream(other)
        return self


def ends(one_or_many: object) -> list[DependencyMixin]:
    """One side of an edge as a list."""
    many: Sequence[Any] = one_or_many if isinstance(one_or_many, Sequence) else [one_or_many]
    for end in many:
        if not isinstance(end, DependencyMixin):
            hint = "Call it first. " if callable(end) else ""
            raise TypeError(
                f"{end!r} cannot be one end of a dependency. {hint}"
                "Use a task, a task group, a task's output, or a flat list of those."
            )
    return list(many)


def _group_of(end: DependencyMixin) -> "TaskGroup | None":
    """The named group around a task or a group."""
    group: TaskGroup | None = getattr(end, "task_group", None)
    return None if group is None or group.is_root else group


class EdgeModifier(DependencyMixin):
    """Sits in the middle of an edge, and joins its two sides once it has seen both."""

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self._before: list[DependencyMixin] = []
        self._after: list[DependencyMixin] = []

    @property
    def roots(self) -> Sequence["BaseOperator"]:
        return [task for end in self._after for task in end.roots]

    @property
    def leaves(self) -> Sequence["BaseOperator"]:
        return [task for end in self._before for task in end.leaves]

    def set_upstream(self, other: Any, edge_modifier: "EdgeModifier | None" = None) -> None:
        self._before += ends(other)
        self._widen_to_groups()
        for end in self._after:
            end.set_upstream(other, self)

    def set_downstream(self, other: Any, edge_modifier: "EdgeModifier | None" = None) -> None:
        self._after += ends(other)
        self._widen_to_groups()
        for end in self._before:
            end.set_downstream(other, self)

    def update_relative(
        self,
        other: DependencyMixin,
        upstream: bool = True,
        edge_modifier: "EdgeModifier | None" = None,
    ) -> None:
        if upstream:
            self.set_upstream(other)
        else:
            self.set_downstream(other)

    def _widen_to_groups(self) -> None:
        """As in Airflow, a labelled edge that crosses a group's border is the group's edge."""
        if not (self._before and self._after):
            return
        homes = {_group_of(getattr(end, "operator", end)) for end in self._before + self._after}
        if len(homes) > 1:
            self._before = [_group_of(end) or end for end in self._before]
            self._after = [_group_of(end) or end for end in self._after]


def Label(label: str) -> EdgeModifier:
    """Names an edge: `check >> Label("no errors") >> save`."""
    return EdgeModifier(label)
