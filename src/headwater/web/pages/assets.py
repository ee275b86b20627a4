"""The list of assets, and one asset."""

from collections import Counter
from datetime import date, timedelta
from typing import Any

from fastapi import APIRouter, Depends, Response

from headwater.api.access import viewer
from headwater.model.events import StoredAsset
from headwater.operations.explain import explain_asset
from headwater.operations.freshness import asset_health
from headwater.operations.histories import CALENDAR_WEEKS, calendar_of, numeric_series
from headwater.operations.lookup import require_asset
from headwater.rules.checks import describe_checks
from headwater.store import histories
from headwater.store.database import Transaction
from headwater.store.listings import deliveries_of
from headwater.web.charts import calendar_cells, plot_of
from headwater.web.paging import Before, Number, backwards, numbered
from headwater.web.visits import Visiting

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])

_EVENTS_PER_PAGE = 20
_CHANGES_SHOWN = 5


@router.get("/assets")
def asset_list(visit: Visiting, q: str = "", state: str = "", page: Number = 1) -> Response:
    with visit.survey() as survey:
        found = survey.find_assets(q)
        chosen = [each for each in found if state in ("", each.state)]
        counts = Counter(each.state for each in found)
        shown = numbered(visit.to, chosen, page)
        return visit.page("assets", survey=survey, page=shown, counts=counts)


@router.get("/asset")
def asset_page(
    visit: Visiting,
    uri: str,
    data_date: date | None = None,
    until: date | None = None,
    plot: str = "",
    before: Before = None,
) -> Response:
    with visit.survey() as survey:
        tx = survey.tx
        asset = require_asset(tx, uri)
        health, standing = asset_health(tx, asset, _CHANGES_SHOWN), survey.asset(asset.uri)
        events = backwards(
            visit.to,
            lambda limit: histories.events_before(tx, before, limit, asset.id, data_date),
            lambda event: event.id,
            before,
            _EVENTS_PER_PAGE,
        )
        in_doubt = data_date or standing.state in ("late", "failed", "no_events")
        return visit.page(
            "asset",
            survey=survey,
            asset=asset,
            standing=standing,
            health=health,
            checks=list(describe_checks(health.policy)),
            explanation=in_doubt
            and explain_asset(visit.database, uri, visit.now, None, data_date, visit.effort),
            page=events,
            fates=deliveries_of(tx, events.rows),
            data_date=data_date,
            **_charts(tx, asset, until, plot),
        )


def _charts(tx: Transaction, asset: StoredAsset, until: date | None, key: str) -> dict[str, Any]:
    calendar, numbers = calendar_of(tx, asset, until), numeric_series(tx, asset)
    series = next((each for each in numbers if each.key == key), numbers[0] if numbers else None)
    return {
        "calendar": calendar,
        "cells": list(calendar_cells(calendar)) if calendar else [],
        "calendar_step": timedelta(weeks=CALENDAR_WEEKS),
        "numbers": numbers,
        "series": series,
        "plot": plot_of(series) if series else None,
    }
