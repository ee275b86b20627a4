"""The starts and ends that are told to a lineage service."""

from datetime import datetime
from typing import Literal

from headwater.model.base import Record
from headwater.model.timetables import Interval

Transition = Literal["START", "COMPLETE", "FAIL", "ABORT"]


class TaskTry(Record, frozen=True):
    task_id: str
    map_index: int
    iteration: int
    try_number: int
    succeeded: bool = False


class Milestone(Record, frozen=True):
    """Of a run, or with `task` of one try in it. It is small: it holds no conf and no extra."""

    transition: Transition
    at: datetime
    dag_run_id: int
    dag_id: str
    run_id: str
    version_id: int
    run_began: datetime | None
    interval: Interval | None
    task: TaskTry | None = None
    reason: str | None = None
