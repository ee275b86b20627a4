"""Putting a finished file in its place, so that a crash leaves all of it or none."""

import errno
import os
from pathlib import Path

_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


def publish(draft: Path, target: Path, *, replace: bool) -> None:
    """Only its owner can read it. Without `replace`, one that is there raises `FileExistsError`."""
    draft.chmod(0o600)
    _sync(draft)
    if replace:
        draft.replace(target)
    else:
        _link(draft, target)
    _sync(target.parent)


def _link(draft: Path, target: Path) -> None:
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        target.touch(0o600, exist_ok=False)
        draft.replace(target)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
