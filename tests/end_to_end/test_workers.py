"""Real Celery workers on a real Redis. The tests share one installation, and leave it whole."""

import shutil
import signal
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.support.executor import is_alive
from tests.support.parts import Parts
from tests.support.project import PASSWORD, free_port
from tests.support.redis import PROGRAM, Redis
from tests.support.stage import Stage
from tests.support.workers import Worker

RETRY = "retries=1, retry_delay=datetime.timedelta(0)"
WHERE = """
import os, subprocess
def where(**context):
    child = subprocess.Popen(["sleep", "600"]).pid
    secrets = [name for name in os.environ if name in ("HEADWATER_BROKER_URL", "HEADWATER_DB")]
    note(context, worker=os.environ.get("WORKER"), child=child, secrets=secrets)
    print("said while running")
    wait_while_held(context)
"""
EVERYTHING = """
    import datetime, os, pathlib, subprocess, time
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
    from airflow.sdk import DAG, Asset, BaseOperator, PokeReturnValue, Variable, task

    OUT, NOW = pathlib.Path(os.environ["OUT"]), datetime.timedelta(0)
    AT_IMPORT = Variable.get("at_import", "unset")

    def keep(name, value=""):
        with (OUT / name).open("a") as file:
            file.write(f"{value}\\n")

    class Sleeper(BaseOperator):
        def execute(self, context):
            self.defer(trigger=TimeDeltaTrigger(NOW), method_name="wake", kwargs={"word": "woke"})

        def wake(self, context, event, word):
            keep("deferred", word)

    with DAG("everything", schedule=None):
        @task
        def numbers():
            Variable.set("at_import", "set")
            Variable.set("api_secret", "hunter2hunter2")
            subprocess.run(["echo", "the secret is", Variable.get("api_secret")])
            return [1, 2, 3]

        @task
        def double(number):
            return 2 * number

        @task(outlets=[Asset("test://after/a")])
        def total(values):
            keep("total", (sum(values), AT_IMPORT, os.environ["WORKER"]))

        @task(retries=1, retry_delay=NOW, on_retry_callback=lambda context: keep("retried"))
        def flaky(ti=None):
            assert ti.try_number == 2

        @task(execution_timeout=datetime.timedelta(seconds=0.1), retries=1, retry_delay=NOW)
        def slow(ti=None):
            time.sleep(600 * (ti.try_number == 1))

        @task.sensor(mode="reschedule", poke_interval=0.01)
        def second_poke():
            keep("pokes")
            return PokeReturnValue((OUT / "pokes").read_text() == "\\n\\n")

        total(double.expand(number=numbers())), flaky(), slow(), second_poke()
        Sleeper(task_id="sleeper")
        TriggerDagRunOperator(task_id="trigger", trigger_dag_id="after")
"""
SHARED = """
    import os
    from airflow.sdk import DAG, chain, task

    @task
    def work(ti=None):
        print("I am", ti.task_id, "in", os.getpid())
        assert "LEFT" not in os.environ
        os.environ["LEFT"] = "over"
        with open(os.environ["OUT"] + "/shared", "a") as file:
            print(ti.task_id, os.getpid(), file=file)

    with DAG("shared", schedule=None):
        chain(*[work.override(task_id=f"t{n}")() for n in range(8)], work.override(task_id="own")())
"""


@pytest.fixture(scope="module")
def redis():
    if PROGRAM is None:
        pytest.skip("Redis is not installed: redis-server was not found")
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def stage(redis, tmp_path_factory):
    with closing(Stage(tmp_path_factory.mktemp("workers")).with_no_scenarios()) as made:
        made.env["HEADWATER_BROKER_URL"] = redis.new_url()
        made.env["HEADWATER_WORKER_TIMEOUT_SECONDS"] = "3"
        made.env["HEADWATER_REUSE_PROCESSES"] = "shared.t*"
        made.write("everything.py", EVERYTHING)
        made.write("shared.py", SHARED)
        for name in ("after", "outage", "cleared", "waiting"):
            made.write_dag(name, "step('work', where, outlets=[b])", before=WHERE)
        made.write_dag("killed", f"step('work', where, {RETRY})", before=WHERE)
        made.write_dag("special", "step('work', where, queue='gpu')", before=WHERE)
        made.start()
        nobody = f"http://127.0.0.1:{free_port()}"
        made.worker = Worker(made, "first", [nobody, made.server.url], "-c", "4")
        try:
            yield made
        finally:
            made.worker.stop()


def begin(stage, dag_id):
    """Start its task, and give the task's note while it is held."""
    stage.hold(dag_id)
    stage.trigger(dag_id)
    return stage.wait_for_notes(dag_id, 1)[0]


def wait_until_gone(stage, note):
    stage.wait_for(lambda: not is_alive(note["pid"]) and not is_alive(note["child"]), "its end")


def wait_for_why(stage, dag_id, words):
    stage.wait_for(
        lambda: words in str(stage.command("why", dag_id)),
        lambda: f"{words!r} in {stage.command('why', dag_id)}",
    )


def wait_for_log(stage, words, *task):
    stage.wait_for(lambda: stage.sql(f"SELECT 1 FROM log WHERE name LIKE '%={task[0]}/%'"), "a log")
    stage.wait_for(lambda: words in stage.command("tasks", "logs", *task)["log"], repr(words))


def server_process(stage):
    children = psutil.Process(stage.server.process.pid).children()
    return next(
        p for p in children if p.name() == "headwater-http" or "up_server" in str(p.cmdline())
    )


def test_every_kind_of_task_runs_on_a_worker(stage):
    stage.trigger("everything")
    stage.wait_for_runs("everything", "success")
    stage.wait_for_runs("after", "success", "success")
    stage.wait_for(lambda: not stage.sql("SELECT * FROM assignment"), "the attempts to end")

    kept = {name: (stage.out / name).read_text() for name in ("total", "deferred", "retried")}
    assert kept == {"total": "(12, 'set', 'first')\n", "deferred": "woke\n", "retried": "\n"}
    tries = dict(stage.sql("SELECT task_id, try_number FROM task_instance WHERE try_number > 1"))
    assert tries == {"flaky": 2, "slow": 2}
    assert [(note["worker"], note["secrets"]) for note in stage.notes("after")] == [
        ("first", [])
    ] * 2
    wait_for_log(stage, "the secret is **************", "everything", "numbers")
    stage.wait_for(lambda: not list(stage.worker.home.glob("worker/1/*.*")), "an empty spool")


def test_trusted_tasks_share_a_process_on_a_worker_and_nothing_else(stage):
    stage.trigger("shared")
    stage.wait_for_runs("shared", "success")
    pids = dict(line.split() for line in (stage.out / "shared").read_text().splitlines())
    assert pids.pop("own") not in pids.values()
    assert len(set(pids.values())) < len(pids) == 8
    wait_for_log(stage, "state is success", "shared", "t7")
    assert stage.command("tasks", "logs", "shared", "t7")["log"].count("I am") == 1


def test_a_cleared_attempt_is_killed_before_the_next_starts_and_its_log_is_live(stage):
    first = begin(stage, "cleared")
    wait_for_log(stage, "said while running", "cleared", "work")

    stage.clear("cleared", "work", first["run_id"])
    stage.wait_for_notes("cleared", 2)
    assert not is_alive(first["pid"])
    stage.release("cleared")
    stage.wait_for_runs("cleared", "success")
    assert len(stage.events("test://cleared/b")) == 1


def test_a_queue_waits_for_its_worker_and_the_worker_for_the_right_file(stage):
    stage.trigger("special")
    wait_for_why(stage, "special", "no live worker serves its queue 'gpu'")

    copy = stage.root / "elsewhere" / "dags"
    copy.mkdir(parents=True)
    shutil.copy(stage.dags / "evidence.py", copy)
    second = Worker(stage, "second", [stage.server.url], "-q", "gpu", dags=copy)
    try:
        wait_for_why(stage, "special", f"special.py is missing from {copy} on worker second")
        (copy / "special.py").write_text((stage.dags / "special.py").read_text() + "# old\n")
        wait_for_why(stage, "special", "special.py on worker second is different")
        wait_for_log(stage, "is different from the scheduler's", "special", "work")

        stage.hold("special")
        shutil.copy(stage.dags / "special.py", copy)
        (note,) = stage.wait_for_notes("special", 1)
        assert (note["worker"], note["try"]) == ("second", 1)
        wait_for_why(stage, "special", "on worker second")
        listed = {each["name"]: each for each in stage.command("workers", "list")}
        assert (listed["second"]["status"], listed["second"]["running"]) == ("live", 1)
        metrics = stage.server.http.get("/metrics", auth=("admin", PASSWORD)).text
        assert 'headwater_queue_worker_slots{queue="gpu"} 16.0' in metrics
        assert stage.server.http.get("/health").json()["workers"]["live"] == 2

        second.process.terminate()
        second.wait_to_say("Waiting for running tasks (1)")
        stage.release("special")
        assert second.process.wait(60) == 0
        stage.wait_for_runs("special", "success")
    finally:
        second.stop()


def test_a_killed_worker_leaves_no_process_and_its_attempt_obeys_retries(stage):
    first = begin(stage, "killed")
    stage.worker.kill()
    wait_until_gone(stage, first)

    wait_for_log(stage, "Worker first sent no heartbeat for 3 s", "killed", "work")
    stage.release("killed")
    stage.worker.start()
    stage.wait_for_runs("killed", "success")
    assert [note["try"] for note in stage.notes("killed")] == [1, 2]


def test_a_result_outlasts_the_server_the_worker_and_the_broker(stage, redis):
    begin(stage, "outage")
    server = server_process(stage)
    server.send_signal(signal.SIGSTOP)
    try:
        redis.stop()
        stage.release("outage")
        stage.wait_for(lambda: list(stage.worker.home.glob("worker/1/*.report")), "the result")
        stage.worker.kill()
        stage.trigger("waiting")
        wait_for_why(stage, "waiting", "cannot be reached")
        stage.worker.start()
        stage.worker.wait_to_say("cannot be reached")
    finally:
        server.kill()
    stage.wait_for_runs("outage", "success")
    assert len(stage.notes("outage")) == len(stage.events("test://outage/b")) == 1

    redis.start()
    stage.wait_for_runs("waiting", "success")
    said = stage.server.output() + stage.worker.output() + str(stage.sql("SELECT * FROM broker"))
    assert "The broker is back" in said
    assert redis.password not in said


def test_a_running_attempt_outlasts_a_fail_over(redis, postgres, tmp_path):
    with ExitStack() as stack:
        stage = stack.enter_context(closing(Stage(tmp_path, postgres.new_database())))
        stage.env |= {"HEADWATER_BROKER_URL": redis.new_url(), "HEADWATER_SECRET_KEY": "shared"}
        stage.env["HEADWATER_TAKEOVER_SECONDS"] = "2"
        stage.with_no_scenarios()
        stage.write_dag("long", "step('work', where, outlets=[b])", before=WHERE)
        parts = stack.enter_context(closing(Parts(stage)))
        first, server = parts.scheduler("first"), parts.server("server")
        stack.callback(Worker(stage, "only", [str(server.http.base_url)]).stop)
        first.wait_to_say("long.py")
        second = parts.scheduler("second")
        server.wait_to_say("is up at")
        stage.hold("long")
        server.http.post("/api/v1/dags/long/dagRuns", json={}).raise_for_status()
        (note,) = stage.wait_for_notes("long", 1)
        second.wait_to_say("Standing by")

        first.process.send_signal(signal.SIGSTOP)
        second.wait_to_say("This scheduler leads")
        first.process.send_signal(signal.SIGCONT)
        first.wait_to_say("Standing by")
        second.process.kill()
        first.wait_to_say("This scheduler leads", times=2)
        assert is_alive(note["pid"])

        stage.release("long")
        stage.wait_for_runs("long", "success")
        assert stage.notes("long") == [note]
        assert stage.sql("SELECT count(*) FROM asset_event") == [(1,)]
