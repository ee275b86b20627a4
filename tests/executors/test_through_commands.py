import contextlib

import psutil

from tests.support.executor import dag_file, is_alive

SLEEPER = """
    import os
    from airflow.sdk import DAG
    from airflow.providers.standard.operators.bash import BashOperator

    with DAG("sleeper"):
        BashOperator(
            task_id="sleep",
            bash_command='sleep 600 & echo $! > "$OUT/draft"; mv "$OUT/draft" "$OUT/pid"; wait',
            env={"OUT": os.environ["OUT"], "PATH": os.environ["PATH"]},
        )
"""


def test_check_prints_only_json_whatever_the_files_do(project):
    project.write("loud.py", dag_file("loud", "print('{'); os.system('echo [')"))
    project.write("asks_the_user.py", dag_file("never", "input('Go on?')"))
    project.write("crashes.py", dag_file("never", "os.abort()"))
    report = project.check(code=1)
    assert [dag["dag_id"] for dag in report["dags"]] == ["loud"]
    assert sorted((error["file"], error["line"]) for error in report["errors"]) == [
        ("asks_the_user.py", 3),
        ("crashes.py", 3),
    ]


def test_a_restart_ends_a_command_that_outlived_every_headwater_process(project):
    project.write("sleeper.py", SLEEPER)
    server = project.up()
    project.cli("dags", "trigger", "sleeper")
    project.wait_for((project.out / "pid").exists)
    sleep = psutil.Process(int((project.out / "pid").read_text()))
    try:
        scheduler = psutil.Process(server.process.pid)
        tree = [scheduler, *scheduler.children(recursive=True)]
        ours = [each for each in tree if each not in (sleep, sleep.parent())]
        # Stopped first, so that none of them gets to clean up after another.
        for action in (psutil.Process.suspend, psutil.Process.kill):
            for process in ours:
                action(process)
        server.process.wait()
        assert is_alive(sleep.pid)

        project.up()
        project.wait_for(lambda: not is_alive(sleep.pid))
        project.wait_for_runs("sleeper", "failed")
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            sleep.kill()
