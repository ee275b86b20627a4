"""Runs DAG files on real Airflow. Started as a script, by Airflow's own Python.

Airflow's code makes every decision and runs every task. This script stands in for the
scheduler's loop, to fix the timing: let the run settle, then run the one ready task with the
highest priority. For each `x.py` in the DAGs folder it writes `x.json` in the folder given.
"""

import datetime as dt
import json
import os
import sys
from pathlib import Path

from airflow.ti_deps.deps.base_ti_dep import BaseTIDep

# Airflow checks these in the order of a set hashed by memory address, and where two of them
# disagree the last one wins. This picks one of the orders that it can have.
CHECKS = ["TriggerRuleDep", "NotPreviouslySkippedDep", "MappedTaskUpstreamDep"]
RANKS = {name: rank for rank, name in enumerate(CHECKS, 1)}
BaseTIDep.__hash__ = lambda check: RANKS.get(type(check).__name__, 7)

DATE = dt.datetime(2024, 3, 1, tzinfo=dt.UTC)


class Airflow3:
    def __init__(self, folder, session):
        from airflow.dag_processing.bundles.manager import DagBundlesManager
        from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db

        self.session = session
        DagBundlesManager().sync_bundles_to_db(session=session)
        session.commit()
        self.bag = BundleDagBag(dag_folder=folder, bundle_path=folder, bundle_name="dags-folder")
        sync_bag_to_db(self.bag, "dags-folder", None)

    def start(self, dag):
        from airflow.models.dagbag import DBDagBag
        from airflow.utils.types import DagRunTriggeredByType, DagRunType

        stored = DBDagBag().get_latest_version_of_dag(dag.dag_id, session=self.session)
        return stored.create_dagrun(
            run_id="compared",
            run_after=DATE,
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.TEST,
            state="running",
            start_date=DATE,
            session=self.session,
        )

    def execute(self, instance, task):
        from airflow.sdk.definitions.dag import _run_task

        _run_task(ti=instance, task=task)

    def place(self, instance):
        if not instance.task_id.startswith("loop_"):
            return 0, instance.map_index
        from airflow.models.dynamic_region import DynamicRegion

        region = self.session.get(DynamicRegion, instance.region_id)
        if region.node_id == instance.task_id:
            return region.parent_region_index, instance.region_index
        return instance.region_index, -1


class Airflow2:
    def __init__(self, folder, session):
        from airflow.models import DagBag

        self.session = session
        self.bag = DagBag(folder, include_examples=False)

    def start(self, dag):
        dag.start_date = DATE
        return dag.create_dagrun(
            run_id="compared",
            execution_date=DATE,
            data_interval=(DATE, DATE),
            state="running",
            session=self.session,
        )

    def execute(self, instance, task):
        instance.task = task
        try:
            instance._run_raw_task(session=self.session)
        except Exception as error:
            print(f"{instance} failed: {error!r}")

    def place(self, instance):
        return 0, instance.map_index


def snapshot(airflow, run):
    airflow.session.commit()
    airflow.session.expire_all()
    instances = run.get_task_instances(session=airflow.session)
    return {(one.task_id, *airflow.place(one)): one for one in instances}


def states(instances):
    return {key: str(instance.state or "none") for key, instance in instances.items()}


def settle(airflow, run):
    """Make scheduling passes until one changes nothing."""
    before = None
    while True:
        ready, _ = run.update_state(session=airflow.session)
        for instance in ready:
            instance.state, instance.try_number = "scheduled", 1
        instances = snapshot(airflow, run)
        if states(instances) == before or run.state != "running":
            return instances
        before = states(instances)


def play(airflow, dag):
    run = airflow.start(dag)
    order = []
    while True:
        instances = settle(airflow, run)
        ready = [key for key, state in states(instances).items() if state == "scheduled"]
        if not ready:
            tasks = sorted([*key, state] for key, state in states(instances).items())
            return {"state": str(run.state), "tasks": tasks, "order": order}
        key = min(ready, key=lambda key: (-dag.task_dict[key[0]].priority_weight, key))
        order.append(key)
        airflow.execute(instances[key], dag.task_dict[key[0]])
        snapshot(airflow, run)


def main():
    from airflow import __version__, settings
    from airflow.utils.db import initdb

    folder = Path(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
    initdb()
    session = settings.Session.session_factory()
    airflow = (Airflow2 if __version__.startswith("2.") else Airflow3)(folder, session)
    if airflow.bag.import_errors:
        sys.exit(f"Airflow could not load: {airflow.bag.import_errors}")
    results = Path(sys.argv[1])
    for dag_id, dag in sorted(airflow.bag.dags.items()):
        result = json.dumps(play(airflow, dag))
        (results / f"{Path(dag.fileloc).stem}.json").write_text(result)
        print(f"{dag_id} is done", flush=True)


if __name__ == "__main__":
    main()
