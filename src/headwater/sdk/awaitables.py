"""The async twins of calls that wait for the store."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


async def off_loop(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call in a thread, so that the event loop's other work goes on."""
    import asyncio

    return await asyncio.to_thread(function, *args, **kwargs)
