"""A small provider, installed beside an Airflow whose own modules must never load."""

import json
import textwrap

import pytest

PROVIDER = {
    "airflow/__init__.py": "raise SystemExit('Airflow itself was loaded')",
    "airflow/providers/__init__.py": "raise SystemExit('Airflow itself was loaded')",
    "airflow/providers/standard/operators/empty.py": "raise SystemExit('Its operator was loaded')",
    "apache_airflow_providers_acme-1.0.dist-info/METADATA": """
        Metadata-Version: 2.1
        Name: apache-airflow-providers-acme
        Version: 1.0
        Requires-Dist: apache-airflow>=3
        Requires-Dist: acme-client>=2
    """,
    "apache_airflow_providers_acme-1.0.dist-info/entry_points.txt": """
        [apache_airflow_provider]
        provider_info = airflow.providers.acme:info
    """,
    "airflow/providers/acme/__init__.py": """
        from airflow.sdk import BaseHook, task
        from airflow.secrets import BaseSecretsBackend
        from airflow.utils.session import provide_session

        schemes = ["memory"]

        def info():
            return {
                "connection-types": [
                    {"connection-type": "acme", "hook-class-name": f"{__name__}.Hook"},
                    {"connection-type": "old", "hook-class-name": f"{__name__}.broken.Hook"}],
                "task-decorators": [{"name": "acme", "class-name": f"{__name__}.decorator"}],
                "asset-uris": [{"schemes": ["acme"], "handler": f"{__name__}.normalise"}],
                "filesystems": [__name__],
                "config": {"acme": {"options": {"region": {"default": "north"}}}},
            }

        class Hook(BaseHook):
            conn_name_attr = "acme_conn_id"

            def __init__(self, acme_conn_id):
                self.host = self.get_connection(acme_conn_id).host

        class Vault(BaseSecretsBackend):
            def __init__(self, host):
                self.host = host

            def get_conn_value(self, conn_id):
                return f"acme://{self.host}" if conn_id == "held" else None

            def get_variable(self, key):
                return {"held": "from the vault", "absent": None}[key]

        def decorator(function):
            return task(function, task_id="by_acme")

        def normalise(uri):
            if not uri.netloc:
                raise ValueError("no host")
            return uri if uri.port else uri._replace(netloc=f"{uri.netloc}:99")

        def get_fs(conn_id, options):
            import fsspec
            system = fsspec.filesystem("memory")
            system.pipe("/made", conn_id.encode())
            return system
    """,
    "airflow/providers/acme/broken.py": "import acme_client",
}


@pytest.fixture
def equipped(project):
    for name, text in PROVIDER.items():
        path = project.root / "site-packages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip())
    project.env["PYTHONPATH"] = str(project.root / "site-packages")
    return project


def printed(project, code):
    return project.cli("python", "-c", textwrap.dedent(code)).stdout.splitlines()


def test_what_a_provider_declares_is_found(equipped):
    equipped.env |= {
        "AIRFLOW__SECRETS__BACKEND": "airflow.providers.acme.Vault",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"host": "vaulted"}),
        **{f"AIRFLOW_VAR_{key}": "from outside" for key in ("HELD", "ABSENT", "FAILING")},
    }
    code = """
        from airflow.providers.standard.operators.empty import EmptyOperator
        from airflow.sdk import DAG, Asset, BaseHook, ObjectStoragePath, Variable, conf, task
        from headwater.sdk import findings

        with DAG("d") as dag:
            task.acme(lambda: None)()
        print(dag.task_ids, BaseHook.get_hook("held").host, conf.get("acme", "region"))
        print([Variable.get(key) for key in ("held", "absent", "failing")])
        print(ObjectStoragePath("memory:///made", conn_id="store").read_text())
        print(Asset("acme://db/t").uri, Asset("acme://db:99/t").definition().spellings)
        print(Asset("acme:/t").uri, [each.code for each in findings.take()])
        try:
            import airflow.providers.acme.hooks
        except ImportError as error:
            print(error)
    """
    *lines, error = [line for line in printed(equipped, code) if "failed to look up" not in line]
    assert lines == [
        "['by_acme'] vaulted north",
        "['from the vault', 'from outside', 'from outside']",
        "store",
        "acme://db:99/t ('acme://db/t',)",
        "acme:/t ['provider-uri']",
    ]
    assert "The installed apache-airflow-providers-acme does not have it" in error


def test_doctor_names_what_a_provider_lacks(equipped):
    [acme] = [each for each in equipped.json("doctor", code=1) if not each["ok"]]
    assert "needs acme-client>=2, which is not installed" in acme["detail"]
    assert "Hook does not import: No module named 'acme_client'" in acme["detail"]
    assert "apache-airflow>=3" not in acme["detail"]


def test_without_providers_no_entry_point_is_read(project):
    code = """
        from airflow.sdk import Asset, Variable
        from headwater.sdk import providers

        Asset("mysql://db/shop/orders").definition(), Variable.get("absent", None)
        print(providers.installed.cache_info().misses)
    """
    assert printed(project, code) == ["0"]


def test_a_half_met_condition_survives_the_install_of_a_normaliser(equipped):
    source = """
        from airflow.providers.standard.operators.empty import EmptyOperator
        from airflow.sdk import DAG, Asset

        with DAG("report", schedule=Asset("acme://db/orders") & Asset("rates")):
            EmptyOperator(task_id="make")
    """
    equipped.write("report.py", source)
    packages = equipped.env.pop("PYTHONPATH")
    server = equipped.up()
    server.post("acme://db/orders")
    server.stop()

    equipped.env["PYTHONPATH"] = packages
    server = equipped.up()
    uris = "SELECT uri FROM asset ORDER BY uri"
    equipped.wait_for(lambda: equipped.sql(uris) == [("acme://db:99/orders",), ("rates",)])
    server.post("rates")
    equipped.wait_for_runs("report", "success")
    posted = [server.post(uri) for uri in ("acme://db/orders", "acme://db:99/orders")]
    assert [each["dataset_uri"] for each in posted] == ["acme://db:99/orders"] * 2


def test_secrets_are_read_from_files(project):
    (project.root / "v.yaml").write_text("limits: {rows: 3}")
    (project.root / "c.env").write_text("shop=mysql://reader:sesame@db/shop")
    files = {"variables_file_path": "v.yaml", "connections_file_path": "c.env"}
    project.env |= {
        "AIRFLOW__SECRETS__BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps(files),
    }
    code = """
        from airflow.sdk import Connection, Variable

        print(Variable.get("limits", deserialize_json=True), Variable.get("absent", None))
        print(Connection.get("shop").login)
    """
    assert printed(project, code) == ["{'rows': 3} None", "reader"]
