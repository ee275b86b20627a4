"""A project's definitions, indexed by who makes and who waits for each asset."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from headwater.model.assets import AssetPointer, ByName, ByUri
from headwater.model.definitions import DagDefinition, TriggerLink
from headwater.rules.conditions import inputs_of
from headwater.rules.crossings import is_covered


class Project:
    def __init__(
        self,
        dags: Sequence[DagDefinition],
        sources: Mapping[str, str],
        whole: bool,
        followed: Sequence[str] = (),
    ) -> None:
        self.dags = {dag.dag_id: dag for dag in dags}
        self.sources, self.whole = sources, whole
        declared = [asset for dag in dags for asset in dag.assets]
        self._uris = {asset.name: asset.uri for asset in sorted(declared, key=lambda a: a.named)}
        self.from_outside = {ByUri(a.uri) for a in declared if a.watchers or a.policy.external}
        self.followed = {a.uri for a in declared if is_covered(a.uri, followed)}
        self.followed |= {uri for uri in followed if not uri.endswith("*")}
        self.from_outside |= set(map(ByUri, self.followed))
        self.triggered = {
            task.link.dag_id
            for dag in dags
            for task in dag.tasks
            if isinstance(task.link, TriggerLink)
        }
        self.producers: dict[AssetPointer, dict[str, DagDefinition]] = defaultdict(dict)
        for dag in dags:
            for outlet in (outlet for task in dag.tasks for outlet in task.outlets):
                self.producers[self.resolve(outlet)][dag.dag_id] = dag
        self.producers = dict(self.producers)

    def resolve(self, pointer: AssetPointer) -> AssetPointer:
        """By URI, where a name is known."""
        if isinstance(pointer, ByName) and pointer.value in self._uris:
            return ByUri(self._uris[pointer.value])
        return pointer

    def inputs(self, dag: DagDefinition) -> list[AssetPointer]:
        return list(dict.fromkeys(map(self.resolve, inputs_of(dag.schedule.condition))))

    def makers(self, pointer: AssetPointer) -> list[DagDefinition]:
        return list(self.producers.get(self.resolve(pointer), {}).values())


def line_of(dag: DagDefinition, pointer: AssetPointer) -> int | None:
    lines = (asset.line for asset in dag.assets if asset.uri == pointer.value)
    return next(lines, None) or dag.line
