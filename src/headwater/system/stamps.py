"""Telling whether a file or folder has changed since it was read."""

import os
import stat
import zlib

from headwater.model.forking import Stamp

_FOLDER = "folder:"


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return _FOLDER + _listing(path)
    except (OSError, ValueError):
        return None
    # The change time catches tools that put the old modification time back.
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_folder(stamp: Stamp) -> bool:
    return stamp is not None and stamp.startswith(_FOLDER)


def is_litter(name: str) -> bool:
    """Whether this is a name that editors, tools and Python leave beside a project's files."""
    return name.startswith((".", "#")) or name.endswith("~") or name == "__pycache__"


def _listing(folder: str) -> str:
    names = sorted(name for name in os.listdir(folder) if not is_litter(name))
    return f"{len(names)}:{zlib.crc32(os.fsencode('/'.join(names)))}"
