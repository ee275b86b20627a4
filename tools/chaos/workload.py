"""The events that are posted, and which of the DAGs in `dags/` must take each."""

import random
from typing import NamedTuple

LISTENERS = {
    "single": ("each",),
    "bulk": ("batch",),
    "left": ("both", "either"),
    "right": ("both", "either"),
    "head": ("first_hop", "second_hop"),
}
PRODUCERS = {"second_hop": "first_hop"}
"""The DAGs that get a key from another's task, and not from the client."""
LAST_TASK = "take"
_SHARES = {"single": 2, "bulk": 5, "left": 1, "right": 1, "head": 1}


class Event(NamedTuple):
    asset: str
    key: str


def draw_events(count: int, dice: random.Random, first: int = 0) -> list[Event]:
    assets = dice.choices(list(_SHARES), list(_SHARES.values()), k=count)
    return [Event(asset, f"{asset}-{number}") for number, asset in enumerate(assets, first)]


CLOSING_PAIR = (Event("left", "left-last"), Event("right", "right-last"))
"""Posted last and in one commit, so that the AND is left waiting for nothing."""
