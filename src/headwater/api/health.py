"""Health, in the shape of Airflow's answer, which monitors already read."""

import asyncio
from datetime import UTC, datetime
from http import HTTPStatus

from fastapi import APIRouter, Depends, Response
from fastapi.responses import JSONResponse

from headwater.api.access import Store, anyone
from headwater.model.errors import HeadwaterError
from headwater.store.database import Database
from headwater.store.leases import current_lease

router = APIRouter(tags=["Monitor"], dependencies=[Depends(anyone)])

Health = dict[str, dict[str, str | None]]

# The scheduler starts and watches the processes that do the work of the other two.
_PARTS = ("scheduler", "triggerer", "dag_processor")


@router.get("/health")
@router.head("/health", include_in_schema=False)
async def health(database: Store) -> Response:
    """503 unless the store answers and a scheduler that has loaded the DAGs is taking turns."""
    report = await _report(database)
    is_well = report["scheduler"]["status"] == "healthy"
    return JSONResponse(report, HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE)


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


def _read_report(database: Database) -> Health:
    try:
        with database.read() as tx:
            lease, has_store = current_lease(tx), True
    except HeadwaterError:
        lease, has_store = None, False
    status = _status(lease is not None and lease.ready and lease.is_live(datetime.now(UTC)))
    beat = lease.heartbeat_at.isoformat() if lease else None
    parts = {part: {"status": status, f"latest_{part}_heartbeat": beat} for part in _PARTS}
    return {"metadatabase": {"status": _status(has_store)}, **parts}


def _status(is_well: bool) -> str:
    return "healthy" if is_well else "unhealthy"
