"""The role that each route states, read from its dependencies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.routing import iter_route_contexts

from headwater.api.access import ROLES_BY_DEPENDENCY
from headwater.model.access import Role


@dataclass(frozen=True, slots=True)
class RouteRole:
    path: str
    pattern: re.Pattern[str]
    methods: frozenset[str]
    """Empty for a mounted application, which takes any."""
    is_stated: bool
    role: Role | None
    """None if no login is needed."""

    def matches(self, method: str, path: str) -> bool:
        return (not self.methods or method in self.methods) and bool(self.pattern.match(path))


def route_roles(app: FastAPI) -> list[RouteRole]:
    """In the order in which the router tries them. Of several roles the highest holds."""
    found = []
    for route in iter_route_contexts(app.routes):
        stated = list(_stated_roles(getattr(route, "dependant", None)))
        role = max(filter(None, stated), key=list(Role).index, default=None)
        methods = frozenset(route.methods or ())
        found.append(RouteRole(route.path or "", route.path_regex, methods, bool(stated), role))
    return found


def _stated_roles(dependant: Dependant | None) -> Iterator[Role | None]:
    for each in dependant.dependencies if dependant else ():
        if each.call in ROLES_BY_DEPENDENCY:
            yield ROLES_BY_DEPENDENCY[each.call]
        yield from _stated_roles(each)
