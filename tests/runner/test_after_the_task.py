"""What callbacks push is kept, and what child processes print is masked."""

FILE = """
    import os, pathlib, subprocess
    from airflow.sdk import DAG, Variable, task

    def remember(context):
        context["ti"].xcom_push("how", str(context["ti"].state))

    with DAG("d", default_args={"on_success_callback": remember, "on_failure_callback": remember}):
        @task
        def good(ti):
            ti.xcom_push("how", "replaced")

        @task
        def leaky():
            secret = Variable.get("api_token")
            subprocess.run(["sh", "-c", 'echo "out $0."; echo "err $0." >&2', secret], check=True)
            raise ValueError

        @task.sensor(trigger_rule="all_done", poke_interval=0.05, timeout=60)
        def read(ti):
            return ti.xcom_pull(["good", "leaky"], key="how") == ["success", "failed"]

        [good(), leaky()] >> read()
"""


def test_callbacks_xcoms_and_childrens_output(project):
    project.write("d.py", FILE)
    project.env["AIRFLOW_VAR_API_TOKEN"] = "sésame"
    shown = project.cli("run", project.dags, "d").stdout
    assert "out *******." in shown
    assert "err *******." in shown
    assert "sésame" not in shown
