"""Hosts, each a network namespace, on one switch. The trial's own namespace holds the switch."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.chaos.sandbox import run

_NAMES = "/run/netns"


class Loopback:
    """Stands in where namespaces cannot be made: every host is this one."""

    hub = "127.0.0.1"

    def address(self, host: str) -> str:
        return self.hub

    def on(self, host: str) -> list[str]:
        return []


class Network(Loopback):
    hub = "10.77.0.1"

    def __init__(self, hosts: Sequence[str]) -> None:
        self._hosts = list(hosts)
        self._cut, self._apart, self._lock = Counter[str](), Counter[str](), threading.Lock()
        Path(_NAMES).mkdir(exist_ok=True)
        run("mount -t tmpfs chaos", _NAMES)
        run("ip link add switch address 02:77:00:00:00:01 type bridge")
        run(f"ip address add {self.hub}/24 dev switch")
        run("ip link set switch up")
        for host in hosts:
            run(f"ip netns add {host}")
            run(f"ip link add {host} type veth peer name eth0 netns {host}")
            run(f"ip link set {host} master switch up")
            run(f"ip -n {host} address add {self.address(host)}/24 dev eth0")
            run(f"ip -n {host} link set eth0 up")
            run(f"ip -n {host} link set lo up")

    def address(self, host: str) -> str:
        return f"10.77.0.{self._hosts.index(host) + 10}"

    def on(self, host: str) -> list[str]:
        """What to put before a command, to run it with that host's network and name."""
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host]
        return ["ip", "netns", "exec", host, *named]

    def cut_off(self, host: str) -> contextlib.AbstractContextManager[None]:
        """Its packets vanish. Its link stays up, so that nobody is told."""
        return self._among(self._cut, [host])

    def kept_apart(self, hosts: Sequence[str]) -> contextlib.AbstractContextManager[None]:
        """They reach the hub, but not each other."""
        return self._among(self._apart, hosts)

    @contextlib.contextmanager
    def _among(self, group: Counter[str], hosts: Sequence[str]) -> Iterator[None]:
        """Partitions overlap, so each host's are counted."""
        self._count(group, hosts, 1)
        try:
            yield
        finally:
            self._count(group, hosts, -1)

    def _count(self, group: Counter[str], hosts: Sequence[str], change: int) -> None:
        with self._lock:
            for host in hosts:
                group[host] += change
                if self._cut[host]:
                    run(f"ip link set {host} nomaster")
                    continue
                run(f"ip link set {host} master switch")
                isolated = "on" if self._apart[host] else "off"
                run(f"ip link set {host} type bridge_slave isolated {isolated}")

    def close(self) -> None:
        for host in self._hosts:
            run(f"ip link delete {host}")
            run(f"ip netns delete {host}")
        run("ip link delete switch")
        run("umount", _NAMES)
