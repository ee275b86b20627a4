"""Letting requests that come together share one trip to the store."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")


class Shuttle(Generic[Q, A]):
    """One trip at a time, in a thread, takes all who wait. Nobody waits for it to fill.

    A trip always begins after its requests came, so it sees whatever was committed before them.
    """

    def __init__(self, trip: Callable[[list[Q]], Sequence[A | Exception]]) -> None:
        """`trip` gives each request its answer or its error. If it raises, all get that error."""
        self._trip = trip
        self._waiting: list[tuple[Q, asyncio.Future[A]]] = []
        self._driver: asyncio.Task[None] | None = None

    async def ask(self, request: Q) -> A:
        answer: asyncio.Future[A] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        return await answer

    async def _drive(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting, []
            try:
                outcomes = await asyncio.to_thread(self._trip, [request for request, _ in taken])
            except Exception as error:
                outcomes = [error] * len(taken)
            for (_, answer), outcome in zip(taken, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
