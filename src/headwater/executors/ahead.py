"""What the scheduler makes use of in an executor that can fork ahead of need."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from headwater.executors.protocol import Code
from headwater.model.notices import ProcessId


@runtime_checkable
class ForksAhead(Protocol):
    def expect(self, ticket: int, tasks: Mapping[Code, int]) -> None:
        """When this ticket's job ends, so many tasks of each file are likely to start."""

    def take_spare(
        self, ticket: int, code: Code, shared: bool, log_path: str | None = None
    ) -> ProcessId | None:
        """As `fork`, if a process is waiting: the answer stands for `Forked`. Else it does nothing.

        Only if `shared` may it be one that has run other tasks. While it waits for its job, it
        may make the folder of `log_path`.
        """
