"""The SDK's only way to the outside. The runner connects it."""

from typing import Protocol, TypeVar

from headwater.model.queries import Query
from headwater.model.settings import RunnerSettings

A = TypeVar("A")


class Channel(Protocol):
    @property
    def settings(self) -> RunnerSettings: ...

    def ask(self, query: Query[A]) -> A:
        """Wait for the answer, or raise the `HeadwaterError` given in its place."""


_channel: Channel | None = None


def connect(channel: Channel | None) -> None:
    global _channel
    _channel = channel


def connected() -> Channel | None:
    """None outside a runner, as when a user's own test imports a DAG file."""
    return _channel


def ask(query: Query[A]) -> A:
    if _channel is None:
        raise RuntimeError(
            f"{type(query).__name__} needs Headwater's store, and this process has no way to it. "
            "Run the code with `headwater run`, `headwater up` or `headwater python`."
        )
    return _channel.ask(query)
