"""A small disk of the trial's own, which can be filled."""

import contextlib
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from tools.chaos.sandbox import run

_MB = 1024 * 1024


class Disk:
    def __init__(self, folder: Path, megabytes: int) -> None:
        self._folder, self._megabytes = folder, megabytes
        self._lock = threading.Lock()
        run("mount -t tmpfs -o", f"size={megabytes}m,mode=755", "chaos", folder)

    def keep_full(self, is_enough: Callable[[], bool]) -> None:
        """It is shrunk first, to have less to write. What others free meanwhile is taken too."""
        ballast = self._folder / "ballast"
        with self._lock:
            with contextlib.suppress(subprocess.CalledProcessError):
                self._resize(shutil.disk_usage(self._folder).used // _MB + 4)
            with ballast.open("wb") as file:
                while not is_enough():
                    with contextlib.suppress(OSError):
                        size = os.fstat(file.fileno()).st_size
                        os.posix_fallocate(file.fileno(), size, shutil.disk_usage(ballast).free)
                    time.sleep(0.02)
            ballast.unlink()
            self._resize(self._megabytes)

    def close(self) -> None:
        run("umount --lazy", self._folder)

    def _resize(self, megabytes: int) -> None:
        run("mount -o", f"remount,size={megabytes}m", self._folder)
