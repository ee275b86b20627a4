"""The part of the board that is about workers."""

from dataclasses import dataclass, field
from datetime import datetime

from headwater.model.definitions import TaskDefinition
from headwater.model.remote import Assignment, Worker
from headwater.model.runs import Run


@dataclass(slots=True)
class Outpost:
    """An assignment. Times are counted in rounds, so that no clock's jump can rescue anything."""

    assignment: Assignment
    run: Run
    task: TaskDefinition
    token: str = ""
    """Until it is claimed. The store has only its digest."""
    sent_in_round: int = 0
    beats: int | None = None
    silent_rounds: int = 0

    @property
    def subject(self) -> tuple[str, str]:
        return self.run.dag_id, self.run.run_id


@dataclass(slots=True)
class Outposts:
    by_instance: dict[int, Outpost] = field(default_factory=dict)
    """Those that are not claimed are in the order of their latest messages."""
    workers: dict[str, Worker] = field(default_factory=dict)
    round: int = 0
    round_at: datetime | None = None
    next_round: datetime | None = None
    pulses: int | None = None
    rounds_without_pulse: int = 0
    broker_trouble: str | None = None
    resting: dict[tuple[str, str], int] = field(default_factory=dict)
    """By DAG and queue, after a worker has declined: the round in which to offer more."""
    secrets_mark: str = ""
