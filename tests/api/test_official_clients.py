"""Airflow's own Python clients, on a real `headwater up`.

The two share an import name, so each is installed once into a folder of pytest's cache.
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.project import PASSWORD, PATIENCE_SECONDS, Project

DAGS = """
from datetime import datetime
from airflow.sdk import DAG, Asset, task
from airflow.providers.standard.operators.empty import EmptyOperator

for name in ("for_2", "for_3"):
    asset = Asset(f"s3://shop/{name}")
    with DAG(name, schedule=asset, tags=["shop"]):

        @task
        def count(triggering_asset_events):
            [[event]] = triggering_asset_events.values()
            print(f"counted {event.extra['rows']} rows")
            return event.extra["rows"]

        count()

with DAG("daily", schedule="@daily", start_date=datetime(2024, 1, 1)):
    EmptyOperator(task_id="nothing")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("clients"))) as project:
        project.write("shop.py", DAGS)
        project.write("broken.py", "from airflow.sdk import DAG\nraise ValueError('no')")
        yield project.up()


def installed(cache, version):
    folder = cache.mkdir("airflow-clients") / f"{version}-{sys.implementation.cache_tag}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft, wanted = Path(scratch, "client"), f"apache-airflow-client=={version}"
            pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--retries", "1"]
            done = subprocess.run([*pip, "--target", draft, wanted], capture_output=True, text=True)
            if done.returncode:
                pytest.skip(f"pip could not install {wanted}: {done.stderr.strip()[-300:]}")
            draft.rename(folder)
    return folder


@pytest.mark.parametrize("version", ["2.10.0", "3.3.2"])
def test_it_posts_an_event_sees_the_run_reads_its_log_and_clears_it(version, server, cache):
    script = Path(__file__).parent / "clients" / f"drive_with_{version[0]}.py"
    done = subprocess.run(
        [sys.executable, script, server.url, PASSWORD],
        env={"PYTHONPATH": str(installed(cache, version))},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.stdout == "done\n", done.stderr + server.output()[-2000:]
