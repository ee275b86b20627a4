"""The load of a file whose import ended its process, worked out from the stack that it left."""

import contextlib
import os
import re

from headwater.model.findings import LoadError
from headwater.model.loading import FileLoad
from headwater.model.settings import Settings

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)
_THREAD_HEADING = re.compile(r"^(?:Current thread|Thread) 0x\w+", re.MULTILINE)


def crashed_load(file: str, how: str, stack: str, overdue: bool, settings: Settings) -> FileLoad:
    """`stack` is what `faulthandler` wrote: innermost frame first, main thread last."""
    path = os.path.join(settings.runner.dags_folder, file)
    frames = [
        (_unescape(name), int(line))
        for thread in reversed(_THREAD_HEADING.split(stack))
        for name, line in _FRAME.findall(thread)
    ]
    if overdue or stack.startswith("Timeout"):
        message = (
            f"The import timed out after {settings.import_timeout_seconds:g} s. "
            "Move slow work into a task, or raise the setting import_timeout_seconds."
        )
    else:
        message = (
            f"The process that imported this file {how}. "
            "Move the code that ends or crashes it into a task."
        )
    line = next((line for name, line in frames if name == path), None)
    roots = tuple(os.path.join(root, "") for root in settings.runner.import_paths)
    helpers = {name for name, _ in frames if name.startswith(roots) and name != path}
    return FileLoad(
        file,
        errors=(LoadError(file, message, line, _THREAD_HEADING.sub("Thread", stack)),),
        source=_text_of(path),
        opened=tuple(sorted(helpers)),
    )


def _unescape(name: str) -> str:
    """`faulthandler` writes only ASCII."""
    return re.sub(
        r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))",
        lambda escape: chr(int(escape[escape.lastindex or 0], 16)),
        name,
    )


def _text_of(path: str) -> str:
    with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as text:
        return text.read()
    return ""
