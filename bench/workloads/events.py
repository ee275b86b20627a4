"""Events posted over HTTP with a token, while a DAG listens and runs on them.

The DAG has one run at a time, which takes all the events that wait. Afterwards, every
acknowledged event must be in the store, and must have been taken by a run.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.on_headwater import HeadwaterProject
from bench.posting import Answer, post_all
from bench.project import WorkloadError
from bench.trial import HEADWATERS, Trial

SYSTEMS = HEADWATERS
URI, PATH = "bench://stream/orders", "/api/headwater/events"
SINGLES, CLIENTS = 10_000, 16
BATCHES, BATCH_SIZE, BATCH_CLIENTS = 100, 1000, 2
DAG = f"""
from headwater import When

with dag("listener", When(Asset("{URI}"), batch=True), max_active_runs=1):
    stamping("take")
"""


def measure(trial: Trial) -> Iterator[Figure]:
    yield from _singles(trial.project(), trial.size(SINGLES, least=2 * CLIENTS))
    yield from _batches(trial.project(), trial.size(BATCHES, least=2))


def _singles(project: HeadwaterProject, count: int) -> Iterator[Figure]:
    with listening(project) as token:
        began = time.perf_counter()
        answers = post_singles(project, token, count)
        seconds = time.perf_counter() - began
        wait_until_taken(project)
        note = project.memory_note()
    _verify(project, [json.loads(answer.body) for answer in answers], count)
    name = f"single posts from {CLIENTS} clients"
    rate = count / seconds
    yield Figure(name, rate, "events/s", samples=count, targets=(Target(1000),), note=note)
    yield timing("of those, until the answer", [answer.seconds for answer in answers])


def _batches(project: HeadwaterProject, batches: int) -> Iterator[Figure]:
    count = batches * BATCH_SIZE
    with listening(project) as token:
        began = time.perf_counter()
        answers = post_batches(project, token, batches)
        ended = time.perf_counter()
        wait_until_taken(project)
        lag, note = time.perf_counter() - ended, project.memory_note()
    _verify(project, [e for answer in answers for e in json.loads(answer.body)["events"]], count)
    name = f"batches of {BATCH_SIZE:,} from {BATCH_CLIENTS} clients"
    rate = count / (ended - began)
    yield Figure(name, rate, "events/s", samples=count, targets=(Target(10000),), note=note)
    yield Figure("of those, from the last answer until runs had taken all", lag, "s")


@contextmanager
def listening(project: HeadwaterProject) -> Iterator[str]:
    """Gives a token that may post."""
    project.write("listener.py", PRELUDE + DAG)
    with project.running():
        token = project.command("tokens", "create", "bench", "--prefix", URI).strip()
        project.wait_until_quiet()
        yield token


def post_singles(project: HeadwaterProject, token: str, count: int) -> list[Answer]:
    return post_all(project.port, PATH, token, map(_event, range(count)), CLIENTS)


def post_batches(project: HeadwaterProject, token: str, batches: int) -> list[Answer]:
    numbers = (range(each * BATCH_SIZE, (each + 1) * BATCH_SIZE) for each in range(batches))
    bodies = (b'{"events": [%s]}' % b", ".join(map(_event, some)) for some in numbers)
    return post_all(project.port, f"{PATH}/batch", token, bodies, BATCH_CLIENTS)


def wait_until_taken(project: HeadwaterProject) -> None:
    pending = "SELECT 1 FROM delivery WHERE dag_id = 'listener' AND state = 'pending' LIMIT 1"
    project.wait_for(lambda: not project.query(pending), "the listener to take every event")


def _event(number: int) -> bytes:
    return b'{"uri": "%s", "extra": {"number": %d}}' % (URI.encode(), number)


def _verify(project: HeadwaterProject, acknowledged: list[dict], count: int) -> None:
    rows = project.query(
        "SELECT asset_event.id, CAST(extra AS TEXT) FROM asset_event"
        " JOIN delivery ON event_id = asset_event.id WHERE state = 'consumed'"
    )
    stored = sorted((json.loads(extra)["number"], event_id) for event_id, extra in rows)
    told = sorted((each["extra"]["number"], each["id"]) for each in acknowledged)
    if stored != told or [number for number, _ in told] != list(range(count)):
        raise WorkloadError(
            f"{count:,} events were posted, {len(told):,} acknowledged and {len(stored):,} taken"
            " by runs, and they are not the same ones."
        )
