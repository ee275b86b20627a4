"""A trace, up and down, as the rows of one timeline."""

from datetime import datetime

from headwater.model.base import Record
from headwater.model.traces import Trace, TraceStep
from headwater.web.charts import TimeScale

STEPS_SHOWN = 40
"""In each direction."""


class Timeline(Record, frozen=True):
    before: list[TraceStep]
    """What led to the subject, in order of time."""
    after: list[TraceStep]
    """The subject, and the tree of what followed from it."""
    scale: TimeScale
    truncated: bool


def timeline_of(trace: Trace, now: datetime) -> Timeline:
    before = sorted((step for step in trace.upstream[1:] if not step.repeated), key=lambda s: s.at)
    after = [step for step in trace.downstream if not step.repeated]
    moments = [
        moment
        for step in (*before, *after)
        for moment in (step.at, (step.end_date or now) if step.kind == "run" else None)
    ]
    return Timeline(before, after, TimeScale(moments, now), trace.truncated)
