"""Placing boxes in layers from left to right, and routing the lines between them.

fast-sugiyama orders each connected piece. It aborts the whole process on an edge from a node to
itself, so it is only ever given edges that form no cycle.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from headwater.model.base import Record

ROW = 68
_PIECE_GAP = 44
_MAX_BENDS = 900
_MAX_EDGES_PER_NODE = 3

Pair = tuple[int, int]
Size = tuple[int, int]


class Box(Record, frozen=True):
    x: int
    y: int
    width: int
    height: int


class Layout(Record, frozen=True):
    boxes: dict[int, Box]
    paths: dict[Pair, str]
    width: int
    height: int


class _Piece(Record, frozen=True):
    """Its places are relative to its own corner."""

    boxes: dict[int, Box]
    bends: dict[Pair, list[Box]]
    width: int
    height: int


@functools.lru_cache(maxsize=32)
def lay_out(sizes: tuple[Size, ...], edges: tuple[Pair, ...], gap: int) -> Layout:
    """Nodes are indexes into `sizes`. Edges may repeat or form cycles. `gap` parts columns."""
    order = _forward_order(len(sizes), edges)
    forward = sorted({(a, b) for a, b in edges if order[a] < order[b]}, key=lambda e: order[e[0]])
    pieces = [_place(nodes, own, sizes, gap) for nodes, own in _pieces(len(sizes), forward)]
    boxes: dict[int, Box] = {}
    bends: dict[Pair, list[Box]] = {}
    for piece, x, y in _shelved(pieces):
        boxes |= {node: _moved(box, x, y) for node, box in piece.boxes.items()}
        bends |= {edge: [_moved(b, x, y) for b in some] for edge, some in piece.bends.items()}
    paths = {(a, b): _path(boxes[a], bends.get((a, b), []), boxes[b]) for a, b in edges}
    width = max((box.x + box.width for box in boxes.values()), default=1)
    height = max((box.y + box.height for box in boxes.values()), default=1)
    return Layout(boxes, paths, width, height + (ROW // 2 if len(forward) < len(paths) else 0))


def _forward_order(count: int, edges: Sequence[Pair]) -> dict[int, int]:
    """A rank for each node, such that only the edges that close a cycle lead to a lower one."""
    after: dict[int, list[int]] = defaultdict(list)
    for source, target in edges:
        after[source].append(target)
    targets = {target for _, target in edges}
    seen: set[int] = set()
    order: dict[int, int] = {}
    for start in sorted(range(count), key=targets.__contains__):
        stack = [] if start in seen else [start]
        while stack:
            seen.add(node := stack[-1])
            if not after[node]:
                order[stack.pop()] = count - len(order)
            elif (target := after[node].pop()) not in seen:
                stack.append(target)
    return order


def _pieces(count: int, edges: Sequence[Pair]) -> list[tuple[list[int], list[Pair]]]:
    members = {node: [node] for node in range(count)}
    for source, target in edges:
        small, large = sorted((members[source], members[target]), key=len)
        if small is not large:
            large += small
            members |= dict.fromkeys(small, large)
    own: dict[int, list[Pair]] = {nodes[0]: [] for nodes in members.values()}
    for edge in edges:
        own[members[edge[0]][0]].append(edge)
    return [(members[first], some) for first, some in own.items()]


def _place(nodes: list[int], edges: list[Pair], sizes: Sequence[Size], gap: int) -> _Piece:
    if not edges:
        return _Piece({nodes[0]: Box(0, 0, *sizes[nodes[0]])}, {}, *sizes[nodes[0]])
    places, chains = _layered(nodes, edges)
    widths: dict[int, int] = defaultdict(int)
    for node in nodes:
        widths[places[node][0]] = max(widths[places[node][0]], sizes[node][0])
    lefts, right = {}, 0
    for column in range(max(widths) + 1):
        lefts[column], right = right, right + widths[column] + gap

    def box(place: tuple[int, float], width: int | None, height: int) -> Box:
        column, middle = place
        left = lefts[column] + (widths[column] - (width or widths[column])) // 2
        return Box(left, round(middle + ROW / 3 - height / 2), width or widths[column], height)

    # Boxes in a column are made as wide as each other, except the small ones that are gates.
    boxes = {
        node: box(places[node], width if width < ROW else None, height)
        for node in nodes
        for width, height in [sizes[node]]
    }
    bends = {edge: [box(place, None, 0) for place in chain] for edge, chain in chains.items()}
    lowest = max(
        middle for _, middle in (*places.values(), *(p for c in chains.values() for p in c))
    )
    return _Piece(boxes, bends, right - gap, round(lowest + 2 * ROW / 3))


def _layered(
    nodes: list[int], edges: list[Pair]
) -> tuple[dict[int, tuple[int, float]], dict[Pair, list[tuple[int, float]]]]:
    """Each node's column and height, and those of the bends of each edge that skips columns."""
    from fast_sugiyama import from_edges

    depths = dict.fromkeys(nodes, 0)
    for source, target in edges:
        depths[target] = max(depths[target], depths[source] + 1)
    # Its time grows faster than the edges and their bends, so a tangle gets the cheaper methods.
    skipped = sum(depths[target] - depths[source] - 1 for source, target in edges)
    is_simple = skipped <= _MAX_BENDS and len(edges) <= _MAX_EDGES_PER_NODE * len(nodes)
    index = {node: number for number, node in enumerate(nodes)}
    [(found, _, _, joined)] = from_edges(
        [(index[source], index[target]) for source, target in edges],
        vertex_spacing=ROW,
        dummy_vertices=is_simple,
        ranking_type="minimize" if is_simple else "up",
        transpose=is_simple and len(edges) + skipped < 200,
        check_layout=False,
    )
    top, least = max(y for _, (_, y) in found), min(x for _, (x, _) in found)
    places = {int(number): (round((top - y) / ROW), x - least) for number, (x, y) in found}
    pairs = [(int(source), int(target)) for source, target in joined or ()]
    chains = {
        (nodes[source], nodes[target]): [places[bend] for bend in chain]
        for source, chain, target in _chains(pairs, len(nodes))
    }
    return {node: places[number] for node, number in index.items()}, chains


def _chains(pairs: Sequence[Pair], count: int) -> Iterator[tuple[int, list[int], int]]:
    """The library numbers bends from `count` up."""
    onward = {source: target for source, target in pairs if source >= count}
    for source, target in pairs:
        if source < count <= target:
            chain = [target]
            while onward[chain[-1]] >= count:
                chain.append(onward[chain[-1]])
            yield source, chain, onward[chain[-1]]


def _shelved(pieces: Sequence[_Piece]) -> Iterator[tuple[_Piece, int, int]]:
    """In rows, the tallest first, aiming at the shape of a screen."""
    area = sum((p.width + _PIECE_GAP) * (p.height + _PIECE_GAP) for p in pieces)
    limit = max([math.sqrt(area * 1.8), *(piece.width for piece in pieces)])
    x = y = shelf = 0
    for piece in sorted(pieces, key=lambda piece: (-piece.height, -piece.width)):
        if x and x + piece.width > limit:
            x, y, shelf = 0, y + shelf + _PIECE_GAP, 0
        yield piece, x, y
        x, shelf = x + piece.width + _PIECE_GAP, max(shelf, piece.height)


def _moved(box: Box, x: int, y: int) -> Box:
    return Box(box.x + x, box.y + y, box.width, box.height)


def _path(source: Box, bends: Sequence[Box], target: Box) -> str:
    if target.x <= source.x:
        return _path_back(source, target)
    steps = [f"M{source.x + source.width} {source.y + source.height // 2}"]
    for here, there in pairwise([source, *bends, target]):
        start, level = here.x + here.width, here.y + here.height // 2
        middle, y = (start + there.x) // 2, there.y + there.height // 2
        steps.append(f"H{start}C{middle} {level} {middle} {y} {there.x - 6} {y}H{there.x}")
    return "".join(steps)


def _path_back(source: Box, target: Box) -> str:
    """An edge that closes a cycle swings round below."""
    x, y = source.x + source.width // 2 + 16, source.y + source.height
    to_x, to_y = target.x + target.width // 2 - 16, target.y + target.height
    low = max(y, to_y) + ROW // 2 + min(ROW // 2, (x - to_x) // 20)
    return f"M{x} {y}C{x} {low} {to_x} {low} {to_x} {to_y}"
