"""A virtual environment with providers, put there by Headwater's own command and kept."""

import fcntl
import hashlib
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "headwater-compat")


class NotInstalledError(Exception):
    pass


def bare_environment(folder):
    """Gives its Python, which also sees this environment's packages, Headwater among them."""
    venv.create(folder, clear=True, symlinks=True)
    [packages] = Path(folder).glob("lib/python*/site-packages")
    lines = (f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages())
    (packages / "outer.pth").write_text("".join(lines))
    return Path(folder, "bin/python")


def environment_with(requirements, cache=CACHE):
    """The Python of an environment that holds these lines of a requirements file."""
    text = "\n".join(requirements)
    folder = cache / f"providers-{hashlib.sha256(f'{sys.prefix} {text}'.encode()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            python = bare_environment(folder)
            (folder / "wanted.txt").write_text(text)
            command = [python, "-m", "headwater", "providers", "install", "-r", "wanted.txt"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode != 0:
                raise NotInstalledError(done.stderr[-1500:])
            (folder / "installed").touch()
    return folder / "bin/python"
