"""What a project's files see through the `airflow` names in a real check and a real run."""

from tests.support.project import task_states


def test_missing_parts_are_named_and_the_rest_of_the_folder_loads(project):
    project.write(
        "parent.py",
        """
        import datetime
        from airflow import DAG
        from airflow.models import DagModel
        from airflow.operators.dummy import DummyOperator
        from airflow.operators.subdag import SubDagOperator

        with DAG("parent.part", start_date=datetime.datetime(2024, 1, 1)):
            inner = DummyOperator(task_id="inner")
        with DAG("parent", schedule_interval=None):
            part = SubDagOperator(task_id="part", subdag=inner.dag, poke_interval=5)
            DummyOperator(task_id="first") >> part >> DummyOperator(task_id="last")
        del inner
        """,
    )
    project.write("sql.py", "from airflow import DAG\nimport airflow.providers.mysql.hooks.mysql")
    report = project.check(code=1)
    assert [dag["dag_id"] for dag in report["dags"]] == ["parent"]
    found = {(each["code"], each["file"], each["line"]) for each in report["findings"]}
    assert found >= {("orm", "parent.py", 3), ("subdag", "parent.py", 5)}
    [error] = report["errors"]
    assert (error["file"], error["line"]) == ("sql.py", 2)
    assert "apache-airflow-providers-mysql" in error["message"]
    [run] = project.run("parent", code=1)
    assert task_states(run) == {"first": "success", "part": "failed", "last": "upstream_failed"}


def test_tasks_use_plugin_macros_conf_storage_paths_and_trigger_dag(project):
    project.write("../airflow.cfg", "[shop]\nname = corner")
    project.write(
        "../plugins/loud.py",
        """
        from airflow.plugins_manager import AirflowPlugin

        def shout(text):
            return text.upper()

        class Loud(AirflowPlugin):
            name = "loud"
            macros = [shout]
        """,
    )
    project.write(
        "shop.py",
        """
        import os
        from airflow.api.common.trigger_dag import trigger_dag
        from airflow.configuration import conf
        from airflow.sdk import DAG, ObjectStoragePath, task

        with DAG("shop"):
            @task
            def write(path, text):
                path.write_text(text + conf.get("shop", "name"))
                return path

            @task
            def pass_on(path):
                trigger_dag("after", run_id="passed", conf={"text": path.read_text()})

            path = ObjectStoragePath("file://" + os.environ["OUT"]) / "{{ task.task_id }}.txt"
            pass_on(write(path, "{{ macros.loud.shout('at the ') }}"))

        with DAG("after"):
            @task
            def read(dag_run):
                assert dag_run.conf == {"text": "AT THE corner"}

            read()
        """,
    )
    runs = project.run("shop")
    assert [(run["dag_id"], run["state"]) for run in runs] == [
        ("shop", "success"),
        ("after", "success"),
    ]
    assert (project.out / "write.txt").read_text() == "AT THE corner"
