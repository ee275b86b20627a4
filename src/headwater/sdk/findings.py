"""Notes on what a DAG file does that loads, but may not do what its author expects."""

import os
import sys
import sysconfig
from types import FrameType
from typing import NamedTuple

from headwater.model.findings import Finding

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (_PACKAGE, "<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))

_noted: dict[Finding, None] = {}


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None


def author_trail() -> tuple[Place, ...]:
    """The running lines, innermost first, that are not Headwater's, Python's or a package's."""
    trail = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_LIBRARIES):
            trail.append(Place(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return tuple(trail)


def running_module() -> str | None:
    """The path of the author's file whose top level is being run, the innermost if they nest."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if code.co_name == "<module>" and not code.co_filename.startswith(_LIBRARIES):
            return code.co_filename
        frame = frame.f_back
    return None


def author_place() -> Place:
    return next(iter(author_trail()), Place())


def line_in(file: str, trail: tuple[Place, ...]) -> int | None:
    """The innermost line of `trail` in `file`, a path relative to the DAGs folder."""
    return next((line for path, line in trail if f"/{path}".endswith(f"/{file}")), None)


def report(
    code: str,
    message: str,
    fix: str = "",
    *,
    place: Place | None = None,
    dag_id: str | None = None,
) -> None:
    """Note a finding at `place`, by default the author's running line. Repeats count once."""
    file, line = place or author_place()
    _noted[Finding(code, message, fix, file, line, dag_id)] = None


def take() -> list[Finding]:
    """What was noted since the last call. Files are absolute paths."""
    noted = list(_noted)
    _noted.clear()
    return noted
