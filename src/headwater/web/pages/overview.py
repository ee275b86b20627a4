"""The first page, search, and what is wrong with the files."""

from collections import Counter

from fastapi import APIRouter, Depends, Response

from headwater.api.access import viewer
from headwater.operations.concerns import (
    KINDS,
    ConcernKind,
    account_for,
    list_concerns,
    next_on_the_clock,
)
from headwater.store import dags, histories
from headwater.store.leases import current_lease
from headwater.web.paging import Number, numbered
from headwater.web.visits import Visiting, go

router = APIRouter(include_in_schema=False, dependencies=[Depends(viewer)])

_CONCERNS_PER_PAGE = 8
_ASIDES = 6
_FOUND_SHOWN = 15


@router.get("/")
def overview(visit: Visiting, show: ConcernKind | None = None, page: Number = 1) -> Response:
    with visit.survey() as survey:
        concerns = list_concerns(survey)
        chosen = [each for each in concerns if show in (None, each.kind)]
        shown = numbered(visit.to, chosen, page, _CONCERNS_PER_PAGE)
        counts = Counter(each.kind for each in concerns)
        return visit.page(
            "overview",
            survey=survey,
            counts={kind: counts[kind] for kind in KINDS},
            show=show,
            page=shown,
            accounts=account_for(survey, shown.rows, visit.now),
            lease=current_lease(survey.tx),
            upcoming=next_on_the_clock(survey, _ASIDES),
            events=histories.events_before(survey.tx, None, _ASIDES),
        )


@router.get("/search")
def search(visit: Visiting, q: str = "") -> Response:
    with visit.survey() as survey:
        found_dags, found_assets = survey.find_dags(q), survey.find_assets(q)
    if len(found_dags) == 1 and not found_assets:
        return go(visit.to.dag(found_dags[0].dag.dag_id))
    if len(found_assets) == 1 and not found_dags:
        return go(visit.to.asset(found_assets[0].asset.uri))
    return visit.page("search", q=q, dags=found_dags, assets=found_assets, most=_FOUND_SHOWN)


@router.get("/import-errors")
def import_errors(visit: Visiting, page: Number = 1) -> Response:
    with visit.database.read() as tx:
        errors = [(file, error) for file in dags.list_files(tx) for error in file.errors]
    return visit.page("import_errors", page=numbered(visit.to, errors, page, 20))


@router.get("/findings")
def findings(visit: Visiting, code: str = "", page: Number = 1) -> Response:
    with visit.database.read() as tx:
        found = visit.site.findings(tx)
    chosen = [each for each in found if code in ("", each.code)]
    codes = Counter(each.code for each in found).most_common()
    return visit.page("findings", page=numbered(visit.to, chosen, page), codes=codes, code=code)
