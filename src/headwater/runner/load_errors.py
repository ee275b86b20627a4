"""Turning what went wrong in an import into an error with the author's file and line."""

import os
import traceback
from collections.abc import Sequence

from headwater.model.errors import HeadwaterError
from headwater.model.findings import LoadError

_OWN_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MAX_MESSAGE_CHARS = 4000
_MAX_TRACEBACK_CHARS = 20_000


def load_error(error: BaseException, file: str, path: str) -> LoadError:
    """`path` is the file's name in tracebacks. The line given is always one of that file."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == path]
    line = lines[-1] if lines else None
    message = _summary(error)
    if isinstance(error, SyntaxError) and error.filename == path:
        line = error.lineno or line
    elif elsewhere := _place_in_helper(error, frames, path):
        message += f" (at {elsewhere})"
    if line is None and isinstance(own_line := getattr(error, "line", None), int):
        line = own_line
    return LoadError(file, _sendable(message, _MAX_MESSAGE_CHARS), line, _format(error, path))


def _summary(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return (
            f"The import called sys.exit({error.code!r}). "
            "Raise an exception instead, or move the call into a task."
        )
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    if isinstance(error, HeadwaterError):
        return str(error)
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _place_in_helper(
    error: BaseException, frames: Sequence[traceback.FrameSummary], path: str
) -> str | None:
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    library = os.path.dirname(os.__file__)
    for name, line in reversed(places):
        if name == path:
            return None
        if not name.startswith(("<", _OWN_PACKAGE, library)) and "/site-packages/" not in name:
            return f"{os.path.relpath(name, os.path.dirname(path))}, line {line}"
    return None


def _format(error: BaseException, path: str) -> str:
    """The traceback from the DAG file's first frame on."""
    start = error.__traceback__
    while start is not None and start.tb_frame.f_code.co_filename != path:
        start = start.tb_next
    if start is None and not isinstance(error, SyntaxError):
        start = error.__traceback__
    report = traceback.TracebackException(type(error), error, start, compact=True)
    plumbing = ("<frozen importlib", os.path.join(_OWN_PACKAGE, "compat", ""))
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(plumbing)]
    return _sendable("".join(report.format()), _MAX_TRACEBACK_CHARS)


def _sendable(text: str, max_chars: int) -> str:
    if len(text) > max_chars:
        text = f"{text[: max_chars // 2]} ... {text[-max_chars // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
