"""Runs a command with a scratch home and, where the system allows it, with no network."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


@functools.cache
def offline_prefix() -> tuple[str, ...]:
    if shutil.which("unshare"):
        for prefix in (("unshare", "-n"), ("unshare", "-rn")):
            if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
                return prefix
    return ()


def run(
    command: Sequence[str | Path],
    scratch: Path,
    environment: Mapping[str, str],
    log: Path,
    timeout_seconds: float | None = None,
) -> bytes | None:
    """Standard output, or None at the time-out. Standard error goes to `log`."""
    for folder in (scratch / "home", scratch / "tmp", log.parent):
        folder.mkdir(parents=True, exist_ok=True)
    variables = {
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "PATH": os.pathsep.join([str(Path(command[0]).parent), os.environ["PATH"]]),
        "LANG": "C.UTF-8",
        **environment,
    }
    with log.open("wb") as errors:
        process = subprocess.Popen(
            [*offline_prefix(), *command],
            cwd=scratch / "home",
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
    try:
        return process.communicate(timeout=timeout_seconds)[0]
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
