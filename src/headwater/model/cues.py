"""What happens to tasks in a simulation, where none of their code runs."""

from datetime import date, timedelta
from typing import Any

from headwater.model.base import Record
from headwater.model.jobs import Outcome


class Cue(Record, frozen=True):
    """Of the cues that fit a task, the latest to say a thing decides it."""

    pattern: str
    """A DAG id or `dag_id.task_id`, with `*` and `?` as in a shell."""
    on: date | None = None
    """Only in runs with this data date, or, if they have none, that start on this day."""
    takes: timedelta | None = None
    outcome: Outcome | None = None
    tries: int | None = None
    """The outcome holds for this many tries; later ones succeed."""
    extra: dict[str, Any] | None = None
    version: str | None = None
