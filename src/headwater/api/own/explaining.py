"""Why something is where it is, and what led to it."""

from datetime import UTC, date, datetime

from fastapi import Depends, Response

from headwater.api.access import Configured, Store, viewer
from headwater.api.inputs import IdInPath, MapIndex, Text
from headwater.api.own.answers import PREFIX, answer, answers
from headwater.api.routing import StrictRouter
from headwater.model.explanations import Explanation
from headwater.model.traces import Trace
from headwater.operations import explain, trace
from headwater.operations.lookup import require_run

_RUN = "/dags/{dag_id}/runs/{run_id}"

router = StrictRouter("Headwater: why and trace", PREFIX)
router.dependencies.append(Depends(viewer))


@router.get("/dags/{dag_id}/why", openapi_extra=answers(Explanation))
def explain_dag(
    dag_id: str, database: Store, settings: Configured, data_date: date | None = None
) -> Response:
    now = datetime.now(UTC)
    return answer(explain.explain_dag(database, dag_id, now, settings.home, data_date))


@router.get(f"{_RUN}/why", openapi_extra=answers(Explanation))
def explain_run(dag_id: str, run_id: str, database: Store, settings: Configured) -> Response:
    return answer(explain.explain_run(database, dag_id, run_id, datetime.now(UTC), settings.home))


@router.get(f"{_RUN}/tasks/{{task_id}}/why", openapi_extra=answers(Explanation))
def explain_task(
    dag_id: str,
    run_id: str,
    task_id: str,
    database: Store,
    settings: Configured,
    map_index: MapIndex | None = None,
) -> Response:
    now, home = datetime.now(UTC), settings.home
    return answer(explain.explain_task(database, dag_id, task_id, run_id, now, home, map_index))


@router.get("/assets/why", openapi_extra=answers(Explanation))
def explain_asset(
    asset: Text, database: Store, settings: Configured, data_date: date | None = None
) -> Response:
    """`asset` is a name or a URI."""
    now = datetime.now(UTC)
    return answer(explain.explain_asset(database, asset, now, settings.home, data_date))


@router.get(f"{_RUN}/trace", openapi_extra=answers(Trace))
def trace_run(dag_id: str, run_id: str, database: Store) -> Response:
    with database.read() as tx:
        return answer(trace.trace_run(tx, require_run(tx, dag_id, run_id, datetime.now(UTC))))


@router.get("/events/{event_id}/trace", openapi_extra=answers(Trace))
def trace_event(event_id: IdInPath, database: Store) -> Response:
    with database.read() as tx:
        return answer(trace.trace_event(tx, event_id))
