"""Clearing and marking. A GET previews its query, and a POST to the same address applies it."""

from typing import Literal

from fastapi import APIRouter, Depends, Response

from headwater.api.access import operator
from headwater.model.runs import Run
from headwater.operations.cascade import release_run
from headwater.operations.health import obstacle
from headwater.operations.previews import (
    Intervention,
    intervene,
    plan_clearing,
    plan_marking,
    wake_of,
)
from headwater.rules.clearing import Selection
from headwater.store.database import Transaction
from headwater.web import forms
from headwater.web.pages.runs import named_run
from headwater.web.visits import Visit, Visiting, go, tried

router = APIRouter(include_in_schema=False, dependencies=[Depends(operator)])

Verb = Literal["clear", "mark"]


@router.get("/dags/{dag_id}/runs/{run_id}/clear")
def clear_form(visit: Visiting, dag_id: str, run_id: str) -> Response:
    return _preview(visit, dag_id, run_id, "clear")


@router.post("/dags/{dag_id}/runs/{run_id}/clear")
def clear(visit: Visiting, dag_id: str, run_id: str) -> Response:
    return _apply(visit, dag_id, run_id, "clear")


@router.get("/dags/{dag_id}/runs/{run_id}/mark")
def mark_form(visit: Visiting, dag_id: str, run_id: str) -> Response:
    return _preview(visit, dag_id, run_id, "mark")


@router.post("/dags/{dag_id}/runs/{run_id}/mark")
def mark(visit: Visiting, dag_id: str, run_id: str) -> Response:
    return _apply(visit, dag_id, run_id, "mark")


@router.post("/dags/{dag_id}/runs/{run_id}/release")
def release(visit: Visiting, dag_id: str, run_id: str) -> Response:
    with visit.change("dags release", f"{dag_id} {run_id}") as tx:
        run = named_run(visit, tx, dag_id, run_id)
        release_run(tx, run)
    return go(visit.to.run(dag_id, run.run_id))


def _preview(
    visit: Visit, dag_id: str, run_id: str, verb: Verb, error: str | None = None
) -> Response:
    with visit.survey() as survey:
        run = named_run(visit, survey.tx, dag_id, run_id)
        plan, refusal = tried(lambda: _plan(visit, survey.tx, run, verb))
        return visit.page(
            "intervention",
            error or refusal,
            verb=verb,
            run=run,
            plan=plan,
            wake=plan and wake_of(survey, plan),
            held=obstacle(survey.tx, dag_id, visit.now),
        )


def _apply(visit: Visit, dag_id: str, run_id: str, verb: Verb) -> Response:
    def act() -> str:
        task = visit.query.get("task")
        state = visit.query.get("state", "success") if verb == "mark" else None
        subject = " ".join(filter(None, (dag_id, run_id, task, state)))
        with visit.change(f"{'tasks' if task else 'dags'} {verb}", subject) as tx:
            run = named_run(visit, tx, dag_id, run_id)
            intervene(tx, _plan(visit, tx, run, verb), visit.now)
        return visit.to.run(dag_id, run.run_id)

    return visit.submit(act, lambda error: _preview(visit, dag_id, run_id, verb, error))


def _plan(visit: Visit, tx: Transaction, run: Run, verb: Verb) -> Intervention:
    query = visit.query
    index = forms.whole(query, "map_index", "The map index")
    iteration = forms.whole(query, "iteration", "The iteration")
    selection = Selection(
        task_ids=(query["task"],) if query.get("task") else (),
        map_indexes=() if index is None else (index,),
        iterations=() if iteration is None else (iteration,),
        upstream="upstream" in query,
        downstream="downstream" in query,
        only_failed="only_failed" in query,
    )
    if verb == "mark":
        return plan_marking(tx, run, selection, query.get("state", "success"), visit.now)
    quiet, cascade = "quiet" in query, "cascade" in query
    return plan_clearing(tx, run, selection, visit.now, quiet=quiet, cascade=cascade)
