"""A small disk of the trial's own, which can be filled."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from tools.chaos.sandbox import run


class Disk:
    def __init__(self, folder: Path, megabytes: int) -> None:
        self._folder = folder
        run("mount -t tmpfs -o", f"size={megabytes}m,mode=755", "chaos", folder)

    def keep_full(self, is_enough: Callable[[], bool]) -> None:
        """What others free meanwhile is taken too."""
        ballast = self._folder / "ballast"
        with ballast.open("wb") as file:
            while not is_enough():
                space = os.statvfs(self._folder)
                with contextlib.suppress(OSError):
                    size = os.fstat(file.fileno()).st_size
                    os.posix_fallocate(file.fileno(), size, space.f_bavail * space.f_frsize)
                time.sleep(0.02)
        ballast.unlink()

    def close(self) -> None:
        run("umount --lazy", self._folder)
