"""Posting events by URI, and replaying them."""

from datetime import UTC, date, datetime
from typing import Any

from fastapi import Request, Response
from pydantic import Field

from headwater.api.access import Operator, Poster, Store, audit
from headwater.api.inputs import MAX_LISTED, Body, Id, Moment, Text
from headwater.api.own.answers import PREFIX, EventAnswer, answer, answers, event_fields
from headwater.api.posting import EventDetails, IdempotencyKey, Post, post, post_all
from headwater.api.routing import Json, StrictRouter
from headwater.model.base import Record
from headwater.model.errors import InvalidError
from headwater.model.happenings import EventRecorded
from headwater.operations.replay import ReplayRequest, apply_replay, plan_replay

router = StrictRouter("Headwater: events", PREFIX)


class NewEventBody(EventDetails):
    uri: Text
    idempotency_key: str | None = None


class BatchBody(Body):
    events: list[NewEventBody] = Field(min_length=1, max_length=MAX_LISTED)


class ReplayBody(Body):
    dag_id: Text
    event_ids: tuple[Id, ...] = ()
    asset: Text | None = None
    since: Moment | None = None
    until: Moment | None = None
    from_date: date | None = None
    to_date: date | None = None
    dropped: bool = False
    reason: Text | None = None
    dry_run: bool = False


class Drop(Record, frozen=True):
    dag_id: str
    reason: str


class PostedEvent(EventAnswer, frozen=True):
    # No field here or within has a default, so it is encoded in full without `answer`.
    delivered_to: tuple[str, ...]
    dropped_for: tuple[Drop, ...]


class PostedBatch(Record, frozen=True):
    events: tuple[PostedEvent, ...]


class NotReplayed(Record, frozen=True):
    event_id: int
    reason: str


class Replayed(Record, frozen=True):
    dag_id: str
    dry_run: bool
    event_ids: tuple[int, ...]
    left_out: tuple[NotReplayed, ...]


@router.post("/events", openapi_extra=answers(PostedEvent))
async def post_event(
    request: Request, body: NewEventBody, caller: Poster, key: IdempotencyKey = None
) -> Response:
    """Record an event. With a key that was used before, the answer is the first event."""
    if None not in (key, body.idempotency_key) and key != body.idempotency_key:
        raise InvalidError("The Idempotency-Key header and idempotency_key differ. Give one.")
    key = body.idempotency_key if key is None else key
    return Json(_posted(await post(request, Post(caller, body.uri, body, key))))


@router.post("/events/batch", openapi_extra=answers(PostedBatch))
def post_events(
    body: BatchBody, caller: Poster, database: Store, key: IdempotencyKey = None
) -> Response:
    """Record all of the events in one commit, in order, or none of them."""
    if key is not None:
        raise InvalidError("A batch takes no Idempotency-Key. Give each event an idempotency_key.")
    posts = [Post(caller, each.uri, each, each.idempotency_key) for each in body.events]
    return Json(PostedBatch(tuple(map(_posted, post_all(database, posts)))))


def _posted(recorded: EventRecorded) -> PostedEvent:
    fates = recorded.delivered_to, tuple(Drop(*each) for each in recorded.dropped_for)
    fields: list[Any] = [*event_fields(recorded.event), *fates]
    return PostedEvent(*fields)


@router.post("/replay", openapi_extra=answers(Replayed))
def replay_events(body: ReplayBody, caller: Operator, database: Store) -> Response:
    """Send past events to one DAG again."""
    request = ReplayRequest(**body.model_dump(exclude={"dry_run"}))
    with database.read() if body.dry_run else database.write() as tx:
        plan = plan_replay(tx, request)
        if not body.dry_run:
            apply_replay(tx, plan, datetime.now(UTC))
            audit(tx, caller, "events replay", body.dag_id)
    left_out = tuple(NotReplayed(each.event.id, each.reason) for each in plan.left_out)
    return answer(Replayed(body.dag_id, body.dry_run, tuple(e.id for e in plan.events), left_out))
