"""The base of every trigger, and the events that triggers yield."""

import abc
import sys
from collections.abc import AsyncIterator, Hashable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from headwater.model.assets import TriggerCall
from headwater.model.waits import Wait
from headwater.sdk import channel, findings, serde
from headwater.sdk.logs import LoggingMixin


@dataclass
class StartTriggerArgs:
    """How an operator with `start_from_trigger` defers in place of executing."""

    trigger_cls: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    next_kwargs: dict[str, Any] | None = None
    timeout: timedelta | None = None


@dataclass
class TriggerEvent:
    payload: Any

    def __repr__(self) -> str:
        return f"TriggerEvent<{self.payload!r}>"


@dataclass(repr=False)
class TaskEnding:
    """The payload of an event that ends its task without the task's code being resumed."""

    state: str
    xcoms: dict[str, Any]


class BaseTaskEndEvent(TriggerEvent):
    task_instance_state: str

    def __init__(self, *, xcoms: dict[str, Any] | None = None) -> None:
        super().__init__(self.task_instance_state)
        self.xcoms = xcoms


class TaskSuccessEvent(BaseTaskEndEvent):
    task_instance_state = "success"


class TaskFailedEvent(BaseTaskEndEvent):
    task_instance_state = "failed"


class TaskSkippedEvent(BaseTaskEndEvent):
    task_instance_state = "skipped"


class BaseTrigger(abc.ABC, LoggingMixin):
    """Waits, without blocking, in the one process that all waiting triggers share."""

    task_instance: Any = None
    trigger_id: str | None = None

    def __init__(self, **kwargs: Any) -> None:
        """Subclasses pass their leftover keywords up, as on Airflow."""

    @abc.abstractmethod
    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The class's dotted path, and the keywords that build this trigger again."""

    @abc.abstractmethod
    def run(self) -> AsyncIterator[TriggerEvent]:
        """An async generator. A deferred task is woken by its first event."""

    async def cleanup(self) -> None:
        """Runs after `run` has ended, for whatever reason."""

    async def on_kill(self) -> None:
        """Runs before `cleanup` when the waiting task is cleared, marked or timed out."""

    def native_wait(self) -> Wait | None:
        """The same wait in the scheduler's own terms, if it has any. Then `run` is not used."""
        return None

    def call(self) -> TriggerCall:
        classpath, kwargs = self.serialize()
        cls = type(self)
        try:
            encoded = serde.dumps(kwargs)
        except (TypeError, ValueError) as error:
            raise TypeError(f"The arguments of {cls.__name__} cannot be stored: {error}.") from None
        file = _dag_file_of(cls) if classpath.rpartition(".")[2] == cls.__name__ else None
        return TriggerCall(cls.__qualname__ if file else classpath, encoded, file)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def _dag_file_of(cls: type) -> str | None:
    """The file that defines `cls`, if it was loaded as a DAG file and not imported by name."""
    connected = channel.connected()
    source = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if connected is None or source is None:
        return None
    path = Path(source)
    folder = connected.settings.dags_folder
    if path.stem in (cls.__module__.rpartition(".")[2], "__init__"):
        return None
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None


class BaseEventTrigger(BaseTrigger):
    """A trigger that can watch an asset: each event that it yields is an event of the asset."""

    asset_state_store: Any = None

    def __init__(self, *, queue: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.queue = queue
        if queue is not None:
            findings.report(
                "ignored-argument",
                f"The queue of {type(self).__name__} has no effect: one process runs all triggers.",
                "Remove queue=.",
            )

    def shared_stream_key(self) -> Hashable | None:
        """If not None, events come from `filter_shared_stream(open_shared_stream(kwargs))`."""
        return None

    @classmethod
    def open_shared_stream(cls, kwargs: dict[str, Any]) -> AsyncIterator[Any]:
        raise NotImplementedError(f"{cls.__name__} has a shared_stream_key, so it must define this")

    def filter_shared_stream(
        self, shared_stream: AsyncIterator[Any]
    ) -> AsyncIterator[TriggerEvent]:
        name = type(self).__name__
        raise NotImplementedError(f"{name} has a shared_stream_key, so it must define this")
