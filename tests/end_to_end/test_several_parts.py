"""Schedulers and servers as separate processes on PostgreSQL, which share no home."""

import signal
from contextlib import closing

import psutil
import psycopg
import pytest

from tests.support.parts import Parts
from tests.support.project import Project

DAGS = """
    import os, subprocess, time
    from pathlib import Path
    from headwater import DAG, Asset, Variable, task

    OUT = Path(os.environ["OUT"])

    with DAG("slow", schedule=[Asset("go")], on_success_callback=lambda _: print("called back")):
        @task(retries=1, retry_delay=0)
        def work(ti=None):
            print(f"begun try {ti.try_number}")
            subprocess.run(["echo", Variable.get("api_key", "no key")])
            (OUT / f"pid{ti.try_number}").write_text(str(os.getpid()))
            while not (OUT / "release").exists():
                time.sleep(0.02)
            print("last words")
        work()
"""
WRITE_LOCK = 0x48575F57


@pytest.fixture
def parts(postgres, tmp_path):
    with postgres.passing_database() as url, closing(Project(tmp_path, url)) as project:
        project.env |= {"HEADWATER_SECRET_KEY": "shared", "HEADWATER_TAKEOVER_SECONDS": "2"}
        project.write("slow.py", DAGS)
        with closing(Parts(project)) as made:
            yield made


def start_the_task(project, server):
    body = {"dataset_uri": "go"}
    project.wait_for(lambda: server.http.post("/api/v1/datasets/events", json=body).is_success)
    return pid_of_try(project, 1)


def pid_of_try(project, number):
    path = project.out / f"pid{number}"
    return int(project.wait_for(lambda: path.exists() and path.read_text()))


def log_of(project, server, number):
    [(run_id,)] = project.sql("SELECT run_id FROM dag_run")
    path = f"/api/v1/dags/slow/dagRuns/{run_id}/taskInstances/work/logs/{number}"
    return server.http.get(path, headers={"Accept": "text/plain"}).text


def leader(project):
    return [pid for (pid,) in project.sql("SELECT pid FROM lease")]


def freeze_with_the_write_lock(project, part):
    """It is frozen as it waits for the lock, which it is then given."""
    url = project.env["HEADWATER_DB"].replace("+psycopg", "")
    waiting = """
        SELECT 1 FROM pg_locks JOIN pg_stat_activity a USING (pid)
        JOIN scheduler s ON s.sessions = a.application_name
        WHERE s.pid = :pid AND objid = :lock AND granted = :granted
    """
    which = {"pid": part.process.pid, "lock": WRITE_LOCK}
    with psycopg.connect(url, autocommit=True) as holder:
        holder.execute(f"SELECT pg_advisory_lock({WRITE_LOCK}); NOTIFY headwater")
        project.wait_for(lambda: project.sql(waiting, granted=False, **which))
        part.process.send_signal(signal.SIGSTOP)


def test_a_standby_takes_over_from_a_frozen_a_killed_and_a_stopped_leader(parts):
    project = parts.project
    first, server = parts.scheduler("first"), parts.server("server")
    first.wait_to_say("This scheduler leads")
    second = parts.scheduler("second")
    server.wait_to_say("is up at")
    project.wait_for(lambda: server.http.get("/health").json().get("standbys", {}).get("ready"))
    assert 'headwater_schedulers{role="standby"} 1.0' in server.http.get("/metrics").text
    assert f"process {second.process.pid} on " in server.http.get("/").text
    task = start_the_task(project, server)
    why = server.http.get("/api/headwater/dags/slow/why").json()
    assert [each["pid"] for each in why["schedulers"]] == [first.process.pid, second.process.pid]

    freeze_with_the_write_lock(project, first)
    second.wait_to_say("This scheduler leads")
    pid_of_try(project, 2)
    first.process.send_signal(signal.SIGCONT)
    first.wait_to_say(f"Standing by: process {second.process.pid}")
    assert not psutil.pid_exists(task)
    (project.out / "release").touch()
    project.wait_for_runs("slow", "success")
    assert project.sql("SELECT try_number FROM task_instance") == [(2,)]
    project.wait_for(lambda: "the attempt was lost" in log_of(project, server, 1))
    assert "begun try 1" in log_of(project, server, 1)

    second.process.kill()
    first.wait_to_say("This scheduler leads", times=2)
    third = parts.scheduler("third")
    for name in ("release", "pid1"):
        (project.out / name).unlink()
    start_the_task(project, server)
    third.wait_to_say("Standing by")
    first.process.terminate()
    first.wait_to_say("no standby takes over")
    project.wait_for(lambda: "The scheduler is stopping" in server.http.get("/").text)
    assert server.http.get("/health").status_code == 503
    assert "headwater_scheduler_healthy 0.0" in server.http.get("/metrics").text
    assert "scheduler is stopping" in server.http.get("/api/headwater/dags/slow/why").text
    (project.out / "release").touch()
    assert first.process.wait(60) == 0
    project.wait_for_runs("slow", "success", "success")
    project.wait_for(lambda: server.http.get("/health").is_success)
    assert leader(project) == [third.process.pid]
    assert "Traceback" not in first.output() + second.output() + third.output()


def test_parts_wait_for_the_database_and_a_restart_of_it_loses_no_task(parts, postgres):
    project = parts.project
    postgres.stop()
    try:
        first, server = parts.scheduler("first"), parts.server("server")
        first.wait_to_say("waits for it")
        server.wait_to_say("waits for it")
        early = server.http.get("/api/v1/dags")
    finally:
        postgres.start()
    assert (early.status_code, early.headers["retry-after"]) == (503, "1")
    first.wait_to_say("This scheduler leads")
    second = parts.scheduler("second")
    start_the_task(project, server)
    second.wait_to_say("Standing by")

    postgres.stop()
    try:
        meanwhile = [server.http.get(path) for path in ("/api/v1/dags", "/health/server")]
        second.wait_to_say("waits for it")
        (project.out / "release").touch()
    finally:
        postgres.start()
    assert {(each.status_code, each.headers["retry-after"]) for each in meanwhile} == {(503, "1")}
    project.wait_for_runs("slow", "success")
    assert project.sql("SELECT try_number FROM task_instance") == [(1,)]
    assert leader(project) == [first.process.pid]
    project.wait_for(lambda: server.http.get("/health").is_success)

    project.sql("UPDATE alembic_version SET version_num = '9999'")
    first.process.kill()
    second.wait_to_say("from a newer release")
    assert second.process.wait(60) != 0
    assert leader(project) == [first.process.pid]


def test_servers_with_other_homes_read_logs_live_and_share_logins(parts):
    project = parts.project
    (project.dags / "airflow.cfg").write_text("[core]\nsensitive_var_conn_names = recipe\n")
    parts.scheduler("scheduler").wait_to_say("slow.py")
    one, keyless = parts.server("one"), parts.server("keyless", HEADWATER_SECRET_KEY="")
    one.wait_to_say("is up at")
    for key in ("api_key", "recipe"):
        one.http.post("/api/v2/variables", json={"key": key, "value": "hunter2-or-so"})
    assert one.http.get("/api/v2/variables/recipe").json()["value"] == "***"
    keyless.wait_to_say("lacks the key")
    refused = keyless.http.post("/api/v1/variables", json={"key": "k", "value": "v"})
    assert "HEADWATER_SECRET_KEY" in refused.json()["detail"]
    assert not (keyless.folder / "home" / "secret.key").exists()

    login = {"username": "admin", "password": project.env["HEADWATER_ADMIN_PASSWORD"]}
    token = one.http.post("/auth/token", json=login).json()["access_token"]
    bearer = {"Authorization": f"Bearer {token}"}
    assert keyless.http.get("/api/v2/dags", headers=bearer, auth=None).is_success

    start_the_task(project, one)
    project.wait_for(lambda: "begun try 1" in log_of(project, keyless, 1))
    [(run_id, instance)] = project.sql("SELECT run_id, id FROM task_instance")
    query = {"task": "work", "instance": instance, "try_number": 1}
    with one.http.stream("GET", f"/dags/slow/runs/{run_id}/log/stream", params=query) as stream:
        (project.out / "release").touch()
        assert "last words" in stream.read().decode()
    project.wait_for(lambda: "hunter2" not in log_of(project, one, 1))
    assert "last words" in project.cli("tasks", "logs", "slow", "work").stdout
    callbacks = "SELECT data FROM log_piece WHERE name LIKE '%callbacks.log'"
    project.wait_for(lambda: any(b"called back" in data for (data,) in project.sql(callbacks)))
