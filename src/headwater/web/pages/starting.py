"""Starting and stopping a DAG's runs: pause, unpause, trigger and backfill."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Depends, Response

from headwater.api.access import Form, operator
from headwater.model.errors import ConflictError, InvalidError
from headwater.model.queries import KnownDag, TriggerRun
from headwater.model.timetables import Tick
from headwater.operations import backfill, pause
from headwater.operations.cascade import Cascade, apply_cascade, plan_backfill_cascade
from headwater.operations.health import obstacle
from headwater.operations.lookup import known_dag
from headwater.operations.questions import ask
from headwater.operations.trigger import trigger_run
from headwater.store.database import Transaction
from headwater.web import forms
from headwater.web.visits import Visit, Visiting, go, tried

router = APIRouter(include_in_schema=False, dependencies=[Depends(operator)])

_REPROCESS: dict[str, backfill.Reprocess] = {"failed": "failed", "completed": "completed"}


@router.post("/dags/{dag_id}/pause")
def pause_dag(visit: Visiting, dag_id: str) -> Response:
    with visit.change("dags pause", dag_id) as tx:
        pause.pause_dag(tx, dag_id)
    return go(visit.to.dag(dag_id))


@router.get("/dags/{dag_id}/unpause")
def unpause_form(visit: Visiting, dag_id: str) -> Response:
    return _unpause_page(visit, dag_id)


@router.post("/dags/{dag_id}/unpause")
def unpause(visit: Visiting, dag_id: str) -> Response:
    def act() -> str:
        with visit.change("dags unpause", dag_id) as tx:
            pause.apply_unpause(tx, _unpausing(visit, tx, dag_id), visit.now)
        return visit.to.dag(dag_id)

    return visit.submit(act, lambda error: _unpause_page(visit, dag_id, error))


def _unpausing(visit: Visit, tx: Transaction, dag_id: str) -> pause.Unpausing:
    return pause.plan_unpause(tx, dag_id, forms.moment(visit.query, "since", visit.now), visit.now)


def _unpause_page(visit: Visit, dag_id: str, error: str | None = None) -> Response:
    with visit.database.read() as tx:
        known = known_dag(tx, dag_id)
        plan, refusal = tried(lambda: _unpausing(visit, tx, dag_id))
    most = pause.MAX_COUNTED_TICKS
    return visit.page("unpause", error or refusal, dag=known.dag, plan=plan, most=most)


@router.get("/dags/{dag_id}/trigger")
def trigger_form(visit: Visiting, dag_id: str) -> Response:
    return _trigger_page(visit, dag_id, visit.query)


@router.post("/dags/{dag_id}/trigger")
def trigger(visit: Visiting, dag_id: str, fields: Form) -> Response:
    def act() -> str:
        with visit.change("dags trigger", dag_id) as tx:
            request = TriggerRun(
                dag_id,
                forms.text(fields, "run_id"),
                forms.moment(fields, "logical_date", visit.now),
                conf=forms.conf_from(fields, known_dag(tx, dag_id).definition.params),
            )
            triggered = trigger_run(tx, request, visit.now)
            if triggered.outcome == "exists":
                raise ConflictError(
                    f"Run {triggered.run.run_id!r} has that id or logical date already. "
                    "Clear it to run it again."
                )
        return visit.to.run(dag_id, triggered.run.run_id)

    return visit.submit(act, lambda error: _trigger_page(visit, dag_id, fields, error))


def _trigger_page(
    visit: Visit, dag_id: str, form: forms.Fields, error: str | None = None
) -> Response:
    with visit.database.read() as tx:
        known, held = known_dag(tx, dag_id), obstacle(tx, dag_id, visit.now)
    params = [forms.param_field(param) for param in known.definition.params]
    return visit.page("trigger", error, dag=known.dag, params=params, form=form, held=held)


@router.get("/dags/{dag_id}/backfill")
def backfill_form(visit: Visiting, dag_id: str) -> Response:
    return _backfill_page(visit, dag_id)


@router.post("/dags/{dag_id}/backfill")
def start_backfill(visit: Visiting, dag_id: str) -> Response:
    """It acts on the query that was previewed."""

    def act() -> str:
        with visit.database.read() as tx:
            known = known_dag(tx, dag_id)
        request, ticks = _backfill_request(visit, known)
        span = f"{dag_id} from {request.from_date.isoformat()} to {request.to_date.isoformat()}"
        with visit.change("backfill create", span) as tx:
            steps, cascade = _backfill_plan(visit, tx, request, ticks)
            backfill.start_backfill(tx, request, steps, visit.now)
            apply_cascade(tx, cascade, visit.now, request.quiet)
        return visit.to.dag(dag_id, done="backfilled")

    return visit.submit(act, lambda error: _backfill_page(visit, dag_id, error))


def _backfill_page(visit: Visit, dag_id: str, error: str | None = None) -> Response:
    with visit.database.read() as tx:
        known, held = known_dag(tx, dag_id), obstacle(tx, dag_id, visit.now)

    def preview() -> tuple[list[backfill.BackfillStep], Cascade]:
        request, ticks = _backfill_request(visit, known)
        with visit.database.read() as tx:
            return _backfill_plan(visit, tx, request, ticks)

    plan = None
    if "from_date" in visit.query and not error:
        plan, error = tried(preview)
    return visit.page("backfill", error, dag=known.dag, plan=plan, held=held)


def _backfill_request(visit: Visit, known: KnownDag) -> tuple[backfill.BackfillRequest, list[Tick]]:
    query = visit.query
    first, last = (forms.moment(query, name, visit.now) for name in ("from_date", "to_date"))
    if first is None or last is None:
        raise InvalidError("Give both ends of the range.")
    request = backfill.BackfillRequest(
        known.dag.dag_id,
        first,
        last,
        forms.json_object(query, "conf", "The conf") or None,
        forms.whole(query, "max_active_runs", "The number of runs at once", 1),
        backwards="backwards" in query,
        reprocess=_REPROCESS.get(query.get("reprocess", ""), "none"),
        quiet="quiet" in query,
    )
    asking = partial(ask, visit.site.settings, visit.database, known.dag.file)
    return request, backfill.backfill_ticks(known, request, asking, visit.now)


def _backfill_plan(
    visit: Visit, tx: Transaction, request: backfill.BackfillRequest, ticks: Sequence[Tick]
) -> tuple[list[backfill.BackfillStep], Cascade]:
    steps = backfill.plan_backfill(tx, request, ticks, visit.now)
    filled = [step.run for step in steps if step.action != "keep"]
    return steps, plan_backfill_cascade(tx, filled) if "cascade" in visit.query else Cascade()
