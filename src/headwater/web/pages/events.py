"""Events: all of them, one with what it set off, posting one, and replaying some."""

import uuid
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response

from headwater.api.access import Form, operator, viewer
from headwater.operations.events import post_event
from headwater.operations.lookup import require_asset
from headwater.operations.replay import ReplayRequest, apply_replay, plan_replay
from headwater.operations.trace import trace_event
from headwater.store import fates, histories
from headwater.store.listings import deliveries_of
from headwater.web import forms
from headwater.web.paging import Before, backwards
from headwater.web.timelines import STEPS_SHOWN, timeline_of
from headwater.web.visits import Visit, Visiting, tried

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])
_OPERATOR = [Depends(operator)]


@router.get("/events")
def event_list(visit: Visiting, before: Before = None) -> Response:
    with visit.database.read() as tx:
        page = backwards(
            visit.to, lambda n: histories.events_before(tx, before, n), lambda e: e.id, before
        )
        return visit.page("events", page=page, fates=deliveries_of(tx, page.rows))


@router.get("/events/{event_id}")
def event_page(visit: Visiting, event_id: Annotated[int, Path(ge=0)]) -> Response:
    with visit.database.read() as tx:
        timeline = timeline_of(trace_event(tx, event_id, STEPS_SHOWN), visit.now)
        [event] = fates.events_by_id(tx, [event_id])
        deliveries = deliveries_of(tx, [event])[event_id]
    return visit.page("event", event=event, deliveries=deliveries, timeline=timeline)


@router.get("/asset/post", dependencies=_OPERATOR)
def post_form(visit: Visiting, uri: str) -> Response:
    # The key makes a second click, or a resent form, the same event.
    return _post_page(visit, uri, {**visit.query, "key": f"page-{uuid.uuid4()}"})


@router.post("/asset/post", dependencies=_OPERATOR)
def post(visit: Visiting, uri: str, fields: Form) -> Response:
    def act() -> str:
        with visit.change("events post", uri) as tx:
            recorded = post_event(
                tx,
                require_asset(tx, uri),
                forms.json_object(fields, "extra", "The extra"),
                visit.now,
                forms.text(fields, "partition_key"),
                data_date=forms.day(fields, "data_date"),
                version=forms.text(fields, "version"),
                idempotency_key=forms.text(fields, "key"),
            )
        return visit.to.event(recorded.event.id)

    return visit.submit(act, lambda error: _post_page(visit, uri, fields, error))


def _post_page(visit: Visit, uri: str, form: forms.Fields, error: str | None = None) -> Response:
    with visit.survey() as survey:
        asset = require_asset(survey.tx, uri)
        consumers = survey.consumers(asset.uri)
    return visit.page("post_event", error, asset=asset, consumers=consumers, form=form)


@router.get("/asset/replay", dependencies=_OPERATOR)
def replay_form(visit: Visiting, uri: str) -> Response:
    return _replay_page(visit, uri)


@router.post("/asset/replay", dependencies=_OPERATOR)
def replay(visit: Visiting, uri: str) -> Response:
    """It acts on the query that was previewed."""

    def act() -> str:
        request = _replay_request(visit, uri, visit.query.get("dag_id", ""))
        with visit.change("events replay", f"{uri} to {request.dag_id}") as tx:
            apply_replay(tx, plan_replay(tx, request), visit.now)
        return visit.to.dag(request.dag_id, done="replayed")

    return visit.submit(act, lambda error: _replay_page(visit, uri, error))


def _replay_page(visit: Visit, uri: str, error: str | None = None) -> Response:
    with visit.survey() as survey:
        asset = require_asset(survey.tx, uri)
        consumers = [each.dag.dag_id for each in survey.consumers(asset.uri)]
        dag_id = visit.query.get("dag_id") or next(iter(consumers), None)
        plan = None
        if dag_id and not error and (visit.query.keys() & {"event", "dag_id"}):
            plan, error = tried(lambda: plan_replay(survey.tx, _replay_request(visit, uri, dag_id)))
    return visit.page("replay", error, asset=asset, consumers=consumers, dag_id=dag_id, plan=plan)


def _replay_request(visit: Visit, uri: str, dag_id: str) -> ReplayRequest:
    query = visit.query
    if (event_id := forms.whole(query, "event", "The event's id", 1)) is not None:
        return ReplayRequest(dag_id, (event_id,))
    return ReplayRequest(
        dag_id,
        asset=uri,
        since=forms.moment(query, "since", visit.now),
        from_date=forms.day(query, "from_date"),
        to_date=forms.day(query, "to_date"),
        dropped="dropped" in query,
    )
