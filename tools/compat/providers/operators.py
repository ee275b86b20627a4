"""Constructs, renders and serialises common operators of the providers that have no service here.

Prints each one's error as JSON. None of them is executed.
"""

import json
import traceback
from datetime import UTC, datetime
from pathlib import Path

from headwater import DAG, compat, task
from headwater.model.base import decode, encode
from headwater.model.definitions import DagDefinition
from headwater.model.dialects import DialectChoice
from headwater.sdk.classes import import_string
from headwater.sdk.context import Context
from headwater.sdk.describe import describe

DAY, TEMPLATE = "2024-05-06", "{{ ds }}"
GOOGLE = "airflow.providers.google.cloud"
KUBERNETES = "airflow.providers.cncf.kubernetes.operators"
SNOWFLAKE = "airflow.providers.snowflake"
PLACE = {"project_id": "shop", "region": "europe-west1"}

OPERATORS = {
    f"{GOOGLE}.operators.bigquery.BigQueryInsertJobOperator": {
        "configuration": {"query": {"query": TEMPLATE}}
    },
    f"{GOOGLE}.operators.bigquery.BigQueryCheckOperator": {"sql": TEMPLATE},
    f"{GOOGLE}.sensors.bigquery.BigQueryTableExistenceSensor": {
        "project_id": "shop",
        "dataset_id": "sales",
        "table_id": TEMPLATE,
    },
    f"{GOOGLE}.sensors.gcs.GCSObjectExistenceSensor": {"bucket": "lake", "object": TEMPLATE},
    f"{GOOGLE}.transfers.gcs_to_bigquery.GCSToBigQueryOperator": {
        "bucket": "lake",
        "source_objects": [TEMPLATE],
        "destination_project_dataset_table": "shop.sales.orders",
    },
    f"{GOOGLE}.operators.dataproc.DataprocSubmitJobOperator": {"job": {"id": TEMPLATE}, **PLACE},
    f"{GOOGLE}.operators.kubernetes_engine.GKEStartPodOperator": {
        "location": "europe-west1",
        "cluster_name": "main",
        "image": TEMPLATE,
    },
    f"{KUBERNETES}.pod.KubernetesPodOperator": {"name": "job", "env_vars": {"DAY": TEMPLATE}},
    f"{KUBERNETES}.kubernetes_pod.KubernetesPodOperator": {"arguments": [TEMPLATE]},
    f"{KUBERNETES}.job.KubernetesJobOperator": {"image": TEMPLATE},
    "airflow.providers.docker.operators.docker.DockerOperator": {"image": "a", "command": TEMPLATE},
    f"{SNOWFLAKE}.operators.snowflake.SnowflakeOperator": {"sql": TEMPLATE, "warehouse": "small"},
    f"{SNOWFLAKE}.operators.snowflake.SnowflakeSqlApiOperator": {"sql": TEMPLATE},
    f"{SNOWFLAKE}.operators.snowflake.SnowflakeCheckOperator": {"sql": TEMPLATE},
}


def _day(day):
    return day


def _profile():
    Path("profiles.yml").write_text("shop: {}\n")
    return import_string("cosmos.ProfileConfig")("shop", "dev", Path("profiles.yml").absolute())


def _dbt_operator():
    operator = import_string("cosmos.operators.local.DbtRunLocalOperator")
    operator(task_id="run", project_dir=".", profile_config=_profile(), vars={"day": TEMPLATE})


def _dbt_group():
    nodes = {
        f"model.shop.{name}": {
            "resource_type": "model",
            "package_name": "shop",
            "original_file_path": f"models/{name}.sql",
            "depends_on": {"nodes": needs},
            "tags": [],
            "config": {},
        }
        for name, needs in (("orders", []), ("revenue", ["model.shop.orders"]))
    }
    Path("manifest.json").write_text(json.dumps({"nodes": nodes}))
    group = import_string("cosmos.DbtTaskGroup")(
        project_config=import_string("cosmos.ProjectConfig")(
            manifest_path="manifest.json", project_name="shop"
        ),
        execution_config=import_string("cosmos.ExecutionConfig")(dbt_project_path=Path.cwd()),
        profile_config=_profile(),
        operator_args={"vars": {"day": TEMPLATE}},
    )
    assert sorted(len(each.upstream_task_ids) for each in group) == [0, 1]


def _builder(path, arguments):
    return lambda: import_string(path)(task_id="task", **arguments)


BUILDERS = {
    **{path: _builder(path, arguments) for path, arguments in OPERATORS.items()},
    "@task.docker": lambda: task.docker(image="python")(_day)(TEMPLATE),
    "@task.kubernetes": lambda: task.kubernetes(image="python")(_day)(TEMPLATE),
    "cosmos.DbtRunLocalOperator": _dbt_operator,
    "cosmos.DbtTaskGroup": _dbt_group,
}


def _exercise(build):
    with DAG("trial", schedule=None, start_date=datetime(2024, 1, 1, tzinfo=UTC)) as dag:
        build()
    definition = describe(dag, "trial.py", DialectChoice())
    assert decode(encode(definition), DagDefinition) == definition
    assert dag.tasks
    for each in dag.tasks:
        rendered = each.for_attempt(Context(ds=DAY, dag=dag, params={}))
        text = repr([getattr(rendered, name) for name in rendered.template_fields])
        assert DAY in text and TEMPLATE not in text, text
        if rendered.task_type == "KubernetesPodOperator":
            assert DAY in repr(rendered.build_pod_request_obj(dry_run=True))


def _error_of(build):
    try:
        _exercise(build)
    except Exception as error:
        traceback.print_exc()
        return repr(error)
    return ""


if __name__ == "__main__":
    compat.install()
    errors = {name: _error_of(build) for name, build in BUILDERS.items()}
    print(f"\n{json.dumps(errors)}")
