"""The graph of assets and DAGs."""

from collections.abc import Sequence
from typing import Literal

from fastapi import APIRouter, Depends, Response

from headwater.api.access import viewer
from headwater.model.errors import NotFoundError
from headwater.model.explanations import Explanation
from headwater.operations.explain import explain_asset, explain_dag
from headwater.operations.survey import Survey
from headwater.rules.topology import Direction, Node
from headwater.web.drawings import NODES_PER_PAGE, Face, draw
from headwater.web.formats import label
from headwater.web.links import node_key
from headwater.web.paging import Number, numbered
from headwater.web.visits import Visit, Visiting

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])

_QUESTIONS = 16
_TROUBLE = ("late", "failed", "broken")
_KINDS: dict[str, Literal["dag", "asset", "alias"]] = {
    "dag": "dag",
    "asset": "asset",
    "alias": "alias",
}


@router.get("/graph")
def graph(
    visit: Visiting,
    focus: str = "",
    direction: Direction = "both",
    selected: str = "",
    q: str = "",
    show: Literal["trouble"] | None = None,
    page: Number = 1,
) -> Response:
    with visit.survey() as survey:
        centre, chosen = _node(survey, focus), _node(survey, selected)
        if focus and centre is None:
            raise NotFoundError(f"The graph has no node {focus!r}. Its DAG may have been removed.")
        nodes = survey.topology.lineage(centre, direction) if centre else _wanted(survey, q, show)
        shown = numbered(visit.to, nodes, page, NODES_PER_PAGE)
        marked = chosen or centre
        return visit.page(
            "graph",
            survey=survey,
            drawing=draw(survey.topology, shown.rows, lambda node: _face(visit, survey, node)),
            page=shown,
            centre=centre,
            direction=direction,
            chosen=chosen,
            marked=node_key(marked) if marked else None,
            explanation=_explanation(visit, survey, chosen),
            name_of=lambda node: _face(visit, survey, node).title,
        )


def _node(survey: Survey, key: str) -> Node | None:
    kind, _, name = key.partition(":")
    node = Node(_KINDS[kind], name) if kind in _KINDS else None
    return node if node in survey.topology.nodes else None


def _wanted(survey: Survey, text: str, show: str | None) -> Sequence[Node]:
    if not text and show is None:
        return survey.topology.in_order
    found = [Node("dag", each.dag.dag_id) for each in survey.find_dags(text)]
    found += [Node("asset", each.asset.uri) for each in survey.find_assets(text)]
    if show is not None:
        found = [node for node in found if survey.state_of(node) in _TROUBLE]
    return survey.topology.around(found)


def _face(visit: Visit, survey: Survey, node: Node) -> Face:
    if node.is_gate:
        return Face("AND" if node.kind == "all" else "OR", "")
    state, url = survey.state_of(node), visit.to.here(selected=node_key(node))
    if node.kind == "alias":
        return Face(node.name, "Alias", None, url)
    is_asset = node.kind == "asset"
    title = survey.assets[node.name].asset.name if is_asset and state else node.name
    note = f"{'Asset' if is_asset else 'DAG'} · {label(state or 'not_known').lower()}"
    return Face(title, note, state, url)


def _explanation(visit: Visit, survey: Survey, node: Node | None) -> Explanation | None:
    if node is None or survey.state_of(node) is None:
        return None
    explain = explain_dag if node.kind == "dag" else explain_asset
    return explain(visit.database, node.name, visit.now, effort=_QUESTIONS)
