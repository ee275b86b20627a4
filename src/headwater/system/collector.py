"""Keeping the garbage collector's pauses short in a process that holds much for long."""

import gc

_MAX_WALKED_OBJECTS = 30_000
_YOUNG_OBJECTS = 10_000


def collect_seldom() -> None:
    """By default, the objects of a batch of events would each be walked several times."""
    gc.set_threshold(_YOUNG_OBJECTS)


def keep_pauses_short() -> None:
    """What is there now is never walked again, nor is any large lot that survives later.

    Such objects are still freed when the last reference goes, unless they form a cycle.
    """
    gc.freeze()
    collect_seldom()
    if _freeze_survivors not in gc.callbacks:
        gc.callbacks.append(_freeze_survivors)


def _freeze_survivors(phase: str, details: dict[str, int]) -> None:
    is_full = phase == "stop" and details["generation"] == 2
    if is_full and len(gc.get_objects(2)) > _MAX_WALKED_OBJECTS:
        gc.freeze()
