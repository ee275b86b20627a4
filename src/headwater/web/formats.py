"""How values read on a page. Whatever gives `Markup` escapes all that it was given."""

import json
import re
from datetime import datetime, timedelta

from markupsafe import Markup, escape

from headwater.model.assets import AssetPointer, ByAlias
from headwater.model.explanations import Cause, Explanation
from headwater.model.options import CronTime
from headwater.operations.explain_chain import HARMLESS, NOT_FOLLOWED, PASSING, needs_a_person
from headwater.rules import phrases
from headwater.rules.option_values import write_duration
from headwater.rules.phrases import counted, instance_name

_TONES = {
    "good": "success fresh updated recovered consumed arrived carried sent",
    "bad": "failed broken",
    "late": "late upstream_failed up_for_retry",
    "wait": "waiting pending queued scheduled deferred up_for_reschedule incomplete",
    "busy": "running",
    "skip": "skipped dropped nothing_new",
    "off": "paused removed",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}
_CAUSE_TONES = {
    **dict.fromkeys(PASSING | HARMLESS | {"pool_full", "max_active_runs"}, "wait"),
    **dict.fromkeys(("starting", "running"), "busy"),
    **dict.fromkeys(("success", "updated"), "good"),
    **dict.fromkeys(("not_due", "no_schedule", "clock_finished"), "none"),
    "no_scheduler": "bad",
}
_LABELS = {"none": "Not started", "idle": "No runs", "up_for_reschedule": "Rescheduled"}
_MAX_SHOWN_CHARS = 100_000
# A time that is part of a run id stays as it is written.
_CODE_OR_TIME = re.compile(
    r"`([^`\n]+)`|(?<![\w/=-])(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?)(?: UTC|\+00:00)"
)


def tone(state: str | None) -> str:
    """One of eight, each with a colour and a shape."""
    return _TONE_OF.get(state or "", "none")


def cause_tone(cause: Cause) -> str:
    if cause.code in _CAUSE_TONES:
        return _CAUSE_TONES[cause.code]
    return "bad" if "failed" in cause.code or "broken" in cause.code else "late"


def is_cut(explanation: Explanation) -> bool:
    return any(cause.code == NOT_FOLLOWED.code for cause in explanation.causes)


def sure_root(explanation: Explanation) -> Cause | None:
    """A calm root proves nothing if part of the chain was not followed."""
    root = explanation.root_cause
    return root if root and (needs_a_person(root) or not is_cut(explanation)) else None


def label(state: str) -> str:
    return _LABELS.get(state, state.replace("_", " ").capitalize())


def moment(value: datetime | None, relative: bool = False) -> Markup:
    if value is None:
        return Markup('<span class="muted">&ndash;</span>')
    stamp = value.replace(tzinfo=None).isoformat(timespec="seconds")
    flag = " data-relative" if relative else ""
    return Markup(f'<time datetime="{stamp}Z"{flag}>{stamp.replace("T", " ")} UTC</time>')


def ago(value: datetime | None) -> Markup:
    return moment(value, relative=True)


def duration(seconds: float) -> str:
    return phrases.duration(max(seconds, 0)) if seconds < 172_800 else f"{seconds / 86_400:.1f} d"


def took(start: datetime | None, end: datetime | None) -> str:
    return duration((end - start).total_seconds()) if start and end else ""


def deadline(wait_until: timedelta | CronTime) -> str:
    if isinstance(wait_until, timedelta):
        return f"at most {write_duration(wait_until)}"
    return f"until {wait_until.expression} ({wait_until.zone})"


def shortened(text: str, limit_chars: int) -> str:
    """From the middle, as names that are alike differ at either end."""
    if len(text) <= limit_chars:
        return text
    head = limit_chars // 3
    return f"{text[:head]}…{text[head + 1 - limit_chars :]}"


def prose(text: str) -> Markup:
    """A reason, with its commands set as code and its times in the reader's zone."""
    pieces: list[str] = []
    position = 0
    for match in _CODE_OR_TIME.finditer(text):
        pieces += [escape(text[position : match.start()]), _marked_up(match)]
        position = match.end()
    return Markup("").join([*pieces, text[position:]])


def _marked_up(match: re.Match[str]) -> Markup:
    if match[1] is not None:
        return Markup("<code>{}</code>").format(match[1])
    try:
        return moment(datetime.fromisoformat(match[2]))
    except ValueError:
        return escape(match[0])


def as_json(value: object, indent: int | None = 2) -> str:
    return bounded(json.dumps(value, indent=indent, ensure_ascii=False, default=str))


def plain(value: object) -> str:
    """Text as it is, so that a rendered script keeps its lines; anything else as JSON."""
    return bounded(value) if isinstance(value, str) else as_json(value)


def bounded(text: str) -> str:
    more = len(text) - _MAX_SHOWN_CHARS
    return text if more <= 0 else f"{text[:_MAX_SHOWN_CHARS]}\n… and {more:,} more characters"


def is_alias(pointer: AssetPointer) -> bool:
    return isinstance(pointer, ByAlias)


def as_choices(names: list[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


FILTERS = {
    each.__name__: each
    for each in (
        *(tone, label, moment, ago, duration, took, counted, shortened, prose),
        *(as_json, plain, bounded, instance_name, cause_tone, is_alias, as_choices),
        *(is_cut, sure_root, deadline),
    )
}
