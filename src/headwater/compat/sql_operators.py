"""The operators that each database's provider once had, on common.sql's single one."""

from collections.abc import Mapping
from typing import Any

from headwater.sdk.classes import import_string

_Query: Any = import_string("airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator")


def _settings(kwargs: dict[str, Any], conn_id: str, **for_hook: object) -> dict[str, Any]:
    """`conn_id` in `default_args` is meant for other operators, so the old argument wins."""
    given = {name: value for name, value in for_hook.items() if value is not None}
    return kwargs | {"conn_id": conn_id, "hook_params": given | (kwargs.get("hook_params") or {})}


class PostgresOperator(_Query):  # type: ignore[misc]
    def __init__(
        self,
        *,
        postgres_conn_id: str = "postgres_default",
        runtime_parameters: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        options = " ".join(
            f"-c {name}=" + str(value).replace("\\", "\\\\").replace(" ", "\\ ")
            for name, value in (runtime_parameters or {}).items()
        )
        super().__init__(**_settings(kwargs, postgres_conn_id, options=options or None))


class MySqlOperator(_Query):  # type: ignore[misc]
    def __init__(self, *, mysql_conn_id: str = "mysql_default", **kwargs: Any) -> None:
        super().__init__(**_settings(kwargs, mysql_conn_id))


class SqliteOperator(_Query):  # type: ignore[misc]
    def __init__(self, *, sqlite_conn_id: str = "sqlite_default", **kwargs: Any) -> None:
        super().__init__(**_settings(kwargs, sqlite_conn_id))


class MsSqlOperator(_Query):  # type: ignore[misc]
    def __init__(self, *, mssql_conn_id: str = "mssql_default", **kwargs: Any) -> None:
        super().__init__(**_settings(kwargs, mssql_conn_id))


class OracleOperator(_Query):  # type: ignore[misc]
    def __init__(self, *, oracle_conn_id: str = "oracle_default", **kwargs: Any) -> None:
        super().__init__(**_settings(kwargs, oracle_conn_id))


class RedshiftSQLOperator(_Query):  # type: ignore[misc]
    def __init__(self, *, redshift_conn_id: str = "redshift_default", **kwargs: Any) -> None:
        super().__init__(**_settings(kwargs, redshift_conn_id))


class SnowflakeOperator(_Query):  # type: ignore[misc]
    def __init__(
        self,
        *,
        snowflake_conn_id: str = "snowflake_default",
        warehouse: str | None = None,
        database: str | None = None,
        role: str | None = None,
        schema: str | None = None,
        authenticator: str | None = None,
        session_parameters: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        settings = _settings(
            kwargs,
            snowflake_conn_id,
            warehouse=warehouse,
            database=database,
            role=role,
            schema=schema,
            authenticator=authenticator,
            session_parameters=session_parameters,
        )
        super().__init__(**settings)

    def _process_output(self, results: list[Any], descriptions: list[Any]) -> list[Any]:
        """Its rows were dicts, where its successor's are tuples."""
        return [
            [dict(zip((column[0] for column in columns), row, strict=True)) for row in rows]
            if rows and columns
            else rows
            for rows, columns in zip(results, descriptions, strict=True)
        ]
