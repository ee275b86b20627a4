"""Which of a task's XComs another task sees, across mapping and loops."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from headwater.model.queries import GetXComs, XCom
from headwater.sdk import channel, serde
from headwater.sdk.resolving import NOTSET

if TYPE_CHECKING:
    from headwater.sdk.expansion import Expansion
    from headwater.sdk.operator import BaseOperator

RETURN_KEY = "return_value"


class ComputedSequence(Sequence[Any]):
    """A read-only list whose items are made as they are asked for."""

    def __init__(self, length: Callable[[], int], item: Callable[[int], Any]) -> None:
        self._length = length
        self._item = item

    def __len__(self) -> int:
        return self._length()

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [*map(self._item, chosen)] if isinstance(chosen, range) else self._item(chosen)

    def __iter__(self) -> Iterator[Any]:
        return map(self._item, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | ComputedSequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class LazyResults(ComputedSequence):
    """What many instances of a task pushed. It is fetched at first use, and decoded by item."""

    def __init__(self, query: GetXComs) -> None:
        super().__init__(lambda: len(self._xcoms), lambda at: serde.loads(self._xcoms[at].value))
        self._query = query

    @cached_property
    def _xcoms(self) -> list[XCom]:
        return channel.ask(self._query)


def expansions_of(task: "BaseOperator") -> list["Expansion"]:
    """All that multiplies a task, outermost first. The innermost varies fastest in a map index."""
    around = [group.expansion for group in task.iter_mapped_task_groups()][::-1]
    return around if task.expansion is None else [*around, task.expansion]


def instances_in(expansions: Sequence["Expansion"], context: Mapping[str, Any]) -> int:
    return math.prod(expansion.length(context) for expansion in expansions)


def read_result(
    producer: "BaseOperator", key: str, context: Mapping[str, Any], iteration: int | None = None
) -> Any:
    """One value, or `NOTSET`, if the running task sees one instance; else a lazy sequence."""
    ti = context["ti"]
    reader = producer.dag.task_dict.get(ti.task_id, producer)
    loop = producer.enclosing_loop
    if iteration is None and loop is not None and loop is reader.enclosing_loop:
        iteration = ti.iteration
    theirs, ours = expansions_of(producer), expansions_of(reader)
    shared = sum(mine is other for mine, other in zip(ours, theirs, strict=False))
    map_indexes = None
    if shared:
        branch = ti.map_index // instances_in(ours[shared:], context)
        count = instances_in(theirs[shared:], context)
        map_indexes = tuple(range(branch * count, (branch + 1) * count))
    query = GetXComs(ti.dag_id, ti.run_id, (producer.task_id,), key, map_indexes, iteration)
    results = LazyResults(query)
    if len(theirs) > shared or (loop is not None and iteration is None):
        return results
    return results[0] if results else NOTSET
