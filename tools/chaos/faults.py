"""What can be done to an installation, and a seeded plan of it."""

import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import psutil

from tools.chaos.cluster import CONTROL_HOSTS, WORKER_HOSTS, Cluster
from tools.chaos.installation import Installation
from tools.chaos.parts import Part

_SHORT_SECONDS = (0.3, 2.5)
_SHARE_OF_LONG = 0.15
_SHARE_OF_LEADER = 0.75
_MORE_SECONDS_FOR_A_DISK = 3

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
    for role in (*own, "zygote", "warm parent", "spare", "task"):
        actions[f"kill -9 {role}"] = partial(_kill, role)
        actions[f"SIGSTOP {role}"] = partial(_freeze, role)
    if site.disk is not None:
        actions["full disk"] = _fill_disk
    if isinstance(site, Cluster):
        actions |= _FOR_A_CLUSTER | (_FOR_A_NETWORK if site.disk is not None else {})
    return actions


def _choose(
    role: str, site: Installation, dice: random.Random
) -> tuple[Part, psutil.Process] | None:
    found = [(part, each) for part, each in site.processes(role) if not _is_frozen(each)]
    if role == "scheduler" and dice.random() < _SHARE_OF_LEADER:
        leader = site.leader()
        found = [(part, each) for part, each in found if part is leader]
    return dice.choice(found) if found else None


def _is_frozen(process: psutil.Process) -> bool:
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
    return f"{process.pid} of {part.name}" if _hold_still(part, [process], seconds) else None


def _hold_still(part: Part, processes: Sequence[psutil.Process], seconds: float) -> bool:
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
    """A store has some room set aside, so the disk stays full longer if no post was refused."""
    began, refused = time.monotonic(), site.client.setbacks["503"]

    def was_felt() -> bool:
        return site.client.setbacks["503"] > refused

    site.disk.keep_full(
        lambda: time.monotonic() - began > seconds + (0 if was_felt() else _MORE_SECONDS_FOR_A_DISK)
    )
    return "the logs and the store" if was_felt() else "the logs"


def _restart(
    name: str, number: signal.Signals, site: Cluster, dice: random.Random, seconds: float
) -> str | None:
    part = getattr(site, name)
    with part.lock:
        return part.name if _take_down(part, number, seconds) else None


def _wipe_redis(site: Cluster, dice: random.Random, seconds: float) -> str | None:
    with site.redis.lock:
        if not _take_down(site.redis, signal.SIGKILL, seconds):
            return None
        site.redis_dump.unlink(missing_ok=True)
    return site.redis.name


def _take_down(part: Part, number: signal.Signals, seconds: float) -> bool:
    if not part.is_ready:
        return False
    part.signal(part.family() if number == signal.SIGKILL else part.family()[:1], number)
    time.sleep(seconds)
    return True


def _freeze_service(name: str, site: Cluster, dice: random.Random, seconds: float) -> str | None:
    part = getattr(site, name)
    return part.name if _hold_still(part, part.family(), seconds) else None


def _cut_off_leader(site: Cluster, dice: random.Random, seconds: float) -> str | None:
    if (leader := site.leader()) is None:
        return None
    with site.network.cut_off(leader.host):
        time.sleep(seconds)
    return leader.host


def _cut_off_worker(site: Cluster, dice: random.Random, seconds: float) -> str:
    with site.network.cut_off(host := dice.choice(WORKER_HOSTS)):
        time.sleep(seconds)
    return host


def _hide_servers(site: Cluster, dice: random.Random, seconds: float) -> str:
    """The worker goes on taking messages from the broker."""
    with site.network.kept_apart([host := dice.choice(WORKER_HOSTS), *CONTROL_HOSTS]):
        time.sleep(seconds)
    return host


_FOR_A_CLUSTER: dict[str, Action] = {
    "restart PostgreSQL": partial(_restart, "postgres", signal.SIGINT),
    "kill -9 PostgreSQL": partial(_restart, "postgres", signal.SIGKILL),
    "SIGSTOP PostgreSQL": partial(_freeze_service, "postgres"),
    "kill -9 Redis, back to a snapshot": partial(_restart, "redis", signal.SIGKILL),
    "kill -9 Redis, losing its data": _wipe_redis,
    "SIGSTOP Redis": partial(_freeze_service, "redis"),
}
_FOR_A_NETWORK: dict[str, Action] = {
    "partition the leader's host": _cut_off_leader,
    "partition a worker": _cut_off_worker,
    "partition a worker from the servers": _hide_servers,
}
