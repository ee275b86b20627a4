"""Assets and DAGs, or one DAG's tasks, as a graph; and the parts of it to show."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal

from headwater.model.assets import AllOf, AnyOf, AssetPointer, ByAlias, ByName, Condition
from headwater.model.base import Record
from headwater.model.definitions import DagDefinition, Schedule, SensorLink

NodeKind = Literal["asset", "alias", "dag", "task", "all", "any"]
EdgeKind = Literal["flow", "sensor", "trigger"]
Direction = Literal["up", "down", "both"]


class Node(Record, frozen=True):
    kind: NodeKind
    name: str
    """A URI or an id. Of a gate, its DAG's id and its place in the condition."""

    @property
    def is_gate(self) -> bool:
        return self.kind in ("all", "any")


class Edge(Record, frozen=True):
    source: Node
    target: Node
    kind: EdgeKind = "flow"
    label: str = ""


class Outline(Record, frozen=True):
    """The little of a definition that lists and the graph need."""

    schedule: Schedule
    outlets: tuple[AssetPointer, ...]
    senses: tuple[str, ...]
    triggers: tuple[str, ...]
    tags: tuple[str, ...]
    description: str | None


class Topology:
    def __init__(self, nodes: Iterable[Node], edges: Iterable[Edge]) -> None:
        self.edges = tuple(dict.fromkeys(edges))
        self.before: dict[Node, list[Node]] = defaultdict(list)
        self.after: dict[Node, list[Node]] = defaultdict(list)
        for edge in self.edges:
            self.after[edge.source].append(edge.target)
            self.before[edge.target].append(edge.source)
        self.nodes = dict.fromkeys([*nodes, *self.after, *self.before])
        self.before, self.after = dict(self.before), dict(self.after)

    def neighbours(self, node: Node, direction: Direction) -> list[Node]:
        return [
            *(self.before.get(node, ()) if direction != "down" else ()),
            *(self.after.get(node, ()) if direction != "up" else ()),
        ]

    def reach(self, start: Iterable[Node], direction: Direction) -> list[Node]:
        """`start`, then the rest by distance. `both` may turn round on the way."""
        seen = dict.fromkeys(start)
        queue = deque(seen)
        while queue:
            for other in self.neighbours(queue.popleft(), direction):
                if other not in seen:
                    seen[other] = None
                    queue.append(other)
        return list(seen)

    def lineage(self, node: Node, direction: Direction) -> list[Node]:
        """What leads to the node, what follows from it, or both: nearest first."""
        if direction != "both":
            return self.reach([node], direction)
        sides = [*enumerate(self.reach([node], "up")), *enumerate(self.reach([node], "down"))]
        return list(dict.fromkeys(each for _, each in sorted(sides, key=lambda pair: pair[0])))

    def around(self, nodes: Iterable[Node], direction: Direction = "both") -> list[Node]:
        """Each node with its neighbours, looking through gates."""
        found: dict[Node, None] = {}
        for node in nodes:
            found[node] = None
            for way in ("up", "down") if direction == "both" else (direction,):
                stack = self.neighbours(node, way)
                while stack:
                    found[other := stack.pop()] = None
                    stack += self.neighbours(other, way) if other.is_gate else []
        return list(found)

    def dags_downstream(self, start: Collection[Node]) -> list[str]:
        return [each.name for each in self.reach(start, "down")[len(start) :] if each.kind == "dag"]

    @cached_property
    def in_order(self) -> list[Node]:
        """Connected nodes together, the largest piece first, so that a slice hangs together."""
        seen: set[Node] = set()
        pieces = []
        for node in self.nodes:
            if node not in seen:
                pieces.append(self.reach([node], "both"))
                seen.update(pieces[-1])
        return [node for piece in sorted(pieces, key=len, reverse=True) for node in piece]


def outline_of(definition: DagDefinition) -> Outline:
    linked = [(task.linked_dag_id, task.link) for task in definition.tasks if task.linked_dag_id]
    return Outline(
        definition.schedule,
        tuple(dict.fromkeys(outlet for task in definition.tasks for outlet in task.outlets)),
        tuple(other for other, link in linked if isinstance(link, SensorLink)),
        tuple(other for other, link in linked if not isinstance(link, SensorLink)),
        definition.tags,
        definition.description,
    )


def node_of(pointer: AssetPointer, uris_by_name: Mapping[str, str]) -> Node:
    if isinstance(pointer, ByName):
        return Node("asset", uris_by_name.get(pointer.value, pointer.value))
    return Node("alias" if isinstance(pointer, ByAlias) else "asset", pointer.value)


def project_topology(
    outlines: Mapping[str, Outline],
    names_by_uri: Mapping[str, str],
    aliases: Mapping[str, Collection[str]],
) -> Topology:
    """An alias lies between the DAGs that emit and await it, and leads to its assets."""
    uris = {name: uri for uri, name in names_by_uri.items()}
    edges: list[Edge] = []
    for dag_id, outline in outlines.items():
        node = Node("dag", dag_id)
        if outline.schedule.condition is not None:
            edges += _condition_edges(outline.schedule.condition, node, dag_id, uris)
        edges += [Edge(node, node_of(outlet, uris)) for outlet in outline.outlets]
        edges += [Edge(Node("dag", other), node, "sensor") for other in outline.senses]
        edges += [Edge(node, Node("dag", other), "trigger") for other in outline.triggers]
    for alias, members in aliases.items():
        edges += [Edge(Node("alias", alias), Node("asset", uri)) for uri in sorted(members)]
    nodes = [*(Node("dag", each) for each in outlines), *(Node("asset", u) for u in names_by_uri)]
    return Topology(nodes, edges)


def task_topology(definition: DagDefinition) -> Topology:
    labels = {(each.upstream, each.downstream): each.label for each in definition.edge_labels}
    return Topology(
        [Node("task", task.task_id) for task in definition.tasks],
        [
            Edge(Node("task", up), Node("task", name), label=labels.get((up, name), ""))
            for name, upstream in ((task.task_id, task.upstream) for task in definition.tasks)
            for up in upstream
        ],
    )


def _condition_edges(
    condition: Condition, target: Node, place: str, uris: Mapping[str, str]
) -> Iterator[Edge]:
    if not isinstance(condition, AllOf | AnyOf):
        yield Edge(node_of(condition, uris), target)
        return
    if len(condition.parts) > 1:
        gate = Node("all" if isinstance(condition, AllOf) else "any", place)
        yield Edge(gate, target)
        target = gate
    for index, part in enumerate(condition.parts):
        yield from _condition_edges(part, target, f"{place}/{index}", uris)
