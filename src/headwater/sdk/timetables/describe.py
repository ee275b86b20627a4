"""The clock of a timetable as data, or as a `CustomTimetable` if its class is the author's own."""

import hashlib
from contextlib import suppress
from datetime import date, time, timedelta, tzinfo
from pathlib import Path

from headwater.model import timetables as data
from headwater.sdk.exceptions import AirflowTimetableInvalid
from headwater.sdk.timetables.assets import ClockWrapper
from headwater.sdk.timetables.base import BuiltInTimetable, Timetable

_ASKING = ("next_dagrun_info", "next_dagrun_info_v2")
_DATING = ("infer_manual_data_interval", "generate_run_id")
_PLAIN = (str, int, float, type(None), date, time, timedelta, tzinfo)


def describe_clock(timetable: Timetable) -> data.Timetable | None:
    timetable = clock_of(timetable)
    kind = type(timetable)
    if not _own_classes(timetable) and isinstance(timetable, BuiltInTimetable):
        return timetable.as_data()
    if not overrides(timetable, *_ASKING):
        inherits = isinstance(timetable, BuiltInTimetable | ClockWrapper)
        clockless = not timetable.can_be_scheduled or timetable.asset_triggered
        if clockless and not (inherits and overrides(timetable, *_DATING)):
            return None
        if not inherits:
            raise AirflowTimetableInvalid(
                f"The timetable {kind.__name__} never says when to run. Define next_dagrun_info."
            )
    classpath = f"{kind.__module__}.{kind.__qualname__}"
    return data.CustomTimetable(classpath, _fingerprint(timetable), str(timetable.summary))


def clock_of(timetable: Timetable) -> Timetable:
    """The timetable that answers questions about time: the inner one, if they are passed on."""
    if isinstance(timetable, ClockWrapper) and not overrides(timetable, *_ASKING, *_DATING):
        return timetable.timetable
    return timetable


def overrides(timetable: Timetable, *methods: str) -> bool:
    return any(name in vars(kind) for kind in _own_classes(timetable) for name in methods)


def _own_classes(timetable: Timetable) -> list[type]:
    ours = f"{__package__}."
    return [kind for kind in type(timetable).__mro__[:-1] if not kind.__module__.startswith(ours)]


def _fingerprint(timetable: Timetable) -> str:
    """Of its settings, and of the files that hold its methods."""
    digest = hashlib.sha256(_stable_text([timetable.serialize(), vars(timetable)]).encode())
    members = (member for kind in _own_classes(timetable) for member in vars(kind).values())
    for file in sorted({m.__code__.co_filename for m in members if hasattr(m, "__code__")}):
        with suppress(OSError):
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()[:16]


def _stable_text(value: object, depth: int = 6) -> str:
    """Like `repr`, without addresses or the order of sets, which differ between processes."""
    if isinstance(value, _PLAIN):
        return str(value)
    if isinstance(value, Timetable):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.items())
    if not depth or not isinstance(value, list | tuple | set | frozenset):
        return type(value).__name__
    parts = [_stable_text(part, depth - 1) for part in value]
    return repr(parts if isinstance(value, list | tuple) else sorted(parts))
