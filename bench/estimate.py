"""Where one scheduler and one database stop, worked out on paper from the workload `costs`."""

from collections.abc import Callable, Iterator, Sequence

from bench.results import Result
from bench.trial import POSTGRESQL, SQLITE

WORKLOAD = "costs"
TASK, SINGLE, BATCHED = UNITS = ("task", "event posted alone", "event in a batch")
SCHEDULER_CPU, SERVER_CPU, DATABASE_CPU = "scheduler CPU", "web server CPU", "PostgreSQL CPU"
LOCK, TRIPS, WAL = "write lock held", "round trips", "WAL written"
DAG_MEMORY = "DAG of five tasks: scheduler memory"
DISTANCE_MS, DISK_BYTES_A_SECOND, MEMORY_KB = 0.5, 100e6, 8e6
HEADINGS = ["limit", "worked out as", "tasks/s", "single posts/s", "events/s in batches"]

_Cost = Callable[[str], float]

_LIMITS: list[tuple[str, str, str, Callable[[_Cost], float]]] = [
    (SQLITE, "SQLite: the write lock", "1 / lock time", lambda cost: 1000 / cost(LOCK)),
    (POSTGRESQL, "PostgreSQL: the write lock", "1 / lock time", lambda cost: 1000 / cost(LOCK)),
    (
        POSTGRESQL,
        f"the same, {DISTANCE_MS} ms away",
        f"1 / (lock time + {DISTANCE_MS} ms for each round trip)",
        lambda cost: 1000 / (cost(LOCK) + DISTANCE_MS * cost(TRIPS)),
    ),
    (POSTGRESQL, "the scheduler's one core", "1 / CPU", lambda cost: 1000 / cost(SCHEDULER_CPU)),
    (POSTGRESQL, "one web server's core", "1 / CPU", lambda cost: 1000 / cost(SERVER_CPU)),
    (POSTGRESQL, "one core of PostgreSQL", "1 / CPU", lambda cost: 1000 / cost(DATABASE_CPU)),
    (
        POSTGRESQL,
        "PostgreSQL's disk",
        f"{DISK_BYTES_A_SECOND / 1e6:.0f} MB/s / WAL bytes",
        lambda cost: DISK_BYTES_A_SECOND / cost(WAL),
    ),
]


def cost_name(unit: str, cost: str) -> str:
    return f"{unit}: {cost}"


def rows(results: Sequence[Result]) -> Iterator[list[str]]:
    costs = {
        (each.system, each.figure.name): each.figure.value
        for each in results
        if (each.workload, each.scale) == (WORKLOAD, 1)
    }
    for system, limit, how, rate in _LIMITS:
        cells = [_rate(rate, costs, system, unit) for unit in UNITS]
        if any(cells):
            yield [limit, how, *cells]
    if (each_kb := costs.get((POSTGRESQL, DAG_MEMORY), 0)) > 0:
        dags = f"{_roughly(MEMORY_KB / each_kb)} DAGs of five tasks"
        yield [f"{MEMORY_KB / 1e6:.0f} GB for the scheduler", dags, "", "", ""]


def _rate(
    rate: Callable[[_Cost], float], costs: dict[tuple[str, str], float], system: str, unit: str
) -> str:
    """Empty if a cost was not measured, or was too small to be."""
    try:
        return _roughly(rate(lambda cost: costs[system, cost_name(unit, cost)]))
    except (KeyError, ZeroDivisionError):
        return ""


def _roughly(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.0f}"
