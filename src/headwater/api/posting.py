"""Posting an event as a caller, for every route that does."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Header
from pydantic import StrictInt

from headwater.api.access import Caller, Role, audit, require_may_post
from headwater.api.inputs import Body
from headwater.model.errors import InvalidError, NotFoundError
from headwater.model.events import StoredAsset
from headwater.model.happenings import EventRecorded
from headwater.operations.events import post_event
from headwater.operations.lookup import asset_with_uri
from headwater.rules.event_details import read_data_date, read_version
from headwater.rules.uris import normalise_uri
from headwater.store.database import Transaction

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
        require_may_post(caller, normalise_uri(uri))
        return asset_with_uri(tx, uri)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    except NotFoundError:
        raise NotFoundError(f"No asset has the URI {uri!r}.") from None


def post_as(
    tx: Transaction, caller: Caller, asset: StoredAsset, details: EventDetails, key: str | None
) -> EventRecorded:
    require_may_post(caller, asset.uri)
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
