"""What can be done to an installation, and a seeded plan of it."""

import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import psutil

from tools.chaos.installation import Installation
from tools.chaos.parts import Part

_SHORT_SECONDS = (0.3, 2.5)
_SHARE_OF_LONG = 0.15
_SHARE_OF_LEADER = 0.75
_PATIENCE_WITH_A_DISK = 3

Action = Callable[[Installation, random.Random, float], str | None]
"""Takes how long the fault is to last. Names its victim, or gives None if there is none now."""


class Fault(NamedTuple):
    kind: str
    seconds: float
    seed: int


def plan(kinds: Sequence[str], count: int, longest: float, dice: random.Random) -> Iterator[Fault]:
    """Dealt like cards, so that no kind comes again before all have come."""
    deck: list[str] = []
    for _ in range(count):
        deck = deck or dice.sample(kinds, len(kinds))
        is_long = dice.random() < _SHARE_OF_LONG
        seconds = dice.uniform(*((longest / 2, longest) if is_long else _SHORT_SECONDS))
        yield Fault(deck.pop(), min(seconds, longest), dice.getrandbits(32))


def actions_for(site: Installation) -> dict[str, Action]:
    own = sorted({"server", *(part.role for part in site.own_parts())})
    actions: dict[str, Action] = {"kill -9 a whole machine": _kill_machine}
    for role in (*own, "zygote", "warm parent", "task"):
        actions[f"kill -9 {role}"] = partial(_kill, role)
        actions[f"SIGSTOP {role}"] = partial(_freeze, role)
    if site.disk is not None:
        actions["full disk"] = _fill_disk
    return actions


def _choose(
    role: str, site: Installation, dice: random.Random
) -> tuple[Part, psutil.Process] | None:
    found = [(part, each) for part, each in site.processes(role) if not is_frozen(each)]
    if role == "scheduler" and dice.random() < _SHARE_OF_LEADER:
        leader = site.leader()
        found = [(part, each) for part, each in found if part is leader]
    return dice.choice(found) if found else None


def is_frozen(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_STOPPED
    except psutil.NoSuchProcess:
        return False


def _kill(role: str, site: Installation, dice: random.Random, seconds: float) -> str | None:
    if (found := _choose(role, site, dice)) is None:
        return None
    part, process = found
    return f"{process.pid} of {part.name}" if part.signal([process], signal.SIGKILL) else None


def _freeze(role: str, site: Installation, dice: random.Random, seconds: float) -> str | None:
    if (found := _choose(role, site, dice)) is None:
        return None
    part, process = found
    return f"{process.pid} of {part.name}" if hold_still(part, [process], seconds) else None


def hold_still(part: Part, processes: Sequence[psutil.Process], seconds: float) -> bool:
    if not part.signal(processes, signal.SIGSTOP):
        return False
    time.sleep(seconds)
    part.signal(processes, signal.SIGCONT)
    return True


def _kill_machine(site: Installation, dice: random.Random, seconds: float) -> str | None:
    """All are stopped first, so that none sees another die and tidies up."""
    host = dice.choice(site.own_parts()).host
    families = [(part, part.family()) for part in site.own_parts() if part.host == host]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        count = sum(part.signal(family, number) for part, family in families)
    return f"{count} processes of {host}" if count else None


def _fill_disk(site: Installation, dice: random.Random, seconds: float) -> str:
    """A store has some room set aside, so the disk stays full until a post has been refused."""
    began, refused = time.monotonic(), site.client.setbacks["503"]

    def was_felt() -> bool:
        return site.client.setbacks["503"] > refused

    site.disk.keep_full(
        lambda: time.monotonic() - began > seconds * (1 if was_felt() else _PATIENCE_WITH_A_DISK)
    )
    return "the logs and the store" if was_felt() else "the logs"
