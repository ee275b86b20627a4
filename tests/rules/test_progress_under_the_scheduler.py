"""The decisions that reach beyond states: processes ended, runs woken, instances reshaped."""

from contextlib import closing

import psutil
import pytest

from tests.support.project import Project

DAGS = """
    import os, threading, time
    from datetime import timedelta
    from pathlib import Path
    from airflow.sdk import DAG, Asset, task, task_group

    OUT = Path(os.environ["OUT"])

    @task
    def hang(dag=None):
        (OUT / f"{dag.dag_id}.new").write_text(str(os.getpid()))
        (OUT / f"{dag.dag_id}.new").rename(OUT / f"{dag.dag_id}.pid")
        threading.Event().wait()

    @task
    def work(item=None):
        return item

    with DAG("hasty", fail_fast=True):
        @task
        def crash():
            while not (OUT / "hasty.pid").exists():
                time.sleep(0.01)
            raise RuntimeError("planned")
        [hang(), crash()] >> work()

    with DAG("slow", dagrun_timeout=timedelta(seconds=1)):
        hang() >> work()

    with DAG("ledger", schedule=[Asset("entries")]):
        @task(depends_on_past=True)
        def post():
            assert (OUT / "mended").exists()
        post()

    with DAG("fan"):
        @task
        def items():
            return list(range(int((OUT / "width").read_text())))
        work.expand(item=items())

    with DAG("looping"):
        @task_group
        def turn():
            work()
        def enough(loop):
            return loop.index >= int((OUT / "turns").read_text())
        turn.loop(max_iterations=5, until=enough) >> work()
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("progress"))) as project:
        project.write("dags.py", DAGS)
        yield project, project.up()


def test_fail_fast_ends_the_running_process_and_fails_the_run(live):
    project, _ = live
    project.cli("dags", "trigger", "hasty")
    project.wait_for_runs("hasty", "failed")
    assert project.task_states("hasty", "hang") == ["failed"]
    assert project.task_states("hasty", "work") == ["skipped"]
    pid = int((project.out / "hasty.pid").read_text())
    project.wait_for(lambda: not psutil.pid_exists(pid), "the task's process to end")


def test_a_run_times_out_with_nothing_else_to_wake_it(live):
    project, _ = live
    project.cli("dags", "trigger", "slow")
    project.wait_for_runs("slow", "failed")
    assert project.task_states("slow", "hang") == ["skipped"]


def test_an_asset_run_waits_until_the_failed_one_before_it_is_mended(live):
    project, server = live
    server.post("entries")
    project.wait_for_runs("ledger", "failed")
    server.post("entries")
    project.wait_for_runs("ledger", "failed", "running")
    assert "'post' (failed) in the previous run" in str(project.json("why", "ledger"))
    (project.out / "mended").touch()
    project.cli("tasks", "clear", "ledger", "--only-failed", "--yes")
    project.wait_for_runs("ledger", "success", "success")


def test_a_cleared_run_is_mapped_to_its_new_width(live):
    project, _ = live
    (project.out / "width").write_text("3")
    project.cli("dags", "trigger", "fan")
    project.wait_for_runs("fan", "success")
    (project.out / "width").write_text("1")
    project.cli("tasks", "clear", "fan", "items", "--downstream", "--yes")
    project.wait_for_task("fan", "work", "success", "removed", "removed")
    project.wait_for_runs("fan", "success")


def test_a_cleared_loop_drops_the_iterations_that_it_no_longer_needs(live):
    project, _ = live
    (project.out / "turns").write_text("3")
    project.cli("dags", "trigger", "looping")
    project.wait_for_runs("looping", "success")
    (project.out / "turns").write_text("2")
    project.cli("tasks", "clear", "looping", "--yes")
    project.wait_for_task("looping", "turn.work", "success", "success", "removed")
    project.wait_for_runs("looping", "success")
