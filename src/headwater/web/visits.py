"""One request for a page: who asks, what they may be shown, and the answer as HTML."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated, Any

import jinja2
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from headwater.api.access import Caller, Role, audit, link
from headwater.model.errors import ConflictError, HeadwaterError, InvalidError, NotFoundError
from headwater.operations.survey import Survey
from headwater.rules.clocks import describe_timetable
from headwater.rules.conditions import describe_condition, inputs_of
from headwater.rules.freshness import describe_rule
from headwater.store.database import Transaction
from headwater.web.documents import markdown
from headwater.web.formats import FILTERS
from headwater.web.links import Links
from headwater.web.site import Site

_QUESTIONS = 32


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("headwater.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    words = (describe_condition, describe_rule, describe_timetable, inputs_of, markdown)
    environment.filters |= FILTERS | {each.__name__: each for each in words}
    return environment


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.database = self.site.database
        self.caller: Caller | None = request.state.caller
        self.now = datetime.now(UTC)
        self.query = dict(request.query_params)
        self.to = Links(link(request, ""), getattr(request.state, "sent_path", "/"), self.query)

    @property
    def effort(self) -> int | None:
        """How far a chain of causes is followed, unless the reader asks for all of it."""
        return None if self.query.get("why") == "all" else _QUESTIONS

    def may(self, role: str) -> bool:
        return self.caller is not None and self.caller.has(Role(role))

    @contextmanager
    def survey(self) -> Iterator[Survey]:
        with self.database.read() as tx:
            yield Survey(tx, self.site.atlas)

    @contextmanager
    def change(self, action: str, subject: str) -> Iterator[Transaction]:
        """A write that the audit log records. `action` is the command's name."""
        assert self.caller is not None
        with self.database.write() as tx:
            yield tx
            audit(tx, self.caller, action, subject)

    def page(self, template: str, /, error: str | None = None, **values: Any) -> Response:
        """`error` is why a form was refused."""
        text = (
            _templates()
            .get_template(f"{template}.html")
            .render(values, visit=self, to=self.to, query=self.query, now=self.now, error=error)
        )
        # Authors' text may hold lone surrogates.
        body = text.encode(errors="backslashreplace")
        return HTMLResponse(body, HTTPStatus.BAD_REQUEST if error else HTTPStatus.OK)

    def submit(self, act: Callable[[], str], again: Callable[[str], Response]) -> Response:
        """Go to the address that `act` gives, or show the form again with what was wrong."""
        try:
            return go(act())
        except (InvalidError, ConflictError, NotFoundError) as error:
            return again(str(error))


def go(url: str) -> Response:
    return RedirectResponse(url, HTTPStatus.SEE_OTHER)


def tried(plan: Callable[[], Any]) -> tuple[Any, str | None]:
    """A preview, or why there can be none."""
    try:
        return plan(), None
    except HeadwaterError as error:
        return None, str(error)


def error_page(request: Request, status: int, message: str) -> Response:
    title = HTTPStatus(status).phrase
    if message == title:
        message = "Nothing is served at this address."
    response = Visit(request).page("error", code=status, title=title, message=message)
    response.status_code = status
    return response


async def _visit(request: Request) -> Visit:
    return Visit(request)


Visiting = Annotated[Visit, Depends(_visit)]
