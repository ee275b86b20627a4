"""How much memory there is, and how much processes hold."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

import psutil

_HELD = re.compile(rb"^(?:Pss_Anon|Pss_Shmem):\s+(\d+) kB", re.MULTILINE)
_OOM_KILLS = re.compile(rb"^oom_kill (\d+)", re.MULTILINE)


def machine_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a container or a service is confined to less."""
    limits = [int(psutil.virtual_memory().total)]
    for line in _read(root / "proc/self/cgroup").decode(errors="replace").splitlines():
        _, controllers, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
        for folder in (Path(group), *Path(group).parents) if name else ():
            limit = _read(root / f"sys/fs/cgroup/{controllers}/{folder}/{name}").strip()
            if limit.isdigit():
                limits.append(int(limit))
    return min(limits)


def resident_bytes(pids: Iterable[int]) -> int:
    """Quick to read, and never less than `held_bytes`."""
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            total += psutil.Process(pid).memory_info().rss
    return total


def held_bytes(pids: Iterable[int]) -> int:
    """Pages that forks share count once, and mapped files not at all. It walks every page."""
    total = 0
    for pid in pids:
        if kilobytes := _HELD.findall(_read(Path(f"/proc/{pid}/smaps_rollup"))):
            total += sum(map(int, kilobytes)) * 1024
            continue
        with contextlib.suppress(psutil.Error):
            total += psutil.Process(pid).memory_full_info().uss
    return total


def offer_to_oom_killer(pid: int) -> None:
    """If memory runs out all the same, Linux ends this process before any of Headwater's own."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def oom_kills() -> int:
    """How many processes Linux has ended for lack of memory since it started."""
    found = _OOM_KILLS.search(_read(Path("/proc/vmstat")))
    return int(found[1]) if found else 0


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
