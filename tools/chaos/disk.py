"""A small disk of the trial's own, which can be filled."""

import contextlib
import os
import time
from pathlib import Path

from tools.chaos.sandbox import run


class Disk:
    def __init__(self, folder: Path, megabytes: int) -> None:
        self._folder = folder
        run("mount -t tmpfs -o", f"size={megabytes}m,mode=755", "chaos", folder)

    def keep_full(self, seconds: float) -> None:
        """What others free meanwhile is taken too."""
        ballast = self._folder / "ballast"
        deadline = time.monotonic() + seconds
        with ballast.open("wb") as file:
            while time.monotonic() < deadline:
                space = os.statvfs(self._folder)
                with contextlib.suppress(OSError):
                    size = os.fstat(file.fileno()).st_size
                    os.posix_fallocate(file.fileno(), size, space.f_bavail * space.f_frsize)
                time.sleep(0.02)
            # A tmpfs gives space back only once no process has the file open.
            file.truncate(0)
        ballast.unlink(missing_ok=True)

    def close(self) -> None:
        run("umount --lazy", self._folder)
