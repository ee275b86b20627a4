"""When a run's deadline alerts fall due."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from headwater.model.definitions import Deadline, DeadlineAnchor
from headwater.model.runs import Run


def deadline_time(deadline: Deadline, run: Run, history: Sequence[Run]) -> datetime | None:
    """None if there is nothing to count from: no logical date, or too few earlier runs."""
    anchor = _anchor(deadline, run, history)
    return anchor and anchor + deadline.interval


def _anchor(deadline: Deadline, run: Run, history: Sequence[Run]) -> datetime | None:
    match deadline.anchor:
        case DeadlineAnchor.QUEUED_AT:
            return run.queued_at
        case DeadlineAnchor.LOGICAL_DATE:
            return run.logical_date
        case DeadlineAnchor.FIXED:
            return deadline.fixed
    spans = [r.end_date - r.start_date for r in history if r.start_date and r.end_date]
    if len(spans) < max(deadline.min_runs, 1):
        return None
    return run.queued_at + sum(spans, timedelta()) / len(spans)
