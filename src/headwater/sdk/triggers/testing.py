"""Triggers that end at once, for trying out a deferrable operator."""

from collections.abc import AsyncIterator
from typing import Any

from headwater.sdk.triggers.base import BaseTrigger, TriggerEvent


class SuccessTrigger(BaseTrigger):
    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        yield TriggerEvent(True)


class FailureTrigger(SuccessTrigger):
    async def run(self) -> AsyncIterator[TriggerEvent]:
        raise ValueError("FailureTrigger always fails.")
        yield  # Makes this a generator, as a trigger's `run` must be.
