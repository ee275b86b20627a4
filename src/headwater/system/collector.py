"""Keeping the garbage collector's pauses short in a process that holds much for long."""

import gc

_MAX_WALKED_OBJECTS = 30_000


def keep_pauses_short() -> None:
    """What is there now is never walked again, nor is any large lot that survives later.

    Such objects are still freed when the last reference goes, unless they form a cycle.
    """
    gc.freeze()
    if _freeze_survivors not in gc.callbacks:
        gc.callbacks.append(_freeze_survivors)


def _freeze_survivors(phase: str, details: dict[str, int]) -> None:
    is_full = phase == "stop" and details["generation"] == 2
    if is_full and len(gc.get_objects(2)) > _MAX_WALKED_OBJECTS:
        gc.freeze()
