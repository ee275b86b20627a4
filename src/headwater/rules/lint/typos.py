"""Telling a mistyped URI from another asset with a similar name."""

import re
from collections.abc import Iterable

_SHORTEST_WORD = 3
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SERIAL = re.compile(rf"(?<![a-z])(?:{_MONTHS})(?![a-z])|(?:[-_./=]*(?<![a-z])[vq])?[-_./=:t]*\d+")


def likely_meant(uri: str, candidates: Iterable[str]) -> str | None:
    scored = [(edits, each) for each in candidates if (edits := _slips(uri, each)) is not None]
    return min(scored)[1] if scored else None


def _slips(one: str, other: str) -> int | None:
    """How many letters are wrong, if it is few enough, and of a kind, to be a slip."""
    if abs(len(one) - len(other)) > 3:
        return None
    one, other = one.lower(), other.lower()
    if one == other:
        return 0
    edits = _distance(*_differing_parts(one, other))
    if edits > 3 or (re.search(r"\d", one + other) and _unnumbered(one) == _unnumbered(other)):
        return None
    if _SERIAL.sub("#", one) == _SERIAL.sub("#", other):
        return None
    words, other_words = re.findall(r"[^\W_]+", one), re.findall(r"[^\W_]+", other)
    if "".join(words) == "".join(other_words):
        return edits
    if len(words) != len(other_words):
        return None
    pairs = [(a, b) for a, b in zip(words, other_words, strict=True) if a != b]
    return edits if all(_is_slip(a, b) for a, b in pairs) else None


def _is_slip(word: str, other: str) -> bool:
    """`team_a` and `team_b`, or `east` and `west`, are different words, not misspelt ones."""
    longer = max(len(word), len(other))
    if longer <= _SHORTEST_WORD:
        return longer == _SHORTEST_WORD and len(word) != len(other)
    edits = _distance(word, other)
    return edits == 1 or (edits == 2 and longer >= 8 and word[0] == other[0])


def _unnumbered(text: str) -> str:
    return _SERIAL.sub("", text)


def _differing_parts(one: str, other: str) -> tuple[str, str]:
    for _ in ("from the front", "from the back"):
        pairs = enumerate(zip(one, other, strict=False))
        same = next((i for i, (a, b) in pairs if a != b), min(len(one), len(other)))
        one, other = one[same:][::-1], other[same:][::-1]
    return one, other


def _distance(one: str, other: str) -> int:
    """Insertions, deletions, replacements and swaps of neighbours; anything past 3 is 4."""
    before: list[int] = []
    previous = list(range(len(other) + 1))
    for row, letter in enumerate(one, 1):
        current = [row]
        for column, against in enumerate(other, 1):
            best = (
                min(previous[column], current[-1], previous[column - 1] - (letter == against)) + 1
            )
            if row > 1 and column > 1 and (letter, one[row - 2]) == (other[column - 2], against):
                best = min(best, before[column - 2] + 1)
            current.append(best)
        if min(current) > 3:
            return 4
        before, previous = previous, current
    return min(previous[-1], 4)
