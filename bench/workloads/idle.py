"""All processes at rest with 20 DAGs, each in its own file, the web server included.

On Headwater every DAG has run and the pages and the API have answered, 35 s before.
"""

import re
import time
from collections.abc import Iterator

import httpx

from bench.figures import Figure, Target
from bench.on_headwater import HeadwaterProject
from bench.project import Project, WorkloadError
from bench.trial import EVERY_SYSTEM, Trial
from bench.workloads import line

SYSTEMS = EVERY_SYSTEM
REST_SECONDS, MEASURED_SECONDS = 35, 30
TUNED_SECONDS = 10
"""A tuned Airflow lacks the round of parsing that comes every 30 s."""
PATHS = ("/health", "/", "/dags", "/dags/link_1", "/assets", "/graph", "/api/v2/dags")


def measure(trial: Trial) -> Iterator[Figure]:
    project, length = trial.project(), trial.size(line.LENGTH, least=3)
    line.write_line(project, length)
    with project.running():
        if not trial.on_airflow:
            line.lap(project, length)
            browse(project)
        project.wait_until_quiet()
        yield from at_rest(trial, project, Target(150), Target(0.5))


def browse(project: HeadwaterProject) -> None:
    link = re.search(r"http://\S+/auth/link\S+", project.log.read_text())[0]
    url = f"http://127.0.0.1:{project.port}"
    with httpx.Client(base_url=url, timeout=60, follow_redirects=True, trust_env=False) as client:
        for path in (link, *PATHS):
            if (status := client.get(path).status_code) != 200:
                raise WorkloadError(f"{path} answered {status}.")


def at_rest(trial: Trial, project: Project, memory: Target, *processor: Target) -> Iterator[Figure]:
    """With `--repeat 0`, which only tries the workload, there is no time to come to rest."""
    is_in_earnest = trial.on_airflow or trial.rounds(10) > 1
    time.sleep(REST_SECONDS if is_in_earnest and not trial.on_airflow else 0)
    seconds = TUNED_SECONDS if trial.system.endswith("-tuned") else MEASURED_SECONDS
    share = project.busy_share(seconds if is_in_earnest else 0.2)
    sizes = project.memory_mb()
    note = f"{len(sizes)} processes"
    yield Figure("idle memory (PSS)", sum(sizes), "MB", targets=(memory,), note=note)
    yield Figure("idle processor time", share * 100, "% of a core", targets=processor)
