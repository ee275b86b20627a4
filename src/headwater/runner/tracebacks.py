"""Showing an error as its author needs it: their own frames, and a one-line reason."""

import os
import traceback

import jinja2

import headwater
from headwater.sdk.masking import mask_text

MAX_REASON_CHARS = 1000

_MACHINERY = tuple(
    os.path.dirname(module.__file__ or "") + os.sep for module in (headwater, jinja2)
)
# Without a frame of the author's, these are more likely our fault than theirs.
_SIGNS_OF_A_BUG = (AttributeError, NameError, AssertionError, IndexError, RecursionError)


def authors_traceback(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    pending = [summary]
    while pending:
        link = pending.pop()
        theirs = [frame for frame in link.stack if not frame.filename.startswith(_MACHINERY)]
        if theirs or not isinstance(error, _SIGNS_OF_A_BUG):
            link.stack = traceback.StackSummary.from_list(theirs)
        pending += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
    return "".join(summary.format()).rstrip()


def reason_of(error: BaseException) -> str:
    try:
        message = " ".join([str(error), *getattr(error, "__notes__", ())]).strip()
    except Exception:
        message = ""
    return as_reason(f"{type(error).__name__}: {message}" if message else type(error).__name__)


def as_reason(text: str) -> str:
    """Masked, on one line, short, and fit to be stored."""
    line = " ".join(mask_text(text).replace("\0", "").split())
    line = line.encode("utf-8", "backslashreplace").decode()
    return line if len(line) <= MAX_REASON_CHARS else f"{line[: MAX_REASON_CHARS - 3]}..."
