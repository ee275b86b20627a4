"""Posting events as a caller, for every route that does. Simultaneous posts share a commit."""

import functools
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from fastapi import Header, Request
from pydantic import StrictInt

from headwater.api.access import Caller, Role, require_may_post
from headwater.api.inputs import Body
from headwater.api.shuttle import Shuttle
from headwater.model.errors import HeadwaterError, NotFoundError, UnavailableError
from headwater.model.events import StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.operations.audit import audit_each
from headwater.operations.browsing import asset_with_id
from headwater.operations.events import checked_post, post_events
from headwater.operations.lookup import asset_with_uri
from headwater.rules.event_details import read_data_date, read_version
from headwater.rules.uris import normalise_uri
from headwater.scheduler.outside_events import OutsideEvent
from headwater.store.database import Database, Transaction
from headwater.store.spellings import spellings_of

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key")]


class EventDetails(Body):
    extra: dict[str, Any] | None = None
    data_date: str | None = None
    version: str | StrictInt | None = None
    partition_key: str | None = None


class Post(NamedTuple):
    caller: Caller
    asset: str | int
    """Its URI or its id."""
    details: EventDetails
    key: str | None


def postable_asset(tx: Transaction, caller: Caller, uri: str) -> StoredAsset:
    """A poster may not read, so it is not told which other assets there are."""
    if caller.role is not Role.POSTER:
        return asset_with_uri(tx, uri)
    try:
        asset = asset_with_uri(tx, uri)
    except NotFoundError:
        require_may_post(caller, normalise_uri(uri))
        raise NotFoundError(f"No asset has the URI {uri!r}.") from None
    _require_any_spelling(tx, caller, asset)
    return asset


def _require_any_spelling(tx: Transaction, caller: Caller, asset: StoredAsset) -> None:
    """A token may be older than the provider that respelt the asset's URI."""
    if not caller.may_post(asset.uri) and not any(map(caller.may_post, spellings_of(tx, asset.id))):
        require_may_post(caller, asset.uri)


def event_shuttle(database: Database) -> Shuttle[Post, EventRecorded]:
    return Shuttle(functools.partial(post_each, database), linger_seconds_each=0.001)


async def post(request: Request, sent: Post) -> EventRecorded:
    """It returns once the event is committed."""
    shuttle: Shuttle[Post, EventRecorded] = request.app.state.event_shuttle
    return await shuttle.ask(sent)


def post_each(database: Database, posts: Sequence[Post]) -> Sequence[EventRecorded | Exception]:
    """In one commit, and yet each fails alone."""
    try:
        with database.write() as tx:
            outcomes = _record(tx, posts, give_up=False)
            _audit(tx, [(p.caller, each) for p, each in zip(posts, outcomes, strict=True)])
            return outcomes
    except UnavailableError:
        # It is nobody's fault, and a commit that was cut off may have happened.
        raise
    except Exception as error:
        if len(posts) == 1:
            return [error]
    return [_post_alone(database, each) for each in posts]


def _post_alone(database: Database, sent: Post) -> EventRecorded | Exception:
    try:
        return post_each(database, [sent])[0]
    except UnavailableError as error:
        return error


def post_all(database: Database, posts: Sequence[Post]) -> list[EventRecorded]:
    """All of one caller's posts, or none. The audit log gets an entry for each asset."""
    recorded = []
    with database.write() as tx:
        for index, outcome in enumerate(_record(tx, posts, give_up=True)):
            if isinstance(outcome, HeadwaterError):
                outcome.args = (f"events[{index}]: {outcome} No event was recorded.",)
                raise outcome
            recorded.append(outcome)
        by_asset = {each.event.asset.id: each for each in recorded}
        _audit(tx, [(posts[0].caller, each) for each in by_asset.values()])
    return recorded


def _record(
    tx: Transaction, posts: Sequence[Post], *, give_up: bool
) -> list[EventRecorded | HeadwaterError]:
    """With `give_up`, the posts after one that cannot be read are not looked at."""
    find = functools.cache(functools.partial(_find_asset, tx))
    read: list[OutsideEvent | HeadwaterError] = []
    for each in posts:
        try:
            read.append(_read(each, find))
        except HeadwaterError as error:
            read.append(error)
            if give_up:
                break
    sound = [each for each in read if isinstance(each, OutsideEvent)]
    outcomes = iter(post_events(tx, sound, datetime.now(UTC)))
    return [next(outcomes) if isinstance(each, OutsideEvent) else each for each in read]


def _read(sent: Post, find: Callable[[Caller, str | int], StoredAsset]) -> OutsideEvent:
    details = sent.details
    return checked_post(
        find(sent.caller, sent.asset),
        details.extra or {},
        details.partition_key,
        data_date=read_data_date(details.data_date),
        version=read_version(details.version),
        idempotency_key=sent.key,
    )


def _find_asset(tx: Transaction, caller: Caller, uri_or_id: str | int) -> StoredAsset:
    if isinstance(uri_or_id, str):
        return postable_asset(tx, caller, uri_or_id)
    asset = asset_with_id(tx, uri_or_id)
    _require_any_spelling(tx, caller, asset)
    return asset


def _audit(tx: Transaction, done: Sequence[tuple[Caller, EventRecorded | HeadwaterError]]) -> None:
    posted = [(by, each.event.asset.uri) for by, each in done if isinstance(each, EventRecorded)]
    audit_each(tx, "events post", posted)
