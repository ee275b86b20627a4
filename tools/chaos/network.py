"""Hosts, each a network namespace, on one switch. The trial's own namespace holds the switch."""

import contextlib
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

    @contextlib.contextmanager
    def cut_off(self, host: str) -> Iterator[None]:
        """Its packets vanish. Its link stays up, so that nobody is told."""
        run(f"ip link set {host} nomaster")
        try:
            yield
        finally:
            run(f"ip link set {host} master switch")

    @contextlib.contextmanager
    def kept_apart(self, hosts: Sequence[str]) -> Iterator[None]:
        """They reach the hub, but not each other."""
        for host in hosts:
            run(f"ip link set {host} type bridge_slave isolated on")
        try:
            yield
        finally:
            for host in hosts:
                run(f"ip link set {host} type bridge_slave isolated off")

    def close(self) -> None:
        for host in self._hosts:
            run(f"ip link delete {host}")
            run(f"ip netns delete {host}")
        run("ip link delete switch")
        run("umount", _NAMES)
