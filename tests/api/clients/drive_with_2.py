"""Run with apache-airflow-client 2.x on the path: `drive_with_2.py URL PASSWORD`."""

import sys
import time

from airflow_client import client
from airflow_client.client import apis, models

URI = "s3://shop/for_2"

url, password = sys.argv[1:]
api = client.ApiClient(client.Configuration(f"{url}/api/v1", username="admin", password=password))
dags, datasets, runs = apis.DAGApi(api), apis.DatasetApi(api), apis.DAGRunApi(api)
instances = apis.TaskInstanceApi(api)


def finished_run():
    while not (found := runs.get_dag_runs("for_2", state=["success"]).dag_runs):
        time.sleep(0.05)
    return found[0].dag_run_id


assert "for_2" in [dag.dag_id for dag in dags.get_dags(tags=["shop"]).dags]
assert dags.get_dag_details("for_2").max_active_runs == 16
assert [task.task_id for task in dags.get_tasks("for_2").tasks] == ["count"]
assert datasets.get_dataset(URI).consuming_dags[0].dag_id == "for_2"

event = datasets.create_dataset_event(models.CreateDatasetEvent(URI, extra={"rows": 2}))
run_id = finished_run()
[cause] = runs.get_upstream_dataset_events("for_2", run_id).dataset_events
assert (cause.timestamp, cause.created_dagruns[0].run_id) == (event.timestamp, run_id)
assert "counted 2 rows" in instances.get_log("for_2", run_id, "count", 1).content
assert apis.XComApi(api).get_xcom_entry("for_2", run_id, "count", "return_value").value == "2"

clearing = models.ClearTaskInstances(dry_run=False, only_failed=False, reset_dag_runs=True)
assert dags.post_clear_task_instances("for_2", clearing).task_instances[0].task_id == "count"
finished_run()
assert instances.get_task_instance("for_2", run_id, "count").try_number == 2

assert dags.patch_dag("for_2", models.DAG(is_paused=True)).is_paused
assert runs.post_dag_run("for_2", models.DAGRun(dag_run_id="by_hand")).dag_run_id == "by_hand"
assert apis.VariableApi(api).post_variables(models.Variable(key="a", value="1")).value == "1"
connection = models.Connection(connection_id="two", conn_type="http", password="secret")
assert apis.ConnectionApi(api).post_connection(connection).conn_type == "http"
assert apis.PoolApi(api).get_pools().pools[0].name == "default_pool"
assert apis.ImportErrorApi(api).get_import_errors().import_errors[0].filename == "broken.py"
assert apis.MonitoringApi(api).get_version().version.startswith("2.")
assert apis.MonitoringApi(api).get_health().scheduler.status.value == "healthy"
print("done")
