"""The base of operators whose work is a coroutine."""

from typing import Any

from headwater.sdk.context import Context
from headwater.sdk.operator import BaseOperator


class BaseAsyncOperator(BaseOperator):
    """Override `aexecute`. It runs on an event loop of its own, in the task's process."""

    @property
    def is_async(self) -> bool:
        return True

    async def aexecute(self, context: Context) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `async def aexecute`.")

    def execute(self, context: Context) -> Any:
        import asyncio

        return asyncio.run(self.aexecute(context))
