"""Sending all that a process prints or logs to a log file, with times added and secrets masked."""

import contextlib
import faulthandler
import io
import logging
import mmap
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from headwater.runner.tracebacks import authors_traceback
from headwater.sdk.masking import known_secrets, mask_text
from headwater.sdk.project_settings import airflow_setting

Sink = Callable[[bytes], object]

_MAX_LINE_CHARS = 1024 * 1024

_streams: list["_Lines"] = []
"""Kept here too, since a task may replace those in `sys`."""


def open_for_append(path: str) -> int:
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    try:
        return os.open(path, flags, 0o644)
    except FileNotFoundError:
        make_folder_of(path)
        return os.open(path, flags, 0o644)


def make_folder_of(path: str) -> None:
    """As a rule only the last folder is missing, and `makedirs` is slow to find that out."""
    folder = path.rpartition("/")[0]
    try:
        os.mkdir(folder)
    except OSError:
        os.makedirs(folder, exist_ok=True)


def open_log(path: str) -> None:
    """Make `path` this process's output, and that of the programs it starts."""
    descriptor = open_for_append(path)
    for standard in (1, 2):
        os.dup2(descriptor, standard)
    if descriptor > 2:
        os.close(descriptor)
    faulthandler.enable(2)


def close_log() -> None:
    """What is printed between two tasks belongs in the log of neither."""
    open_log(os.devnull)


def note(text: str) -> None:
    """One of the runner's own lines. Going through `logging` would cost a fork 80 copied pages."""
    if logging.root.level <= logging.INFO:
        _send(_to_output, f"{_stamp(time.time())} INFO {mask_text(text)}\n")


def _to_output(data: bytes) -> None:
    os.write(1, data)


def capture_output() -> None:
    """Send `print` and `logging` to whichever log is open. Forks inherit this."""
    capture(_to_output)


def capture(sink: Sink) -> None:
    """Send `print` and `logging` to `sink`, in whole lines."""
    before = {id(sys.stdout), id(sys.stderr), id(sys.__stdout__), id(sys.__stderr__)}
    sys.stdout, sys.stderr = _streams[:] = _Lines(sink, 1), _Lines(sink, 2)
    root = logging.getLogger()
    root.handlers = [h for h in root.handlers if id(getattr(h, "stream", None)) not in before]
    # Handlers made during the import hold the old streams, which mask nothing.
    for reference in getattr(logging, "_handlerList", ()):
        handler = reference()
        if type(handler) is logging.StreamHandler and id(handler.stream) in before:
            handler.stream = sys.stderr
    root.addHandler(_Records(sink))
    level = airflow_setting("logging", "logging_level", "INFO").upper()
    root.setLevel(logging.getLevelNamesMapping().get(level, logging.INFO))


def flush() -> None:
    """Write out any unfinished line."""
    for stream in _streams:
        stream.finish()
    if sys.__stdout__:
        with contextlib.suppress(OSError, ValueError):
            sys.__stdout__.flush()


def blot_out_secrets(path: str) -> None:
    """Overwrite those that went straight to the file, as a child process's output does.

    A pipe would mask them sooner, but would lose the last words of a crash, and hang native code
    that writes while it holds the interpreter's lock.
    """
    if not (secrets := known_secrets()):
        return
    pattern = b"|".join(re.escape(each.encode("utf-8", "backslashreplace")) for each in secrets)
    with (
        contextlib.suppress(OSError, ValueError),
        open(path, "r+b", buffering=0) as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        for start, end in [found.span() for found in re.finditer(pattern, text)]:
            os.pwrite(file.fileno(), b"*" * (end - start), start)


def _stamp(seconds: float) -> str:
    whole = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))
    return f"[{whole}.{int(seconds % 1 * 1000):03}Z]"


def _send(sink: Sink, text: str) -> None:
    # A full disk must not turn a task's work into a failure.
    with contextlib.suppress(OSError):
        sink(text.encode("utf-8", "backslashreplace"))


class _Records(logging.Handler):
    def __init__(self, sink: Sink) -> None:
        super().__init__()
        self._sink = sink

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = record.getMessage()
        except Exception:
            text = f"{record.msg} {record.args!r}"
        if record.exc_info and record.exc_info[1]:
            text += f"\n{authors_traceback(record.exc_info[1])}"
        if record.stack_info:
            text += f"\n{record.stack_info}"
        _send(self._sink, f"{_stamp(record.created)} {record.levelname} {mask_text(text)}\n")


class _Lines(io.TextIOBase):
    """A standard stream. Text is held until its line ends, so a secret in pieces is masked too."""

    encoding = "utf-8"
    errors = "backslashreplace"

    def __init__(self, sink: Sink, descriptor: int) -> None:
        self._sink = sink
        self._descriptor = descriptor
        self._unfinished: dict[int, str] = {}
        """By thread, since `print` writes a line in several calls."""
        self.name = "<stdout>" if descriptor == 1 else "<stderr>"
        self.buffer = _Bytes(self)

    def write(self, text: str) -> int:
        thread = threading.get_ident()
        held = self._unfinished.pop(thread, "") + text
        if "\n" in text or len(held) > _MAX_LINE_CHARS:
            *lines, held = mask_text(held).split("\n")
            if len(held) > _MAX_LINE_CHARS:
                lines, held = [*lines, held], ""
            stamp = _stamp(time.time())
            _send(self._sink, "".join(f"{stamp} {line}\n" for line in lines))
        if held:
            self._unfinished[thread] = held
        return len(text)

    def finish(self) -> None:
        for thread in list(self._unfinished):
            held = self._unfinished.pop(thread, "")
            _send(self._sink, f"{_stamp(time.time())} {mask_text(held)}\n")

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        self.finish()

    def reconfigure(self, **options: Any) -> None:
        """Scripts call this to get UTF-8 and line buffering, which this stream always has."""


class _Bytes(io.RawIOBase):
    def __init__(self, lines: _Lines) -> None:
        self._lines = lines

    def write(self, data: Any) -> int:
        self._lines.write(bytes(data).decode("utf-8", "replace"))
        return len(data)

    def fileno(self) -> int:
        return self._lines.fileno()

    def writable(self) -> bool:
        return True
