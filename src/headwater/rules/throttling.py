"""An allowance of failures that is used up quickly and comes back slowly."""

import ipaddress

from headwater.model.base import Record


class Allowance(Record, frozen=True):
    """Its state is one number: the time at which it will be whole again."""

    burst: int
    seconds_each: float

    def wait_seconds(self, whole_at: float, now: float) -> float:
        """How long until one more failure is allowed. Never more than `seconds_each`."""
        return max(whole_at - now - (self.burst - 1) * self.seconds_each, 0.0)

    def after_failure(self, whole_at: float, now: float) -> float:
        return max(whole_at, now) + self.seconds_each


def neighbourhood(address: str) -> str:
    """What counts as one caller: an IPv6 machine has a whole /64 to choose addresses from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
