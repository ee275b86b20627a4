"""Names that Airflow 2 files use and current providers have dropped, and where each went.

A name that the installed provider still has is taken from the provider.
"""

import importlib
from types import ModuleType

_SQL = "headwater.compat.sql_operators"
_P = "airflow.providers"
_POD = f"{_P}.cncf.kubernetes.operators.pod"

_RENAMED: dict[str, dict[str, str]] = {
    f"{_P}.postgres.operators.postgres": {"PostgresOperator": _SQL},
    f"{_P}.mysql.operators.mysql": {"MySqlOperator": _SQL},
    f"{_P}.sqlite.operators.sqlite": {"SqliteOperator": _SQL},
    f"{_P}.microsoft.mssql.operators.mssql": {"MsSqlOperator": _SQL},
    f"{_P}.oracle.operators.oracle": {"OracleOperator": _SQL},
    f"{_P}.snowflake.operators.snowflake": {"SnowflakeOperator": _SQL},
    f"{_P}.amazon.aws.operators.redshift_sql": {"RedshiftSQLOperator": _SQL},
    f"{_P}.http.operators.http": {"SimpleHttpOperator": f"{_P}.http.operators.http:HttpOperator"},
    "airflow.operators.postgres_operator": {"PostgresOperator": _SQL},
    "airflow.operators.mysql_operator": {"MySqlOperator": _SQL},
    "airflow.operators.sqlite_operator": {"SqliteOperator": _SQL},
    "airflow.operators.mssql_operator": {"MsSqlOperator": _SQL},
}
"""By module and name: the module that has it, then `:` and its name there if that differs."""

_MOVED = {
    f"{_P}.cncf.kubernetes.operators.kubernetes_pod": _POD,
    f"{_P}.cncf.kubernetes.triggers.kubernetes_pod": f"{_P}.cncf.kubernetes.triggers.pod",
    "airflow.contrib.hooks.ssh_hook": f"{_P}.ssh.hooks.ssh",
    "airflow.contrib.operators.kubernetes_pod_operator": _POD,
    "airflow.contrib.operators.ssh_operator": f"{_P}.ssh.operators.ssh",
    "airflow.hooks.S3_hook": f"{_P}.amazon.aws.hooks.s3",
    "airflow.hooks.dbapi": f"{_P}.common.sql.hooks.sql",
    "airflow.hooks.dbapi_hook": f"{_P}.common.sql.hooks.sql",
    "airflow.hooks.http_hook": f"{_P}.http.hooks.http",
    "airflow.hooks.mysql_hook": f"{_P}.mysql.hooks.mysql",
    "airflow.hooks.postgres_hook": f"{_P}.postgres.hooks.postgres",
    "airflow.hooks.sqlite_hook": f"{_P}.sqlite.hooks.sqlite",
    "airflow.kubernetes.secret": f"{_P}.cncf.kubernetes.secret",
    "airflow.operators.docker_operator": f"{_P}.docker.operators.docker",
    "airflow.operators.generic_transfer": f"{_P}.common.sql.operators.generic_transfer",
    "airflow.operators.http_operator": f"{_P}.http.operators.http",
    "airflow.operators.slack_operator": f"{_P}.slack.operators.slack",
    "airflow.operators.sql": f"{_P}.common.sql.operators.sql",
    "airflow.sensors.http_sensor": f"{_P}.http.sensors.http",
    "airflow.sensors.s3_key_sensor": f"{_P}.amazon.aws.sensors.s3",
    "airflow.sensors.sql": f"{_P}.common.sql.sensors.sql",
    "airflow.sensors.sql_sensor": f"{_P}.common.sql.sensors.sql",
}
"""Whole modules."""

_PACKAGES = frozenset(module.rpartition(".")[0] for module in (*_RENAMED, *_MOVED))


def covers(module: str) -> bool:
    """Whether it has old names, or is a package that went when its last operator did."""
    emptied = module in _PACKAGES and module.endswith(".operators") and module.startswith(_P)
    return emptied or module in _RENAMED or module in _MOVED


def complete(module: ModuleType) -> None:
    """Let `module` answer for its old names too."""
    own = vars(module).get("__getattr__")
    renamed = _RENAMED.get(module.__name__, {})
    moved = _MOVED.get(module.__name__)
    successor = importlib.import_module(moved) if moved else None

    def find(name: str) -> object:
        if name in renamed:
            home, _, new_name = renamed[name].partition(":")
            return getattr(importlib.import_module(home), new_name or name)
        if successor and not name.startswith("__"):
            return getattr(successor, name)
        if own:
            return own(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find
