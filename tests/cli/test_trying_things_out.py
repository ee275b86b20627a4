"""`dags test`, `tasks test`, `tasks render` and `dag.cli()`."""

import pytest

SHOP = """
    import os, pathlib
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, Asset, TaskGroup, task

    def touch(name):
        pathlib.Path(os.environ["OUT"], name).touch()

    with DAG("shop", params={"unit": "kg"}, on_success_callback=lambda _: touch("dag")) as dag:
        @task(retries=3)
        def first(params):
            assert params["unit"] != "kg", "wrong unit"
            return [1]

        with TaskGroup("load"):
            weigh = BashOperator(
                task_id="weigh",
                bash_command="echo {{ ds }} {{ params.unit }} | tee $OUT/weigh",
                outlets=[Asset("weights")],
                on_success_callback=lambda _: print("called back"),
            )
        items = first()
        items >> weigh
        task(lambda item: None, task_id="each").expand(item=items)

    with DAG("report", schedule=Asset("weights")):
        task(touch)("report")

    if __name__ == "__main__":
        dag.cli()
"""


@pytest.fixture
def shop(project):
    project.write("shop.py", SHOP)
    return project


def left(project):
    return sorted(path.name for path in project.out.iterdir())


def test_dags_test_finds_the_folder_and_takes_a_date(shop):
    runs = shop.json("dags", "test", "shop", "2024-03-01", "-c", '{"unit": "g"}')["runs"]
    assert [run["dag_id"] for run in runs] == ["shop", "report"]
    assert (shop.out / "weigh").read_text() == "2024-03-01 g\n"


def test_tasks_test_runs_nothing_but_the_task(shop):
    done = shop.cli("tasks", "test", "shop", "load.weigh", "2024-03-01", "-t", '{"unit": "g"}')
    assert "2024-03-01 g\n" in done.stdout
    assert "called back" in done.stdout
    assert left(shop) == ["weigh"]


def test_a_task_under_test_is_not_retried(shop):
    assert "wrong unit" in shop.cli("tasks", "test", "shop", "first", code=1).stdout


def test_tasks_render_runs_nothing(shop):
    done = shop.cli("tasks", "render", "shop", "load.weigh", "2024-03-01")
    assert "# load.weigh: bash_command\necho 2024-03-01 kg | tee $OUT/weigh\n" in done.stdout
    assert left(shop) == []


@pytest.mark.parametrize(
    ("task_id", "message"), [("frist", "'first'"), ("each", "mapped over another task's result")]
)
def test_a_task_that_cannot_go_alone_is_refused(shop, task_id, message):
    assert message in shop.cli("tasks", "test", "shop", task_id, code=1).stderr


def test_a_dag_file_as_a_command_fails_when_its_run_does(shop):
    shop.write("shop.py", SHOP.replace("retries=3", "retries=0"))
    done = shop.cli("python", "dags/shop.py", "dags", "test", "2024-03-01", code=1)
    assert "wrong unit" in done.stderr
