"""Which DAGs a silent asset holds up, through any number of DAGs in between."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.definitions import DagDefinition
from headwater.model.events import StoredAsset
from headwater.rules.conditions import evaluate, inputs_of, pointers_to


class Flow:
    """Who makes and who awaits each asset. An alias counts for the assets it has stood for."""

    def __init__(
        self,
        definitions: Iterable[DagDefinition],
        assets: Iterable[StoredAsset],
        aliases: Mapping[str, Iterable[StoredAsset]],
    ) -> None:
        self._uris: dict[AssetPointer, set[str]] = defaultdict(set)
        for asset in assets:
            for pointer in pointers_to(asset.uri, asset.name):
                self._uris[pointer].add(asset.uri)
        for alias, members in aliases.items():
            self._uris[ByAlias(alias)].update(member.uri for member in members)
        self._makers: dict[str, set[str]] = defaultdict(set)
        self._listeners: dict[str, list[DagDefinition]] = defaultdict(list)
        for definition in sorted(definitions, key=lambda each: each.dag_id):
            for key in self._made_by(definition):
                self._makers[key].add(definition.dag_id)
            for pointer in inputs_of(definition.schedule.condition):
                for key in self._keys(pointer):
                    self._listeners[key].append(definition)

    def held_up_by(self, uri: str) -> tuple[str, ...]:
        """Nearest first. A DAG with another way to meet its condition is not held up."""
        silent, queue = {uri}, deque([uri])
        held: dict[str, None] = {}
        while queue:
            for definition in self._listeners[queue.popleft()]:
                if definition.dag_id in held or self._can_run(definition, silent):
                    continue
                held[definition.dag_id] = None
                for key in self._made_by(definition):
                    if key not in silent and self._makers[key] <= held.keys():
                        silent.add(key)
                        queue.append(key)
        return tuple(held)

    def _keys(self, pointer: AssetPointer) -> set[str]:
        """The URIs behind it, or a stand-in for an alias that has stood for nothing yet."""
        return self._uris[pointer] or {repr(pointer)}

    def _made_by(self, definition: DagDefinition) -> list[str]:
        outlets = {outlet for task in definition.tasks for outlet in task.outlets}
        return sorted({key for outlet in outlets for key in self._keys(outlet)})

    def _can_run(self, definition: DagDefinition, silent: set[str]) -> bool:
        condition = definition.schedule.condition
        coming = [pointer for pointer in inputs_of(condition) if self._keys(pointer) - silent]
        return condition is None or evaluate(condition, coming).met
