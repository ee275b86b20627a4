"""What one task, one event and one DAG cost, under full load, for the estimate of the limits.

The write lock is sampled from outside. Statements and round trips are counted in a second pass,
through a relay, so that the relay is in no time. An event's costs include its being taken by a run.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil
import psycopg
import sqlalchemy as sa

from bench import estimate
from bench.dag_files import PRELUDE
from bench.figures import Figure
from bench.meters import LockMeter, Tap, postgresql_lock, sqlite_lock
from bench.on_headwater import HeadwaterProject
from bench.project import with_descendants
from bench.trial import HEADWATERS, POSTGRESQL, Trial
from bench.workloads import events, throughput

SYSTEMS = HEADWATERS
LINES, SINGLES, BATCHES, DAGS = 100, 4000, 20, 2000
MANY_DAGS = """
for number in range({count}):
    with dag(f"many_{{number}}", [Asset(f"bench://many/{{number}}")]):
        steps = [stamping(f"step_{{step}}") for step in range(4)]
        steps >> stamping("last", outlets=[Asset(f"bench://many/{{number + 1}}")])
"""

_Load = tuple[str, int, Callable[[], object]]
"""A unit, how many of it there are, and what makes them happen."""


def measure(trial: Trial) -> Iterator[Figure]:
    project = trial.project()
    with _loads(trial, project) as loads:
        for load in loads:
            yield from _times(project, load, trial.system == POSTGRESQL)
    if trial.system == POSTGRESQL:
        yield from _counts(trial, trial.project())
    count = trial.size(DAGS, least=100)
    few, many = (_scheduler_kb(trial.project(), each) for each in (1, 1 + count))
    yield Figure(estimate.DAG_MEMORY, (many - few) / count, "kB")


@contextlib.contextmanager
def _loads(trial: Trial, project: HeadwaterProject) -> Iterator[list[_Load]]:
    lines, singles, batches = trial.size(LINES), trial.size(SINGLES, 32), trial.size(BATCHES)
    tasks = lines * throughput.LENGTH

    def run_tasks() -> None:
        project.trigger("source")
        project.wait_for(lambda: project.count_stamps() > tasks, "the tasks")

    def post(how: Callable, count: int) -> None:
        how(project, token, count)
        events.wait_until_taken(project)

    lines_file = throughput.DAG.format(lines=lines, length=throughput.LENGTH)
    project.write("lines.py", PRELUDE + lines_file)
    with events.listening(project) as token:
        yield [
            (estimate.TASK, tasks, run_tasks),
            (estimate.SINGLE, singles, partial(post, events.post_singles, singles)),
            (
                estimate.BATCHED,
                batches * events.BATCH_SIZE,
                partial(post, events.post_batches, batches),
            ),
        ]


def _times(project: HeadwaterProject, load: _Load, on_postgresql: bool) -> Iterator[Figure]:
    unit, count, happen = load
    project.wait_until_quiet()
    with (_postgresql if on_postgresql else _sqlite)(project) as (is_held, read_store):
        before = _read_cpu(project, unit) | read_store()
        with LockMeter(is_held) as lock:
            happen()
        after = _read_cpu(project, unit) | read_store()
    spent = {key: after[key] - before[key] for key in before}
    spent[estimate.LOCK, "ms"] = 1000 * lock.held_seconds
    for (cost, measure), total in spent.items():
        yield Figure(estimate.cost_name(unit, cost), total / count, measure)


def _read_cpu(project: HeadwaterProject, unit: str) -> dict[tuple[str, str], float]:
    scheduler = psutil.Process(project.process.pid)
    readings = {
        (estimate.SCHEDULER_CPU, "ms"): _own_ms(scheduler),
        ("CPU of all of Headwater's processes", "ms"): 1000 * project.cpu_seconds(),
    }
    if unit != estimate.TASK:
        readings[estimate.SERVER_CPU, "ms"] = _own_ms(project.web_server())
    return readings


def _own_ms(process: psutil.Process) -> float:
    return 1000 * sum(process.cpu_times()[:2])


@contextlib.contextmanager
def _sqlite(project: HeadwaterProject) -> Iterator[tuple[Callable, Callable]]:
    def read() -> dict[tuple[str, str], float]:
        size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        return {("stored", "bytes"): project.query(size)[0][0]}

    with sqlite_lock(Path(sa.make_url(project.db_url).database)) as is_held:
        yield is_held, read


@contextlib.contextmanager
def _postgresql(project: HeadwaterProject) -> Iterator[tuple[Callable, Callable]]:
    def read() -> dict[tuple[str, str], float]:
        query = "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
        size, wal = connection.execute(query).fetchone()
        cpu_seconds = 0.0
        for process in with_descendants(sampler.ppid()):
            with contextlib.suppress(psutil.NoSuchProcess):
                cpu_seconds += sum(process.cpu_times()[:4]) if process != sampler else 0
        return {
            ("stored", "bytes"): size,
            (estimate.WAL, "bytes"): float(wal),
            (estimate.DATABASE_CPU, "ms"): 1000 * cpu_seconds,
        }

    with psycopg.connect(project.db_url.replace("+psycopg", ""), autocommit=True) as connection:
        sampler = psutil.Process(connection.info.backend_pid)
        yield postgresql_lock(connection), read


def _counts(trial: Trial, project: HeadwaterProject) -> Iterator[Figure]:
    url = sa.make_url(project.db_url)
    with contextlib.closing(Tap(url.port)) as tap:
        in_clear = {"sslmode": "disable", "gssencmode": "disable"}
        project.env["HEADWATER_DB"] = str(url.set(port=tap.port, query=in_clear))
        with _loads(trial, project) as loads:
            for unit, count, happen in loads:
                project.wait_until_quiet()
                statements, round_trips = tap.statements, tap.round_trips
                happen()
                made = {
                    "statements": tap.statements - statements,
                    estimate.TRIPS: tap.round_trips - round_trips,
                }
                for cost, total in made.items():
                    yield Figure(estimate.cost_name(unit, cost), total / count, "")


def _scheduler_kb(project: HeadwaterProject, count: int) -> float:
    project.write("many.py", PRELUDE + MANY_DAGS.format(count=count))
    with project.running():
        loaded = "SELECT count(*) FROM dag"
        project.wait_for(lambda: project.query(loaded) == [(count,)], "the DAGs to load")
        project.wait_until_quiet()
        return psutil.Process(project.process.pid).memory_info().rss / 1000
