"""Letting requests that come together share one trip to the store."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")

_MAX_LINGER_SECONDS = 0.02


class Shuttle(Generic[Q, A]):
    """One trip at a time takes all who wait.

    A trip always begins after its requests came, so it sees whatever was committed before them.
    """

    def __init__(
        self,
        trip: Callable[[list[Q]], Sequence[A | Exception]],
        *,
        may_block: bool = True,
        linger_seconds_each: float = 0.0,
    ) -> None:
        """`trip` gives each request its answer or its error. If it raises, all get that error.

        It runs in a thread if it `may_block`. Clients that have been answered often come straight
        back, so after a trip the next may linger for as many as there were, if there were several.
        """
        self._trip, self._may_block = trip, may_block
        self._linger_seconds_each = linger_seconds_each
        self._waiting: list[tuple[Q, asyncio.Future[A]]] = []
        self._driver: asyncio.Task[None] | None = None
        self._expected = 0
        self._is_full = asyncio.Event()

    async def ask(self, request: Q) -> A:
        answer: asyncio.Future[A] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if len(self._waiting) == self._expected:
            self._is_full.set()
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        return await answer

    async def _drive(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting, []
            outcomes = await self._travel([request for request, _ in taken])
            for (_, answer), outcome in zip(taken, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
            await self._linger(len(taken) + len(self._waiting))

    async def _travel(self, requests: list[Q]) -> Sequence[A | Exception]:
        try:
            if self._may_block:
                return await asyncio.to_thread(self._trip, requests)
            return self._trip(requests)
        except Exception as error:
            return [error] * len(requests)

    async def _linger(self, expected: int) -> None:
        seconds = min((expected - 1) * self._linger_seconds_each, _MAX_LINGER_SECONDS)
        if seconds:
            self._expected, self._is_full = expected, asyncio.Event()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_full.wait(), seconds)
