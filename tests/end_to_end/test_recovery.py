"""Killed processes, Ctrl-C and a database that goes away: nothing is lost, doubled or left over."""

import contextlib
import os
import signal
from contextlib import closing

import psutil
import pytest

from tests.support.executor import is_alive
from tests.support.postgres import Postgres, find_programs
from tests.support.stage import Stage

RETRY = "retries=1, retry_delay=datetime.timedelta(0)"
WITH_CHILD = """
def with_child(**context):
    import subprocess
    note(context, child=subprocess.Popen(["sleep", "600"]).pid)
    wait_while_held(context)
"""


def write_pair(stage, name, retries="retries=0", body="consume"):
    """A producer that an event starts, and its consumer."""
    task = f"step('make', {body}, outlets=[b], {retries})"
    stage.write_dag(name, task, more="max_active_runs=1", before=WITH_CHILD)
    stage.write_dag(f"after_{name}", schedule=f"[Asset('test://{name}/b')]")


def begin(stage, name):
    """Start the producer, and give its note while it is held."""
    for dag_id in (name, f"after_{name}"):
        stage.wait_for_status(dag_id, "loaded")
    stage.hold(name)
    stage.post(name, "a1")
    return stage.wait_for_notes(name, 1)[0]


def family(server):
    return [child.pid for child in psutil.Process(server.process.pid).children(recursive=True)]


def wait_until_gone(stage, pids):
    stage.wait_for(lambda: not any(map(is_alive, pids)), f"the processes {pids} to end")


def kill_scheduler(server):
    server.kill()


def kill_everything(server):
    """Stopped first, so that none sees another die. The tasks' own commands are left running."""
    pids = [server.process.pid, *(p for p in family(server) if psutil.Process(p).name() != "sleep")]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    server.process.wait()


def test_a_killed_task_with_no_retry_fails_and_leaves_no_event_or_process(live):
    write_pair(live, "victim", body="with_child")
    note = begin(live, "victim")
    os.kill(note["pid"], signal.SIGKILL)
    live.wait_for_runs("victim", "failed")
    wait_until_gone(live, [note["child"]])
    assert len(live.notes("victim")) == 1
    assert live.events("test://victim/b") == []
    assert "SIGKILL" in live.log("victim", "make")


def test_a_killed_task_is_retried_with_the_same_triggering_events(live):
    write_pair(live, "survivor", RETRY)
    os.kill(begin(live, "survivor")["pid"], signal.SIGKILL)
    live.wait_for_notes("survivor", 2)
    live.release("survivor")
    live.wait_for_runs("after_survivor", "success")
    assert live.batches("survivor") == ["a1", "a1"]
    assert len(live.events("test://survivor/b")) == 1


@pytest.mark.parametrize("kill", [kill_scheduler, kill_everything])
def test_a_restart_after_a_crash_carries_on(own_on_both, kill):
    stage = own_on_both
    write_pair(stage, "retried", RETRY)
    write_pair(stage, "mail", body="with_child")
    stage.write_dag("half", schedule="a & b")
    server = stage.start()
    begin(stage, "retried")
    begin(stage, "mail")
    stage.post("retried", "a2")
    stage.post("half", "a1")
    before = family(server)
    kill(server)
    stage.command("events", "post", "test://half/b", "--extra", '{"label": "b2"}')

    stage.start()
    wait_until_gone(stage, before)
    stage.release("retried")
    stage.wait_for_runs("after_retried", "success", "success")
    stage.wait_for_runs("half", "success")
    stage.settle("retried")
    assert stage.batches("retried") == ["a1", "a1", "a2"]
    assert [note["try"] for note in stage.notes("retried")] == [1, 2, 1]
    assert len(stage.events("test://retried/b")) == 2
    assert stage.batches("half") == ["a1 b2"]
    assert (stage.run_states("mail"), len(stage.notes("mail"))) == (["failed"], 1)
    assert stage.run_states("after_mail") == []


def test_a_crash_amid_a_stream_of_hand_offs_loses_and_doubles_nothing(own):
    labels = [f"a{number:02}" for number in range(20)]
    write_pair(own, "busy", RETRY)
    server = own.start()
    begin(own, "busy")
    own.post("busy", " ".join(labels))
    own.release("busy")
    own.wait_for_notes("busy", 5)
    server.kill()
    own.start()
    own.wait_for_runs("busy", *["success"] * 21)
    own.settle("after_busy")
    first_tries = [n["events"][0]["extra"]["label"] for n in own.notes("busy") if n["try"] == 1]
    assert len(first_tries) == len(set(first_tries))
    assert sorted(set(own.batches("busy"))) == sorted(["a1", *labels])
    sources = [run_id for _, _, run_id in own.events("test://busy/b")]
    assert len(sources) == len(set(sources)) == len(own.run_states("after_busy")) == 21


def test_ctrl_c_lets_running_tasks_finish_and_the_next_start_does_the_rest(own):
    write_pair(own, "drained")
    server = own.start()
    begin(own, "drained")
    before = family(server)
    server.interrupt()
    own.wait_for(lambda: "Ctrl-C again" in server.output(), "the drain")
    own.release("drained")
    assert server.process.wait(60) == 0
    wait_until_gone(own, before)
    assert own.task_states("drained", "make") == ["success"]
    assert own.notes("after_drained") == []
    own.start()
    own.wait_for_runs("after_drained", "success")
    assert len(own.notes("drained")) == 1


def test_a_second_ctrl_c_stops_at_once(own):
    write_pair(own, "cut_short", body="with_child")
    server = own.start()
    begin(own, "cut_short")
    before = family(server)
    server.interrupt()
    own.wait_for(lambda: "Ctrl-C again" in server.output(), "the drain")
    server.interrupt()
    server.process.wait(60)
    wait_until_gone(own, before)
    assert own.task_states("cut_short", "make") == ["failed"]
    assert own.events("test://cut_short/b") == []
    assert "Traceback" not in server.output()


def test_a_second_up_on_the_same_home_is_refused_and_disturbs_nothing(live):
    write_pair(live, "undisturbed")
    begin(live, "undisturbed")
    refused = live.cli("up", live.dags, "--port", 0, code=1)
    assert "already" in refused.stderr
    assert str(live.home) in refused.stderr
    live.release("undisturbed")
    live.wait_for_runs("after_undisturbed", "success")
    assert len(live.notes("undisturbed")) == 1


def test_a_postgres_restart_under_a_running_scheduler_loses_nothing(tmp_path):
    if (programs := find_programs()) is None:
        pytest.skip("PostgreSQL is not installed: initdb was not found")
    with (
        closing(Postgres(programs, syncs=False)) as postgres,
        closing(Stage(tmp_path, postgres.new_database()).with_no_scenarios()) as stage,
    ):
        write_pair(stage, "patient")
        server = stage.start()
        begin(stage, "patient")
        postgres.stop()
        try:
            stage.release("patient")
            stage.wait_for(lambda: "waits for it" in server.output(), "the outage to be noticed")
            assert server.http.get("/health").status_code == 503
        finally:
            postgres.start()
        stage.wait_for_runs("after_patient", "success")
        stage.post("patient", "a2")
        stage.wait_for_runs("after_patient", "success", "success")
        assert stage.batches("patient") == ["a1", "a2"]
        assert server.http.get("/health").status_code == 200
