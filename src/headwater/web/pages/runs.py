"""The list of runs, one run, and one task instance."""

from collections import Counter
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Query, Response

from headwater.api.access import viewer
from headwater.model.queries import GetXComs
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import RunState, TaskState
from headwater.operations.explain import explain_run, explain_task
from headwater.operations.histories import telling_state
from headwater.operations.lookup import require_instance, require_run
from headwater.operations.trace import trace_run
from headwater.store import dags, gates, histories, tasks, xcoms
from headwater.store.database import Transaction
from headwater.store.listings import deliveries_of
from headwater.web.charts import TimeScale
from headwater.web.paging import Before, Number, backwards, numbered
from headwater.web.task_graphs import task_graph
from headwater.web.timelines import STEPS_SHOWN, timeline_of
from headwater.web.visits import Visit, Visiting

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])

_EVENTS_PER_PAGE = 10
_XCOMS_PER_PAGE = 20


def named_run(visit: Visit, tx: Transaction, dag_id: str, run_id: str) -> Run:
    """`run_id` is as `links.segment` wrote it."""
    return require_run(tx, dag_id, unquote(run_id), visit.now)


@router.get("/runs")
def run_list(visit: Visiting, state: RunState | None = None, before: Before = None) -> Response:
    with visit.database.read() as tx:
        page = backwards(
            visit.to, lambda n: histories.runs_before(tx, before, n, state), lambda r: r.id, before
        )
    return visit.page("runs", page=page)


@router.get("/dags/{dag_id}/runs/{run_id}")
def run_page(
    visit: Visiting,
    dag_id: str,
    run_id: str,
    state: TaskState | None = None,
    task: str = "",
    page: Number = 1,
    before: Before = None,
) -> Response:
    with visit.database.read() as tx:
        run = named_run(visit, tx, dag_id, run_id)
        instances = tasks.list_instances(tx, run.id, [task] if task else None)
        shown = numbered(visit.to, [i for i in instances if state in (None, i.state)], page)
        events = backwards(
            visit.to,
            lambda limit: histories.events_taken(tx, run.id, before, limit),
            lambda event: event.id,
            before,
            _EVENTS_PER_PAGE,
        )
        moments = [
            m for i in instances if i.start_date for m in (i.start_date, i.end_date or visit.now)
        ]
        unwell = run.state is not RunState.SUCCESS
        return visit.page(
            "run",
            run=run,
            is_held=run.state is RunState.QUEUED and bool(gates.awaited_runs(tx, run.id)),
            explanation=unwell and explain_run(visit.database, dag_id, run.run_id, visit.now),
            page=shown,
            counts=Counter(instance.state.value for instance in instances),
            scale=TimeScale(moments, visit.now),
            events=events,
            fates=deliveries_of(tx, events.rows),
            timeline=timeline_of(trace_run(tx, run, STEPS_SHOWN), visit.now),
        )


@router.get("/dags/{dag_id}/runs/{run_id}/graph")
def run_graph(visit: Visiting, dag_id: str, run_id: str, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        run = named_run(visit, tx, dag_id, run_id)
        definition = dags.get_definition(tx, run.version_id)
        drawing, shown = task_graph(tx, visit.to, definition, run, page)
    return visit.page("run_graph", run=run, is_held=False, drawing=drawing, page=shown)


@router.get("/dags/{dag_id}/runs/{run_id}/tasks/{task_id}")
@router.get("/dags/{dag_id}/runs/{run_id}/tasks/{task_id}/mapped/{map_index}")
def task_page(
    visit: Visiting,
    dag_id: str,
    run_id: str,
    task_id: str,
    map_index: int | None = None,
    iteration: int | None = None,
    try_number: Annotated[int, Query(ge=0, le=2**31 - 1)] = 0,
    tab: Literal["log", "rendered", "xcoms", "details"] = "log",
    page: Number = 1,
) -> Response:
    with visit.database.read() as tx:
        run = named_run(visit, tx, dag_id, run_id)
        siblings = tasks.list_instances(tx, run.id, [task_id])
        if map_index is None and iteration is None and siblings:
            instance = _most_telling(siblings)
        else:
            instance = require_instance(tx, run, task_id, map_index, iteration)
        defined = dags.get_definition(tx, run.version_id).tasks
        return visit.page(
            "task",
            run=run,
            instance=instance,
            siblings=len(siblings),
            task=next((each for each in defined if each.task_id == task_id), None),
            explanation=_why(visit, run, instance, siblings),
            tab=tab,
            try_number=min(try_number or instance.try_number, instance.try_number),
            **_tab_values(visit, tx, run, instance, tab, page),
        )


def _most_telling(siblings: list[TaskInstance]) -> TaskInstance:
    last = max(each.iteration for each in siblings)
    current = [each for each in siblings if each.iteration == last]
    state = telling_state(Counter(each.state for each in current))
    return next(each for each in current if each.state is state)


def _why(visit: Visit, run: Run, instance: TaskInstance, siblings: list[TaskInstance]) -> object:
    """Only a loop's last iteration can be asked about."""
    if instance.state is TaskState.SUCCESS or any(
        s.iteration > instance.iteration for s in siblings
    ):
        return None
    which = (run.dag_id, instance.task_id, run.run_id)
    return explain_task(visit.database, *which, visit.now, map_index=instance.map_index)


def _tab_values(
    visit: Visit, tx: Transaction, run: Run, instance: TaskInstance, tab: str, page: int
) -> dict[str, Any]:
    if tab == "rendered":
        return {"rendered": tasks.get_rendered(tx, instance.id)}
    if tab != "xcoms":
        return {}
    wanted = GetXComs(
        run.dag_id,
        run.run_id,
        (instance.task_id,),
        map_indexes=(instance.map_index,),
        iteration=instance.iteration,
    )
    return {"page": numbered(visit.to, xcoms.search_xcoms(tx, wanted), page, _XCOMS_PER_PAGE)}
