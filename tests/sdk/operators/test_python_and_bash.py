from contextlib import closing

import psutil
import pytest

from tests.support.played import Played
from tests.support.project import Project

DAG = r"""
import asyncio, json, os
from datetime import timedelta
from airflow import DAG
from airflow.decorators import task
from airflow.hooks.base import BaseHook
from airflow.models import BaseOperator
from airflow.models.skipmixin import SkipMixin
from airflow.operators.bash import BashOperator as Bash
from airflow.operators.empty import EmptyOperator as Empty
from airflow.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
from airflow.utils.task_group import TaskGroup

OUT = os.environ["OUT"]

def by_name(first, ds, templates_dict, size, **rest):
    return [first, ds, templates_dict, size, rest["ti"].task_id]

async def awaited(ds):
    await asyncio.sleep(0)
    return ds

class SkipsAsIn2(BaseOperator, SkipMixin):
    def execute(self, context):
        self.skip(context["dag_run"], context["execution_date"], self.downstream_list)

@task.bash(cwd=OUT)
def decorated(word, ds=None):
    return f"echo {word} {ds} {{{{ ds_nodash }}}}"

@task.bash
def no_command():
    return None

@task.branch
def decorated_branch():
    return "taken"

@task.short_circuit
def open_circuit():
    return "go"

with DAG("tasks", schedule=None):
    PythonOperator(task_id="by_name", python_callable=by_name, provide_context=True,
        op_args=["{{ ds_nodash }}"], op_kwargs={"size": 2}, templates_dict={"d": "{{ ds }}"})
    PythonOperator(task_id="awaited", python_callable=awaited)
    PythonOperator(task_id="quiet", python_callable=lambda: "x" * 9,
        show_return_value_in_logs=False)

    show = "echo ${OUT:+inherited} $DAY $AIRFLOW_CTX_TASK_ID"
    Bash(task_id="own_env", bash_command=show, env={"DAY": "{{ ds }}"})
    Bash(task_id="appended", bash_command=show, env={"DAY": "{{ ds }}"}, append_env=True)
    Bash(task_id="script", bash_command="report.sh")
    Bash(task_id="processed", bash_command="echo '[1, 2]'", output_processor=json.loads)
    Bash(task_id="huge", bash_command="#" * 200_000 + "\necho long")
    Bash(task_id="in_cwd", bash_command="basename $PWD", cwd=OUT)
    Bash(task_id="no_cwd", bash_command="true", cwd=OUT + "/absent")
    Bash(task_id="code_99", bash_command="exit 99")
    Bash(task_id="code_99_fails", bash_command="exit 99", skip_on_exit_code=None)
    Bash(task_id="listed_code", bash_command="exit 4", skip_on_exit_code=[3, 4])
    Bash(task_id="old_code", bash_command="exit 4", skip_exit_code=4)
    Bash(task_id="secret", bash_command="echo is {{ conn.db.password }}")
    Bash(task_id="too_slow", bash_command="sleep 600 & echo $! > $OUT/sleeper; wait",
        execution_timeout=timedelta(seconds=2))
    decorated("hello")
    no_command()

    branch = BranchPythonOperator(task_id="branch", python_callable=lambda: "group")
    with TaskGroup("group") as group:
        Empty(task_id="first") >> Empty(task_id="second")
        Empty(task_id="beside")
    join = Empty(task_id="join", trigger_rule="none_failed_min_one_success")
    branch >> [group, Empty(task_id="other"), join]
    group >> join
    BranchPythonOperator(task_id="nowhere", python_callable=lambda: None) >> Empty(task_id="none")
    BranchPythonOperator(task_id="bare_id", python_callable=lambda: "beside")
    BranchPythonOperator(task_id="not_an_id", python_callable=lambda: [True])
    decorated_branch() >> [Empty(task_id="taken"), Empty(task_id="left")]
    SkipsAsIn2(task_id="old_skip") >> Empty(task_id="old_skipped")
    open_circuit() >> Empty(task_id="reached")
    for name, ignore in (("all", True), ("direct", False)):
        (
            ShortCircuitOperator(
                task_id=name, python_callable=lambda: 0, ignore_downstream_trigger_rules=ignore)
            >> Empty(task_id=f"{name}_1", trigger_rule="all_done")
            >> Empty(task_id=f"{name}_2", trigger_rule="all_done")
            >> Empty(task_id=f"{name}_teardown").as_teardown()
        )
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("tasks"))) as project:
        project.env["AIRFLOW_CONN_DB"] = "postgres://me:correct-horse@db.invalid"
        project.write("tasks.py", DAG)
        project.write("report.sh", "echo first\necho report for {{ ds }}\n")
        project.up()
        yield Played.start(project, "tasks").finish()


@pytest.mark.parametrize(
    ("task_id", "expected"),
    [
        ("by_name", ["20240301", "2024-03-01", {"d": "2024-03-01"}, 2, "by_name"]),
        ("awaited", "2024-03-01"),
        ("own_env", "2024-03-01 own_env"),
        ("appended", "inherited 2024-03-01 appended"),
        ("script", "report for 2024-03-01"),
        ("processed", [1, 2]),
        ("huge", "long"),
        ("in_cwd", "out"),
        ("decorated", "hello 2024-03-01 20240301"),
        ("branch", "group"),
        ("all", 0),
        ("open_circuit", "go"),
    ],
)
def test_a_task_returns(run, task_id, expected):
    assert run.result(task_id) == expected


@pytest.mark.parametrize(
    ("task_id", "reason"),
    [
        ("no_cwd", "is not a folder"),
        ("code_99_fails", "exited with code 99"),
        ("no_command", "return the command to run"),
        ("bare_id", "Did you mean 'group.beside'?"),
        ("not_an_id", "Return a task id"),
    ],
)
def test_a_task_fails_and_says_why(run, task_id, reason):
    assert run.state(task_id) == "failed"
    assert reason in run.reason(task_id)


@pytest.mark.parametrize("task_id", ["code_99", "listed_code", "old_code"])
def test_an_exit_code_can_mean_skip(run, task_id):
    assert run.state(task_id) == "skipped"


def test_a_branch_follows_groups_and_joins(run):
    followed = ["group.first", "group.second", "group.beside", "join", "taken"]
    assert {run.state(task_id) for task_id in followed} == {"success"}
    assert {run.state(each) for each in ["other", "none", "left", "old_skipped"]} == {"skipped"}


def test_a_short_circuit_spares_teardowns_and_if_asked_trigger_rules(run):
    assert {run.state(each) for each in ["all_1", "all_2", "direct_1"]} == {"skipped"}
    assert {run.state(each) for each in ["direct_2", "all_teardown", "reached"]} == {"success"}


def test_the_log_holds_neither_secrets_nor_a_hidden_result(run):
    log = run.log("secret")
    assert "is ***" in log
    assert "correct-horse" not in log
    assert "x" * 9 not in run.log("quiet")


def test_a_time_out_ends_what_the_command_started(run):
    pid = int((run.project.out / "sleeper").read_text())

    assert run.state("too_slow") == "failed"
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
