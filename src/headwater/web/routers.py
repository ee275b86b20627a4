"""Every page's routes."""

from headwater.web.pages import (
    accounts,
    assets,
    dags,
    events,
    frame,
    graph,
    interventions,
    logs,
    overview,
    runs,
    settings,
    starting,
)

_MODULES = (
    *(frame, overview, graph, assets, events, dags, starting),
    *(runs, logs, interventions, settings, accounts),
)
PAGES = tuple(module.router for module in _MODULES)
