"""Ids and argument names: which are valid, and how a repeated id is numbered."""

import re
from collections.abc import Collection

from headwater.model.limits import MAX_ID_CHARS
from headwater.rules.suggestions import nearest

_ID = re.compile(r"[\w.-]+")
_NUMBERED = re.compile(r"(.*)__(\d+)")


def checked_id(kind: str, value: object) -> str:
    """`value` as a plain string, if it can be the id of a `kind`."""
    if not isinstance(value, str):
        raise TypeError(f"A {kind} id must be a string, not {value!r}.")
    text = str.__str__(value)
    if len(text) > MAX_ID_CHARS:
        raise ValueError(
            f"The {kind} id {text[:40]!r}... has {len(text)} characters. "
            f"Use at most {MAX_ID_CHARS}."
        )
    if not _ID.fullmatch(text):
        raise ValueError(
            f"{text!r} cannot be a {kind} id. "
            "Use only letters, digits, dashes, dots and underscores."
        )
    return text


def suggestion(unknown: Collection[str], known: Collection[str]) -> str:
    guesses = [guess for name in unknown if (guess := nearest(name, list(known))) and guess != name]
    return f"Did you mean {', '.join(map(repr, guesses))}?" if guesses else ""


def unknown_arguments(subject: str, unknown: Collection[str], known: Collection[str]) -> TypeError:
    """The error for keyword arguments that `subject` does not take. Values may be secret."""
    fix = suggestion(unknown, known) or "Remove it."
    return TypeError(f"{subject} has no argument {', '.join(map(repr, unknown))}. {fix}")


def _split(name: str) -> tuple[str, int]:
    numbered = _NUMBERED.fullmatch(name)
    return (numbered[1], int(numbered[2])) if numbered else (name, 0)


class UsedIds:
    """The ids that one DAG's tasks and groups share."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._highest: dict[str, int] = {}

    def __contains__(self, node_id: object) -> bool:
        return node_id in self._ids

    def add(self, node_id: str) -> None:
        self._ids.add(node_id)
        stem, number = _split(node_id)
        if number > self._highest.get(stem, 0):
            self._highest[stem] = number

    def next_free(self, label: str, *taken_ids: str) -> str:
        """`label__N`, with N above the number of every id that has the stem of a taken one."""
        highest = max(self._highest.get(_split(taken)[0], 0) for taken in taken_ids)
        return f"{_split(label)[0]}__{highest + 1}"
