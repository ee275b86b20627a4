"""1,000 DAG files of five tasks each: the first load, an edit, rest, and a restart.

The restart is timed to the first task of a run that waits for the file that sorts last.
"""

import time
from collections.abc import Iterator

from bench.dag_files import PRELUDE
from bench.figures import Figure, Target, timing
from bench.on_headwater import HeadwaterProject
from bench.trial import HEADWATERS, Trial
from bench.workloads import idle

SYSTEMS = HEADWATERS
FILES, EDITS = 1000, 9
_POLL_SECONDS = 0.02
DAG = """
with dag("link_{number}", [Asset("bench://in/{number}")]):
    steps = [stamping(f"step_{{n}}") for n in range(4)]
    steps.append(stamping("{last}", outlets=[Asset("bench://out/{number}")]))
    for before, after in zip(steps, steps[1:]):
        before >> after
"""


def measure(trial: Trial) -> Iterator[Figure]:
    project, count = trial.project(), trial.size(FILES, least=3)
    for number in range(count):
        _write(project, number, "last")
    began = time.time()
    with project.running():
        took, note = time.time() - began, f"{project.cpu_seconds():.1f} s of processor time"
        yield Figure("load all files", took, "s", targets=(Target(15),), note=note)
        project.wait_until_quiet()
        edits = [_edit(project, f"edit_{number}") for number in range(trial.rounds(EDITS))]
        yield timing("an edit is live", edits, Target(1000))
        idle.browse(project)
        yield from idle.at_rest(trial, project, Target(500))
    yield from _restart(project, count)


def _write(project: HeadwaterProject, number: int, last: str) -> None:
    project.write(f"link_{number:06}.py", PRELUDE + DAG.format(number=number, last=last))


def _edit(project: HeadwaterProject, task_id: str) -> float:
    """Until the store has the renamed task."""
    stored = f"SELECT 1 FROM asset_link WHERE dag_id = 'link_0' AND task_id = '{task_id}'"
    began = time.time()
    _write(project, 0, task_id)
    while not project.query(stored):
        project.check_health()
        time.sleep(_POLL_SECONDS)
    return time.time() - began


def _restart(project: HeadwaterProject, count: int) -> Iterator[Figure]:
    project.command("events", "post", f"bench://in/{count - 1}")
    began = time.time()
    with project.running():
        up_seconds = time.time() - began
        project.wait_for(lambda: project.count_stamps() > 0, "the first task")
        first = project.take_spans()[0]
    yield Figure("restart, to the first task", first.began - began, "s", targets=(Target(3),))
    yield Figure("restart, until it is up", up_seconds, "s", targets=(Target(3),))
