"""The operator that does nothing."""

from typing import Any

from headwater.sdk.context import Context
from headwater.sdk.operator import BaseOperator


class EmptyOperator(BaseOperator):
    """A point in the graph at which to join or split. It succeeds without a process."""

    inert = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        steps = ("pre_execute", "execute", "post_execute")
        if any(getattr(cls, step) is not getattr(EmptyOperator, step) for step in steps):
            cls.inert = False

    def execute(self, context: Context) -> Any:
        return None
