"""How values read on a terminal. Users' text never reaches one as an escape sequence."""

import json
import re
from collections.abc import Iterable
from datetime import datetime

from headwater.model.base import utc
from headwater.model.findings import Finding, LoadError
from headwater.model.runs import Run
from headwater.rules.phrases import duration

STATE_COLOURS = {
    "success": "green",
    "consumed": "green",
    "running": "cyan",
    "failed": "red",
    "upstream_failed": "red",
    "broken": "red",
    "late": "red",
    "fresh": "green",
    "recovered": "green",
    "skipped": "magenta",
    "deferred": "blue",
    "up_for_reschedule": "blue",
    "up_for_retry": "yellow",
    "pending": "yellow",
    "dropped": "yellow",
    "paused": "yellow",
}

_DEEPEST_INDENT = 20

# Control characters but tab and newline, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text with whatever a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit_chars: int = 300) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit_chars else f"{line[: limit_chars - 3]}..."


def some_of(names: Iterable[str], limit: int = 5) -> str:
    listed = list(names)
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def indent(depth: int) -> str:
    """A chain too deep to indent goes on with its depth in figures."""
    return "  " * depth if depth <= _DEEPEST_INDENT else f"{'  ' * _DEEPEST_INDENT}[{depth}] "


def elapsed(start: datetime | None, end: datetime | None) -> str:
    return duration((end - start).total_seconds()) if start and end else ""


def moment(value: datetime) -> str:
    return f"{utc(value):%Y-%m-%d %H:%M:%S} UTC"


def cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case datetime():
            return moment(value)
        case dict():
            return json.dumps(value, ensure_ascii=False, default=str) if value else ""
        case list() | tuple():
            return ", ".join(cell(each) for each in value)
    return str(value)


def empty_run_note(run: Run) -> str:
    text = f"Run {run.run_id} of {run.dag_id} has no tasks"
    if run.logical_date is None:
        return f"{text}."
    return f"{text}: no task's start_date and end_date take in {moment(run.logical_date)}."


def place(problem: Finding | LoadError) -> str:
    """`file:line: `, as editors link it, or nothing."""
    if problem.file is None:
        return ""
    return f"{problem.file}:{problem.line}: " if problem.line else f"{problem.file}: "
