"""Posting an event as a caller, for every route that does."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Header
from pydantic import StrictInt

from headwater.api.access import Caller, Role, audit, require_may_post
from headwater.api.inputs import Body
from headwater.model.errors import NotFoundError
from headwater.model.events import StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.operations.events import post_event
from headwater.operations.lookup import asset_with_uri
from headwater.rules.event_details import read_data_date, read_version
from headwater.rules.uris import normalise_uri
from headwater.store.database import Transaction
from headwater.store.spellings import spellings_of

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key")]


class EventDetails(Body):
    extra: dict[str, Any] | None = None
    data_date: str | None = None
    version: str | StrictInt | None = None
    partition_key: str | None = None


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


def post_as(
    tx: Transaction, caller: Caller, asset: StoredAsset, details: EventDetails, key: str | None
) -> EventRecorded:
    _require_any_spelling(tx, caller, asset)
    recorded = post_event(
        tx,
        asset,
        details.extra or {},
        datetime.now(UTC),
        details.partition_key,
        data_date=read_data_date(details.data_date),
        version=read_version(details.version),
        idempotency_key=key,
    )
    audit(tx, caller, "events post", asset.uri)
    return recorded
