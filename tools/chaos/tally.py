"""Holding what the client was promised against what the tasks wrote. It never sees the store."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tools.chaos.workload import LAST_TASK, LISTENERS, PRODUCERS, Event


class Seen(NamedTuple):
    key: str
    event_id: int
    made_by_try: int | None


class Line(NamedTuple):
    """Each attempt writes one as it begins, and another when its work is done."""

    dag: str
    run: str
    task: str
    try_number: int
    events: tuple[Seen, ...]
    done: bool

    @property
    def attempt(self) -> str:
        return f"try {self.try_number} of {self.dag}.{self.task} in {self.run}"


Acknowledged = Mapping[Event, int]
"""With the id that the server gave each."""


class Testimony:
    """The file that the tasks append to."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self._lines: list[Line] = []

    def read(self) -> Sequence[Line]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for text in file.read().split(b"\n")[:-1]:
                self._offset += len(text) + 1
                fields = json.loads(text)
                fields["events"] = tuple(Seen(*each) for each in fields["events"])
                self._lines.append(Line(**fields))
        return self._lines


def tally(acknowledged: Acknowledged, lines: Sequence[Line]) -> dict[str, list[str]]:
    """Every list is empty if the promises held."""
    begun = [line for line in lines if not line.done]
    return {
        "lost": lost(acknowledged, lines),
        "consumed twice": list(_consumed_twice(begun)),
        "attempts run twice": [a for a, n in Counter(b.attempt for b in begun).items() if n > 1],
        "runs whose events changed": list(_changed(begun)),
        "events that nobody made": list(_unfounded(acknowledged, lines)),
    }


def lost(acknowledged: Acknowledged, lines: Iterable[Line]) -> list[str]:
    taken = {(line.dag, seen.key) for line in filter(_ends_its_run, lines) for seen in line.events}
    return [
        f"{event.key} never came through {dag}"
        for event in acknowledged
        for dag in LISTENERS[event.asset]
        if (dag, event.key) not in taken
    ]


def _ends_its_run(line: Line) -> bool:
    return line.done and line.task == LAST_TASK


def _consumed_twice(begun: Iterable[Line]) -> Iterator[str]:
    takers = defaultdict(list)
    for (dag, run), events in {(line.dag, line.run): line.events for line in begun}.items():
        for seen in events:
            takers[dag, seen.key].append(run)
    for (dag, key), runs in takers.items():
        if len(runs) > 1:
            yield f"{key} was taken by {dag} in {' and '.join(runs)}"


def _changed(begun: Iterable[Line]) -> Iterator[str]:
    versions = defaultdict(set)
    for line in begun:
        versions[line.dag, line.run].add(frozenset(line.events))
    return (f"{run} of {dag}" for (dag, run), sets in versions.items() if len(sets) > 1)


def _unfounded(acknowledged: Acknowledged, lines: Sequence[Line]) -> Iterator[str]:
    """A posted event must be the acknowledged one, and a task's must come from its last try."""
    ids = {(d, event.key): i for event, i in acknowledged.items() for d in LISTENERS[event.asset]}
    last_tries: dict[tuple[str, str], tuple[int, bool]] = {}
    for line in lines:
        for seen in line.events if line.task == LAST_TASK else ():
            known = last_tries.get((line.dag, seen.key), (0, False))
            last_tries[line.dag, seen.key] = max(known, (line.try_number, line.done))
    for dag, seen in dict.fromkeys((line.dag, seen) for line in lines for seen in line.events):
        if dag not in PRODUCERS:
            if ids.get((dag, seen.key)) != seen.event_id:
                yield f"{dag} got {seen.key} as event {seen.event_id}, which was not acknowledged"
        elif last_tries.get((PRODUCERS[dag], seen.key)) != (seen.made_by_try, True):
            yield f"{dag} got {seen.key} from try {seen.made_by_try}, which did not succeed"
