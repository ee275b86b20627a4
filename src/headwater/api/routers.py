"""The routers of the REST API, in the order in which paths are tried."""

from headwater.api import description
from headwater.api.airflow import (
    assets,
    backfills,
    clearing,
    connections,
    dags,
    events,
    installation,
    instances,
    logs,
    marking,
    pools,
    queued_events,
    runs,
    tasks,
    variables,
    xcoms,
)
from headwater.api.own import events as own_events
from headwater.api.own import explaining, feed

REST_ROUTERS = (
    own_events.router,
    feed.router,
    explaining.router,
    description.router,
    # Before assets, whose last routes take any text for a URI or an id.
    events.router,
    queued_events.router,
    assets.router,
    dags.router,
    tasks.router,
    runs.router,
    # Before instances, whose last route takes any text for a map index.
    xcoms.router,
    logs.router,
    instances.router,
    clearing.router,
    marking.router,
    backfills.router,
    variables.router,
    connections.router,
    pools.router,
    installation.router,
)
