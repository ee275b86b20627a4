"""The known name nearest to a mistyped one."""

import difflib
from collections.abc import Iterable

_LONGEST_COMPARED_CHARS = 2000


def nearest(word: str, known: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The closest of `known`, ignoring case. With a `cutoff` of 0, however far off it is."""
    by_folded = {name.casefold(): name for name in sorted(known, reverse=True)}
    folded = word[:_LONGEST_COMPARED_CHARS].casefold()
    matches = difflib.get_close_matches(folded, by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], *, otherwise: str = "") -> str:
    """A sentence to append to an error, with its leading space, or nothing."""
    match = nearest(word, known)
    if match is not None:
        return f" Did you mean {match!r}?"
    return f" {otherwise}" if otherwise else ""
