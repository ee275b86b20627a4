"""Asset conditions: what they name, whether they hold, and what is missing if not."""

from collections.abc import Collection, Iterable

from headwater.model.assets import AllOf, AnyOf, AssetPointer, ByAlias, ByName, ByUri, Condition
from headwater.model.base import Record


class Evaluation(Record, frozen=True):
    """A condition's tree, with the verdict at each node."""

    condition: Condition
    met: bool
    parts: tuple["Evaluation", ...] = ()

    @property
    def missing(self) -> tuple[AssetPointer, ...]:
        """The inputs that have not come, under the branches that are not met."""
        if self.met:
            return ()
        if not isinstance(self.condition, AllOf | AnyOf):
            return (self.condition,)
        return tuple(dict.fromkeys(pointer for part in self.parts for pointer in part.missing))

    @property
    def remainder(self) -> Condition | None:
        """The condition without the branches that are met."""
        if self.met:
            return None
        if not isinstance(self.condition, AllOf | AnyOf):
            return self.condition
        return type(self.condition)(tuple(filter(None, (part.remainder for part in self.parts))))


def evaluate(condition: Condition, come: Collection[AssetPointer]) -> Evaluation:
    if not isinstance(condition, AllOf | AnyOf):
        return Evaluation(condition, condition in come)
    parts = tuple(evaluate(part, come) for part in condition.parts)
    combine = all if isinstance(condition, AllOf) else any
    return Evaluation(condition, bool(parts) and combine(part.met for part in parts), parts)


def inputs_of(condition: Condition | None) -> tuple[AssetPointer, ...]:
    return () if condition is None else evaluate(condition, ()).missing


def pointers_to(uri: str, name: str, aliases: Iterable[str] = ()) -> tuple[AssetPointer, ...]:
    """Every way in which a condition can name an event on this asset."""
    return (ByUri(uri), ByName(name), *map(ByAlias, aliases))


def describe_condition(condition: Condition, both: str = " & ", either: str = " | ") -> str:
    """Such as `orders & (costs | alias exports)`."""
    if isinstance(condition, ByAlias):
        return f"alias {condition.value}"
    if not isinstance(condition, AllOf | AnyOf):
        return condition.value
    texts = [
        f"({describe_condition(part, both, either)})"
        if len(inputs_of(part)) > 1 and len(condition.parts) > 1
        else describe_condition(part, both, either)
        for part in condition.parts
    ]
    return (both if isinstance(condition, AllOf) else either).join(texts)
