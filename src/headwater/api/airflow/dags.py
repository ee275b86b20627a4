"""DAGs: listing, reading and pausing them."""

from datetime import UTC, datetime
from typing import ClassVar, Literal

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import StrictBool

from headwater.api.access import Caller, Configured, Operator, Store, Viewer, audit
from headwater.api.airflow import dag_documents as documents
from headwater.api.airflow.listings import (
    Filter,
    Given,
    Listing,
    bounds,
    by,
    equal,
    many,
    one_of,
    only_if,
    pattern,
    patterns,
)
from headwater.api.airflow.runs import RunStateName
from headwater.api.airflow.views import AirflowRouter, Mask, View, changes_in, wants_text
from headwater.api.inputs import Body, Inert, Text
from headwater.model.errors import InvalidError
from headwater.model.searches import Criterion, Match, Search
from headwater.operations.browsing_dags import OF_A_RUN, browse_dags, dag_entry
from headwater.operations.pause import apply_unpause, pause_dag, plan_unpause
from headwater.store import dags
from headwater.store.database import Transaction
from headwater.store.run_searches import find_runs

router = AirflowRouter("DAGs")


def _tagged(tags: list[str], given: Given) -> list[Criterion]:
    groups = [[tag] for tag in tags] if given.get("tags_match_mode") == "all" else [tags]
    return [Criterion("tags", Match.ONE_OF, group) for group in groups]


_SHARED = {"tags": Filter(many(Text), _tagged), "paused": equal("paused", bool)}
_V1_DAGS = Listing(
    by("dag_id"), {**_SHARED, "only_active": only_if("active"), "dag_id_pattern": pattern("dag_id")}
)
_V2_DAGS = Listing(
    by("dag_id", "last_run_state")
    | by(dag_display_name="display_name", next_dagrun="next_run")
    | by(last_run_start_date="last_run_start"),
    {
        **_SHARED,
        "tags_match_mode": Filter(Literal["any", "all"]),
        "owners": one_of("owners"),
        "exclude_stale": only_if("active"),
        "has_import_errors": equal("broken", bool),
        "has_asset_schedule": equal("on_assets", bool),
        "asset_dependency": pattern("inputs"),
        "last_dag_run_state": equal("last_run_state", RunStateName),
        "dag_run_state": one_of(f"{OF_A_RUN}state", RunStateName),
        **bounds("dag_run_start_date", f"{OF_A_RUN}start_date"),
        **bounds("dag_run_end_date", f"{OF_A_RUN}end_date"),
        **patterns("dag_id"),
        **patterns("dag_display_name", "display_name"),
    },
)


class PauseBody(Body):
    inert: ClassVar[Inert] = {"scheduling_state": None}

    is_paused: StrictBool


@router.v1("GET /dags", _V1_DAGS, fields=True)
@router.v2("GET /dags", _V2_DAGS)
def list_dags(view: View, _caller: Viewer, database: Store, settings: Configured) -> Response:
    with database.read() as tx:
        found = browse_dags(tx, view.search)
    return view.page("dags", found, lambda _, each: documents.summary(view, each, settings))


@router.v1("GET /dags/{dag_id}", fields=True)
@router.v2("GET /dags/{dag_id}")
def get_dag(
    dag_id: str, view: View, _caller: Viewer, database: Store, settings: Configured
) -> Response:
    with database.read() as tx:
        return view.one(documents.summary(view, dag_entry(tx, dag_id), settings))


@router.v1("GET /dags/{dag_id}/details", fields=True)
@router.v2("GET /dags/{dag_id}/details")
def get_dag_details(
    dag_id: str, view: View, _caller: Viewer, database: Store, settings: Configured
) -> Response:
    with database.read() as tx:
        entry = dag_entry(tx, dag_id)
        running = find_runs(tx, Search(limit=0).narrowed(dag_id=dag_id, state="running")).total
    return view.one(documents.details(view, entry, settings, running))


@router.both("GET /dagSources/{dag_id}")
def get_dag_source(
    dag_id: str, request: Request, view: View, _caller: Viewer, database: Store
) -> Response:
    """A DAG's `file_token`, by which Airflow 2 asks, is its id."""
    with database.read() as tx:
        dag, edition, _ = dag_entry(tx, dag_id)
        text = dags.get_source(tx, dag.version_id)
    if wants_text(request, view):
        return PlainTextResponse(text)
    about = {"version_number": edition.version.number, "dag_display_name": edition.display_name}
    return view.one({"content": text} | ({"dag_id": dag_id, **about} if view.is_v2 else {}))


@router.both("PATCH /dags/{dag_id}")
def patch_dag(
    dag_id: str,
    body: PauseBody,
    view: View,
    caller: Operator,
    database: Store,
    settings: Configured,
    update_mask: Mask = None,
) -> Response:
    with database.write() as tx:
        _set_paused(tx, caller, dag_id, changes_in(body, update_mask)["is_paused"])
        return view.one(documents.summary(view, dag_entry(tx, dag_id), settings))


@router.v1("PATCH /dags", _V1_DAGS)
@router.v2("PATCH /dags", _V2_DAGS)
def patch_dags(
    body: PauseBody,
    request: Request,
    view: View,
    caller: Operator,
    database: Store,
    settings: Configured,
    update_mask: Mask = None,
) -> Response:
    """Pause or unpause one page of DAGs."""
    paused = changes_in(body, update_mask)["is_paused"]
    if not any(map(request.query_params.get, patterns("dag_id"))):
        raise InvalidError("Say which DAGs with dag_id_pattern. For all of them, give it ~.")
    with database.write() as tx:
        found = browse_dags(tx, view.search).map(lambda entry: entry.dag.dag_id)
        for dag_id in found.items:
            _set_paused(tx, caller, dag_id, paused)
        changed = found.map(lambda dag_id: dag_entry(tx, dag_id))
    return view.page("dags", changed, lambda _, each: documents.summary(view, each, settings))


def _set_paused(tx: Transaction, caller: Caller, dag_id: str, paused: bool) -> None:
    if paused:
        pause_dag(tx, dag_id)
    else:
        now = datetime.now(UTC)
        apply_unpause(tx, plan_unpause(tx, dag_id, None, now), now)
    audit(tx, caller, "dags pause" if paused else "dags unpause", dag_id)
