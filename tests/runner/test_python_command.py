"""`headwater python`, and what users run under it: `DagBag` and `dag.test()`."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

FLOW = """
    from airflow.sdk import Variable, dag, task
    from shop_kit import NAME

    @dag
    def flow():
        @task
        def greet(dag_run, ds):
            assert (dag_run.conf, ds) == ({"size": 2}, "2024-03-01")
            assert (Variable.get("colour"), NAME) == ("teal", "shop")

        @task
        def spill(count):
            assert count == 1

        greet() >> spill.expand(count=[1, 2])

    made = flow()

    if __name__ == "__main__":
        import datetime, json
        run = made.test(
            logical_date=datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC),
            run_conf={"size": 2},
            variable_file_path="variables.yaml",
        )
        failed = [(ti.task_id, ti.map_index) for ti in run.get_task_instances(state="failed")]
        print(json.dumps([run.state, run.get_task_instance("greet").state, failed]))
"""


@pytest.fixture
def shop(tmp_path):
    """Writes files into a project, and runs the command in its folder."""

    def python(*arguments, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HEADWATER_")}
        command = [sys.executable, "-m", "headwater", "python", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/shop_kit.py").write_text("NAME = 'shop'")
    return python


def test_a_script_gets_its_arguments_the_names_and_its_own_exit_code(shop):
    script = """
        import sys, airflow, shop_kit
        from airflow.models import Variable
        print(sys.argv[1:], airflow.__version__, shop_kit.NAME, Variable.get("x", "unset"))
        sys.exit(7)
    """
    done = shop("script.py", "--json", "a b", files={"script.py": script})
    assert (done.returncode, done.stdout) == (7, "['--json', 'a b'] 3.4.0 shop unset\n"), (
        done.stderr
    )


def test_dag_test_runs_the_dag_and_returns_its_states(shop):
    done = shop("dags/flow.py", files={"dags/flow.py": FLOW, "variables.yaml": "colour: teal"})
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["failed", "success", [["spill", 1]]]


def test_a_projects_own_dagbag_tests_pass_under_pytest(shop):
    files = {
        "dags/flow.py": FLOW,
        "dags/old/daily.py": """
            import datetime
            from airflow import DAG
            dag = DAG("daily", start_date=datetime.datetime(2024, 1, 1))
        """,
        "dags/twin.py": "from airflow.sdk import DAG\ndag = DAG('flow')",
        "dags/broken.py": "from airflow import DAG\n1 / 0",
        "dags/draft.py": "from airflow import DAG\n1 / 0",
        "dags/.airflowignore": "draft.py",
        "test_dags.py": """
            from pathlib import Path
            from airflow.models import DagBag

            def test_dags():
                bag = DagBag(include_examples=False)
                errors = {Path(file).name: text for file, text in bag.import_errors.items()}
                assert sorted(errors) == ["broken.py", "twin.py"]
                assert "ZeroDivisionError" in errors["broken.py"]
                assert "duplicate" in errors["twin.py"]
                assert bag.get_dag("flow").get_task("greet").downstream_task_ids == {"spill"}
                assert (bag.dags["daily"].catchup, bag.dags["flow"].catchup) == (True, False)
                assert DagBag("dags/old").dag_ids == ["daily"]
        """,
    }
    done = shop("-m", "pytest", "-q", "test_dags.py", files=files)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
