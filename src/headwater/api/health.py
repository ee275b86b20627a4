"""Health, in the shape of Airflow's answer, which monitors already read."""

import asyncio
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, Response
from fastapi.responses import JSONResponse

from headwater.api.access import Store, anyone
from headwater.model.errors import HeadwaterError
from headwater.model.remote import Fleet
from headwater.operations.workers import fleet
from headwater.store.database import Database
from headwater.store.leases import current_lease

router = APIRouter(tags=["Monitor"], dependencies=[Depends(anyone)])

Health = dict[str, dict[str, Any]]

# The scheduler starts and watches the processes that do the work of the other two.
_PARTS = ("scheduler", "triggerer", "dag_processor")


@router.get("/health")
@router.head("/health", include_in_schema=False)
async def health(database: Store) -> Response:
    """503 unless the store answers and a scheduler that has loaded the DAGs is starting work."""
    report = await asyncio.to_thread(_read_report, database, with_roles=True)
    is_well = report["scheduler"]["status"] == "healthy"
    return _answer(report, is_well)


@router.get("/health/server")
@router.head("/health/server", include_in_schema=False)
async def server_health(database: Store) -> Response:
    """For a load balancer: 503 only while the store is away. Events are taken with no scheduler."""
    store = (await _report(database))["metadatabase"]
    return _answer({"metadatabase": store}, store["status"] == "healthy")


def _answer(report: Health, is_well: bool) -> Response:
    if is_well:
        return JSONResponse(report)
    return JSONResponse(report, HTTPStatus.SERVICE_UNAVAILABLE, {"Retry-After": "1"})


@router.get("/api/v1/health")
async def airflow_health(database: Store) -> Health:
    """As on Airflow, the status is 200 whatever the body says."""
    return await _report(database)


@router.get("/api/v2/monitor/health")
async def airflow_3_health(database: Store) -> Health:
    report = await _report(database)
    for part in (report[name] for name in _PARTS):
        part["detailed_status"] = "healthy" if part["status"] == "healthy" else "down"
    return report


async def _report(database: Database) -> Health:
    """Not in the routes' threads, which may all be waiting for a stalled scheduler's lock."""
    return await asyncio.to_thread(_read_report, database)


def _read_report(database: Database, with_roles: bool = False) -> Health:
    try:
        with database.read() as tx:
            lease, has_store = current_lease(tx), True
            workers = fleet(tx, datetime.now(UTC)) if with_roles else Fleet()
    except HeadwaterError:
        lease, has_store, workers = None, False, Fleet()
    status = _status(lease is not None and lease.is_healthy(datetime.now(UTC)))
    beat = lease.heartbeat_at.isoformat() if lease else None
    parts = {part: {"status": status, f"latest_{part}_heartbeat": beat} for part in _PARTS}
    report: Health = {"metadatabase": {"status": _status(has_store)}, **parts}
    if with_roles and lease is not None and lease.schedulers:
        # Anyone may ask, so machines are counted and not named.
        standbys = [each for each in lease.schedulers if not each.leads]
        ready = sum(each.is_loaded for each in standbys)
        report["standbys"] = {"ready": ready, "loading": len(standbys) - ready}
    if workers.broker is not None:
        report["broker"] = {"status": _status(workers.broker.trouble is None)}
        report["workers"] = workers.counts
    return report


def _status(is_well: bool) -> str:
    return "healthy" if is_well else "unhealthy"
