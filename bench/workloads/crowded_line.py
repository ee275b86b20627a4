"""The line of 20 DAGs among 10,000 others, with 20,000 assets and a million past events.

The others are real and unpaused, a hundred to a file: a tenth on a clock, the rest on assets.
A tenth of the events are on the line's own assets.
"""

import time
from collections.abc import Iterator

import sqlalchemy as sa

from bench import past
from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.on_headwater import HeadwaterProject
from bench.trial import HEADWATERS, Trial
from bench.workloads import line

SYSTEMS = HEADWATERS
FILES, DAGS_PER_FILE = 100, 100
CROWD = """
tomorrow = datetime.datetime.fromtimestamp({began} + 86400)
for n in range({first}, {first} + {count}):
    schedule = [Asset(f"bench://lake/{{2 * n - 1}}")] if n % 10 else "0 6 * * *"
    with DAG(f"crowd_{{n}}", schedule=schedule, start_date=tomorrow):
        stamping("link", outlets=[Asset(f"bench://lake/{{2 * n + i}}") for i in (0, 1)])
"""


def measure(trial: Trial) -> Iterator[Figure]:
    project, files = trial.project(), trial.size(FILES)
    length, began = min(line.LENGTH, trial.size(10 * line.LENGTH, least=3)), time.time()
    line.write_line(project, length)
    for number in range(files):
        text = CROWD.format(began=began, first=number * DAGS_PER_FILE, count=DAGS_PER_FILE)
        project.write(f"crowd_{number}.py", PRELUDE + text)
    with project.running():
        yield Figure("first start", time.time() - began, "s")
    events = _add_past(project, files)
    began = time.time()
    with project.running():
        yield Figure("restart, until it is up", time.time() - began, "s")
        project.wait_until_quiet()
        laps = [line.lap(project, length) for _ in range(trial.rounds(line.LAPS))]
        memory_mb = project.memory_mb()[0]
    small = Target(1.5, "other", ("line", line.HAND_OFF))
    note = f"{files * DAGS_PER_FILE:,} DAGs, {events:,} past events"
    yield timing("hand-off in the crowd", [gap for each in laps for gap in each], small, note=note)
    yield Figure("memory of the scheduler", memory_mb, "MB")


def _add_past(project: HeadwaterProject, files: int) -> int:
    with sa.create_engine(project.db_url, poolclass=sa.NullPool).begin() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size = -500000")
        past.add_past(connection, "crowd_", runs=9, events_per_outlet=5)
        past.add_past(connection, "link_", runs=50 * files, events_per_outlet=1)
    return project.query("SELECT count(*) FROM asset_event")[0][0]
