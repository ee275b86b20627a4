"""The base of callbacks that are objects with template fields."""

import copy
from collections.abc import Generator, Mapping
from typing import Any, Self

from headwater.sdk.context import Context
from headwater.sdk.logs import LoggingMixin
from headwater.sdk.templating import Templater


class BaseNotifier(LoggingMixin, Templater):
    context: Mapping[str, Any] = Context()

    def __init__(self, context: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self.context = context or Context()

    def notify(self, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define notify().")

    async def async_notify(self, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define async_notify().")

    def __call__(self, context: Mapping[str, Any]) -> None:
        rendered, scope = self._rendered(context)
        if type(self).notify is BaseNotifier.notify:
            import asyncio

            asyncio.run(rendered.async_notify(scope))
        else:
            rendered.notify(scope)

    def __await__(self) -> Generator[Any, None, None]:
        rendered, scope = self._rendered(self.context)
        return rendered.async_notify(scope).__await__()

    def _rendered(self, context: Mapping[str, Any]) -> tuple[Self, Context]:
        """A copy, so that a notifier called twice never renders what it rendered before."""
        rendered = copy.copy(self)
        scope = Context(context)
        scope.update({field: getattr(self, field) for field in self.template_fields})
        rendered.render_template_fields(scope)
        return rendered, scope
