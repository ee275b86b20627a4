"""Metrics for Prometheus."""

from datetime import UTC, datetime

from fastapi import APIRouter, Depends, Response

from headwater.api.access import Store, viewer
from headwater.operations.metrics import measure

router = APIRouter(tags=["Monitor"], dependencies=[Depends(viewer)])


@router.get("/metrics", response_class=Response)
def metrics(database: Store) -> Response:
    """In Prometheus's text format."""
    # Imported on first use: most servers are never scraped.
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    from headwater.api.metric_families import Families

    with database.read() as tx:
        measured = measure(tx, datetime.now(UTC))
    return Response(generate_latest(Families(measured)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
