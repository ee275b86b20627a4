"""What a task's templates and function were seen to do, for `check` to weigh."""

from enum import StrEnum

from headwater.model.base import Record


class HabitKind(StrEnum):
    NEEDS_DATE = "needs_date"
    FIRST_ASSET = "first_asset"
    FIRST_EVENT = "first_event"
    UNQUOTED_IN_SHELL = "unquoted_in_shell"


class Habit(Record, frozen=True):
    kind: HabitKind
    text: str
    """The name or expression, as the author wrote it."""
    line: int | None = None
    """In the DAG's file, if that is known more closely than the task's own line."""
