"""Run with apache-airflow-client 3.x on the path: `drive_with_3.py URL PASSWORD`."""

import sys
import time

import urllib3
from airflow_client import client

url, password = sys.argv[1:]
login = urllib3.request(
    "POST", f"{url}/auth/token", json={"username": "admin", "password": password}
)
api = client.ApiClient(client.Configuration(url, access_token=login.json()["access_token"]))
dags, assets, runs = client.DAGApi(api), client.AssetApi(api), client.DagRunApi(api)
instances, backfills = client.TaskInstanceApi(api), client.BackfillApi(api)


def finished_runs(dag_id, count=1):
    while len(found := runs.get_dag_runs(dag_id, state=["success"]).dag_runs) < count:
        time.sleep(0.05)
    return [run.dag_run_id for run in found]


assert "for_3" in [dag.dag_id for dag in dags.get_dags(tags=["shop"]).dags]
assert dags.get_dag_details("for_3").timetable_summary == "Asset"
assert [task.task_id for task in client.TaskApi(api).get_tasks("for_3").tasks] == ["count"]
[asset] = assets.get_assets(uri_pattern="for_3").assets

event = assets.create_asset_event(
    client.CreateAssetEventsBody(asset_id=asset.id, extra={"rows": 3})
)
[run_id] = finished_runs("for_3")
[cause] = runs.get_upstream_asset_events("for_3", run_id).asset_events
assert (cause.id, cause.created_dagruns[0].run_id) == (event.id, run_id)
log = instances.get_log("for_3", run_id, "count", 1).content.actual_instance
assert "counted 3 rows" in [message.event for message in log]
xcom = client.XComApi(api).get_xcom_entry("for_3", "count", run_id, "return_value")
assert xcom.actual_instance.value == 3

cleared = runs.clear_dag_run("for_3", run_id, client.DAGRunClearBody(dry_run=False))
assert cleared.actual_instance.state == "queued"
finished_runs("for_3")
assert instances.get_task_instance("for_3", run_id, "count").try_number == 2
preview = client.ClearTaskInstancesBody(only_failed=False)
assert instances.post_clear_task_instances("for_3", preview).total_entries == 1

dates = {"from_date": "2024-03-01T00:00:00Z", "to_date": "2024-03-02T00:00:00Z"}
dags.patch_dag("daily", client.DAGPatchBody(is_paused=True))
backfill = backfills.create_backfill(client.BackfillPostBody(dag_id="daily", **dates))
assert backfills.pause_backfill(backfill.id).is_paused
dags.patch_dag("daily", client.DAGPatchBody(is_paused=False))
runs.trigger_dag_run("daily", client.TriggerDAGRunPostBody(dag_run_id="by_hand", logical_date=None))
while "by_hand" not in finished_runs("daily"):
    time.sleep(0.05)
assert runs.get_dag_runs("daily", run_type=["backfill"], state=["queued"]).total_entries == 2
backfills.unpause_backfill(backfill.id)
while backfills.get_backfill(backfill.id).completed_at is None:
    time.sleep(0.05)

variable = client.VariableBody(key="api_key", value="secret")
assert client.VariableApi(api).post_variable(variable).value == "***"
connection = client.ConnectionBody(connection_id="three", conn_type="http", password="secret")
assert client.ConnectionApi(api).post_connection(connection).password == "***"
assert client.PoolApi(api).get_pools().pools[0].name == "default_pool"
assert client.ImportErrorApi(api).get_import_errors().import_errors[0].filename == "broken.py"
# The client sends no login to this route unless told to.
bearer = {"Authorization": f"Bearer {api.configuration.access_token}"}
assert client.VersionApi(api).get_version(_headers=bearer).version.startswith("3.")
assert client.MonitorApi(api).get_health().scheduler.status == "healthy"
print("done")
