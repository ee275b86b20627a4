"""The routers of the REST API, in the order in which paths are tried."""

from headwater.api import datasets, description
from headwater.api.own import events as own_events
from headwater.api.own import explaining, feed

REST_ROUTERS = (
    own_events.router,
    feed.router,
    explaining.router,
    description.router,
    datasets.router,
)
