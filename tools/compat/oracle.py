"""Run by real Airflow's interpreter: writes what it loads, and how `dag.test()` ends.

Usage: oracle.py RESULTS LOGICAL_DATE MARK_SUCCESS_PATTERN CONFS
CONFS is a JSON object: the conf of each DAG to run.
Each DAG runs in a fork, on a fresh copy of the database.
"""

import json
import os
import signal
import sys
import threading
import traceback
from datetime import datetime
from pathlib import Path
from unittest import mock

import airflow
from airflow import plugins_manager, settings

TIMEOUT_SECONDS = 900
IS_3 = airflow.__version__.startswith("3")
DATABASE = Path(os.environ["AIRFLOW_HOME"], "airflow.db")


def register_example_plugins():
    """Airflow ties these to the option that also adds its own copy of every example."""
    with mock.patch.dict(os.environ, AIRFLOW__CORE__LOAD_EXAMPLES="True"):
        if IS_3:
            from airflow.sdk import plugins_manager as task_plugins

            plugins_manager._get_plugins()
            task_plugins._get_plugins()
        else:
            plugins_manager.ensure_plugins_loaded()


def load():
    """The examples, and a database that knows them, as a running Airflow's would."""
    from airflow.utils import db

    if not DATABASE.exists():
        db.initdb()
    if not IS_3:
        from airflow.models.dagbag import DagBag

        bag = DagBag(include_examples=False)
        bag.sync_to_db()
        return bag
    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db

    DagBundlesManager().sync_bundles_to_db()
    folder = Path(settings.DAGS_FOLDER)
    bag = BundleDagBag(folder, bundle_path=folder, bundle_name="dags-folder")
    sync_bag_to_db(bag, "dags-folder", None)
    # `dag.test()` would load and store the whole folder again for every DAG.
    mock.patch("airflow.dag_processing.dagbag.BundleDagBag").start()
    mock.patch("airflow.dag_processing.dagbag.sync_bag_to_db").start()
    return bag


def build_task_api():
    """It takes seconds, which every fork would spend again."""
    from airflow.sdk.execution_time.supervisor import in_process_api_server

    in_process_api_server().app._cadwyn_initialize()


def structure(bag):
    return {
        dag_id: {
            "file": os.path.relpath(dag.fileloc, settings.DAGS_FOLDER),
            "tasks": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
        }
        for dag_id, dag in bag.dags.items()
    }


def final_states(dag, options):
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session

    try:
        dag.test(**options)
    except Exception:
        # With a deadline, 3.4 raises while closing the run, after every task has ended.
        traceback.print_exc()
    with create_session() as session:
        found = session.query(TaskInstance).filter_by(dag_id=dag.dag_id)
        return [[each.task_id, map_index(dag, each), each.state] for each in found]


def map_index(dag, instance):
    """Airflow 3.4 keeps a loop's iteration in the same column."""
    mapped = not IS_3 or dag.get_task(instance.task_id).get_needs_expansion()
    return instance.map_index if mapped else -1


def run_in_fork(dag, options, result):
    if pid := os.fork():
        # Not an alarm in the child: Airflow sets and cancels its own.
        watchdog = threading.Timer(TIMEOUT_SECONDS, os.kill, (pid, signal.SIGKILL))
        watchdog.start()
        os.waitpid(pid, 0)
        watchdog.cancel()
        watchdog.join()
        return
    try:
        settings.configure_orm()
        result.write_text(json.dumps(final_states(dag, options)))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def main(results, logical_date, pattern, confs):
    date_name = "logical_date" if IS_3 else "execution_date"
    options = {date_name: logical_date, "mark_success_pattern": pattern}
    register_example_plugins()
    bag = load()
    (results / "structure.json").write_text(json.dumps(structure(bag)))
    if IS_3 and confs:
        build_task_api()
    settings.dispose_orm()
    for dag_id, conf in confs.items():
        options["run_conf"] = conf
        print(f"===== {dag_id}", flush=True)
        saved = {path: path.read_bytes() for path in DATABASE.parent.glob("airflow.db*")}
        run_in_fork(bag.dags[dag_id], options, results / f"states.{dag_id}.json")
        for path in DATABASE.parent.glob("airflow.db*"):
            path.unlink()
        for path, content in saved.items():
            path.write_bytes(content)


if __name__ == "__main__":
    os.dup2(2, 1)
    main(
        Path(sys.argv[1]), datetime.fromisoformat(sys.argv[2]), sys.argv[3], json.loads(sys.argv[4])
    )
