"""Which of a task's XComs another task sees, across mapping and loops."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from headwater.model.queries import CountXComs, GetNthXCom, GetXComs, XCom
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
    """What many instances of a task pushed. One item is fetched alone; a second fetches all."""

    def __init__(self, query: GetXComs) -> None:
        super().__init__(self._count, self._decoded)
        self._query = query
        self._size: int | None = None
        self._xcoms: dict[int, XCom] = {}

    def __iter__(self) -> Iterator[Any]:
        self._fetch_all()
        return super().__iter__()

    def _count(self) -> int:
        if self._size is None:
            self._size = channel.ask(CountXComs(self._query))
        return self._size

    def _fetch_all(self) -> None:
        if len(self._xcoms) != self._size:
            self._xcoms = dict(enumerate(channel.ask(self._query)))
            self._size = len(self._xcoms)

    def _decoded(self, position: int) -> Any:
        if not self._xcoms and (found := channel.ask(GetNthXCom(self._query, position))):
            self._xcoms[position] = found
        if position not in self._xcoms:
            self._fetch_all()
        return serde.loads(self._xcoms[position].value)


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
    return next(iter(results), NOTSET)
