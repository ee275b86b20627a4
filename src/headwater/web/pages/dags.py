"""The list of DAGs, and the tabs of one."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, Depends, Response

from headwater.api.access import viewer
from headwater.model.queries import KnownDag
from headwater.model.runs import Run
from headwater.model.states import RunState
from headwater.operations.explain import explain_dag
from headwater.operations.histories import telling_state
from headwater.operations.lookup import known_dag
from headwater.rules.topology import outline_of
from headwater.store import dags, histories, runs
from headwater.store.database import Transaction
from headwater.web.documents import source_lines
from headwater.web.paging import PAGE_SIZE, Before, Number, Page, backwards, numbered
from headwater.web.task_graphs import task_graph
from headwater.web.visits import Visit, Visiting

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])

_GRID_RUNS = 30
_GRID_TASKS = 40
_LINES_PER_PAGE = 5000


@router.get("/dags")
def dag_list(visit: Visiting, q: str = "", state: str = "", page: Number = 1) -> Response:
    with visit.survey() as survey:
        found = survey.find_dags(q)
        counts = Counter(each.state for each in found)
        counts["paused"] = sum(each.dag.paused for each in found)
        chosen = [
            each
            for each in found
            if state in ("", each.state) or (state == "paused" and each.dag.paused)
        ]
        return visit.page(
            "dags", survey=survey, page=numbered(visit.to, chosen, page), counts=counts
        )


@router.get("/dags/{dag_id}")
def dag_page(visit: Visiting, dag_id: str, before: Before = None, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        known = known_dag(tx, dag_id)
        shown = _runs(visit, tx, dag_id, before, _GRID_RUNS)
        tasks = numbered(visit.to, known.definition.tasks, page, _GRID_TASKS)
        ids = [run.id for run in shown.rows], [task.task_id for task in tasks.rows]
        counts = histories.count_states(tx, *ids)
    seconds = {
        run.id: ((run.end_date or visit.now) - (run.start_date or visit.now)).total_seconds()
        for run in shown.rows
    }
    return _tab(
        visit,
        known,
        "dag",
        explanation=explain_dag(visit.database, dag_id, visit.now, effort=visit.effort),
        outline=outline_of(known.definition),
        runs=shown,
        tasks=tasks,
        cells={key: (telling_state(each), each.total()) for key, each in counts.items()},
        seconds=seconds,
        longest=max([0.001, *seconds.values()]),
    )


@router.get("/dags/{dag_id}/runs")
def dag_runs(
    visit: Visiting, dag_id: str, state: RunState | None = None, before: Before = None
) -> Response:
    with visit.database.read() as tx:
        known, page = known_dag(tx, dag_id), _runs(visit, tx, dag_id, before, PAGE_SIZE, state)
    return _tab(visit, known, "dag_runs", page=page)


@router.get("/dags/{dag_id}/graph")
def dag_graph(visit: Visiting, dag_id: str, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        known = known_dag(tx, dag_id)
        latest = next(iter(histories.runs_of_dag_before(tx, dag_id, None, 1)), None)
        drawing, shown = task_graph(tx, visit.to, known.definition, latest, page)
    return _tab(visit, known, "dag_graph", drawing=drawing, page=shown, latest=latest)


@router.get("/dags/{dag_id}/docs")
def dag_docs(visit: Visiting, dag_id: str, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        known = known_dag(tx, dag_id)
    documented = [task for task in known.definition.tasks if task.doc]
    return _tab(visit, known, "dag_docs", page=numbered(visit.to, documented, page))


@router.get("/dags/{dag_id}/source")
def dag_source(visit: Visiting, dag_id: str, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        known = known_dag(tx, dag_id)
        text = dags.get_source(tx, known.dag.version_id)
    lines = list(enumerate(source_lines(text), 1))
    return _tab(visit, known, "dag_source", page=numbered(visit.to, lines, page, _LINES_PER_PAGE))


def _tab(visit: Visit, known: KnownDag, template: str, **values: Any) -> Response:
    return visit.page(template, dag=known.dag, definition=known.definition, **values)


def _runs(
    visit: Visit,
    tx: Transaction,
    dag_id: str,
    before: int | None,
    size: int,
    state: RunState | None = None,
) -> Page[Run]:
    edge = runs.get_run(tx, before) if before else None
    return backwards(
        visit.to,
        lambda limit: histories.runs_of_dag_before(tx, dag_id, edge, limit, state),
        lambda run: run.id,
        before,
        size,
    )
