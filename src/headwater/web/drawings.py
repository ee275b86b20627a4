"""A part of a graph, with its boxes and lines placed for the template."""

from collections.abc import Callable, Sequence

from headwater.model.base import Record
from headwater.rules.topology import Edge, Node, Topology
from headwater.web.formats import shortened
from headwater.web.layout import Box, lay_out
from headwater.web.links import node_key

NODES_PER_PAGE = 250

_TITLE_CHARS = 30
_LABEL_CHARS = 24
_GATE_SIZE = (42, 24)
_MAX_EDGES = 1500


class Face(Record, frozen=True):
    title: str
    note: str
    state: str | None = None
    url: str | None = None


class DrawnNode(Record, frozen=True):
    node: Node
    key: str
    face: Face
    title: str
    box: Box
    hidden: int
    """Its neighbours that are not drawn."""


class DrawnEdge(Record, frozen=True):
    edge: Edge
    source_key: str
    target_key: str
    path: str
    middle: tuple[int, int]


class Drawing(Record, frozen=True):
    nodes: list[DrawnNode]
    """From left to right, which is the order of the Tab key."""
    edges: list[DrawnEdge]
    width: int
    height: int
    edges_left_out: int


def draw(topology: Topology, shown: Sequence[Node], face_of: Callable[[Node], Face]) -> Drawing:
    index = {node: number for number, node in enumerate(shown)}
    among = [e for e in topology.edges if e.source in index and e.target in index]
    edges = _thinned(among)
    faces = [face_of(node) for node in shown]
    titles = [shortened(face.title, _TITLE_CHARS) for face in faces]
    sizes = tuple(_size(node, title) for node, title in zip(shown, titles, strict=True))
    pairs = tuple((index[edge.source], index[edge.target]) for edge in edges)
    longest_label = min(max((len(edge.label) for edge in edges), default=0), _LABEL_CHARS)
    layout = lay_out(sizes, pairs, max(44, 6 * longest_label + 24))
    nodes = [
        DrawnNode(node, node_key(node), faces[n], titles[n], layout.boxes[n], hidden)
        for node, n in index.items()
        for hidden in [sum(other not in index for other in topology.neighbours(node, "both"))]
    ]
    lines = [
        DrawnEdge(
            edge, nodes[a].key, nodes[b].key, layout.paths[a, b], _between(nodes[a], nodes[b])
        )
        for edge, (a, b) in zip(edges, pairs, strict=True)
    ]
    nodes.sort(key=lambda each: (each.box.x, each.box.y))
    return Drawing(nodes, lines, layout.width, layout.height, len(among) - len(edges))


def _thinned(edges: list[Edge]) -> list[Edge]:
    """Of more than anyone could follow, first one into and one out of each node."""
    if len(edges) <= _MAX_EDGES:
        return edges
    into, out_of = {e.target: e for e in edges}, {e.source: e for e in edges}
    return list(dict.fromkeys([*into.values(), *out_of.values(), *edges]))[:_MAX_EDGES]


def _size(node: Node, title: str) -> tuple[int, int]:
    """It does not depend on the state, so that a change of state moves nothing."""
    return _GATE_SIZE if node.is_gate else (max(156, round(7.1 * len(title)) + 54), 46)


def _between(source: DrawnNode, target: DrawnNode) -> tuple[int, int]:
    a, b = source.box, target.box
    return (a.x + a.width + b.x) // 2, (a.y + b.y + a.height) // 2 - 5
