"""A past for the DAGs that a store already has, written by the database itself, on either kind."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from headwater.store.columns import Encoded, Moment
from headwater.store.schema import (
    asset,
    asset_event,
    asset_link,
    dag,
    dag_run,
    delivery,
    task_instance,
)

_LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
_RUN, _EVENT, _LINK = dag_run.c, asset_event.c, asset_link.c


def add_past(connection: sa.Connection, prefix: str, runs: int, events_per_outlet: int) -> None:
    """Each DAG whose id starts with `prefix` gets runs that made events and took others'."""
    times = sa.Table(
        "past_time",
        sa.MetaData(),
        sa.Column("number", sa.Integer),
        sa.Column("name", sa.Text),
        sa.Column("at", Moment),
        prefixes=["TEMPORARY"],
    )
    times.create(connection)
    numbers = range(max(runs, events_per_outlet))
    rows = [
        {"number": n, "name": f"past_{n}", "at": _LONG_AGO + timedelta(minutes=n)} for n in numbers
    ]
    connection.execute(times.insert(), rows)
    last_run, last_event = (_last_id(connection, table) for table in (dag_run, asset_event))
    _add_runs(connection, times, dag.c.dag_id.startswith(prefix) & (times.c.number < runs))
    _add_instances(connection, _RUN.id > last_run)
    _add_events(connection, times, (_RUN.id > last_run) & (times.c.number < events_per_outlet))
    _add_deliveries(connection, _EVENT.id > last_event)
    times.drop(connection)


def _add_runs(connection: sa.Connection, times: sa.Table, which) -> None:
    dates = ("run_after", "order_date", "queued_at", "logical_date", "start_date", "end_date")
    _insert(
        connection,
        dag_run,
        sa.select().select_from(dag.join(times, which)).order_by(dag.c.dag_id, times.c.number),
        dag_id=dag.c.dag_id,
        run_id=times.c.name,
        run_type=sa.literal("scheduled"),
        state=sa.literal("success"),
        version_id=dag.c.version_id,
        **dict.fromkeys(dates, times.c.at),
    )


def _add_instances(connection: sa.Connection, which) -> None:
    _insert(
        connection,
        task_instance,
        sa.select().where(which),
        dag_run_id=_RUN.id,
        task_id=sa.literal("link"),
        map_index=sa.literal(-1),
        **{name: _RUN[name] for name in ("dag_id", "run_id", "state", "start_date", "end_date")},
    )


def _add_events(connection: sa.Connection, times: sa.Table, which) -> None:
    made = dag_run.join(asset_link, (_LINK.dag_id == _RUN.dag_id) & (_LINK.role == "outlet"))
    rows = made.join(asset, asset.c.uri == _LINK.target).join(times, which)
    _insert(
        connection,
        asset_event,
        sa.select().select_from(rows),
        asset_id=asset.c.id,
        timestamp=_RUN.end_date,
        source_dag_run_id=_RUN.id,
        source_dag_id=_RUN.dag_id,
        source_run_id=_RUN.run_id,
        source_task_id=_LINK.task_id,
        source_map_index=sa.literal(-1),
    )


def _add_deliveries(connection: sa.Connection, which) -> None:
    heard = (_LINK.target == asset.c.uri) & (_LINK.role == "schedule")
    same_time = (_RUN.dag_id == _LINK.dag_id) & (_RUN.run_id == _EVENT.source_run_id)
    rows = asset_event.join(asset).join(asset_link, heard).join(dag_run, same_time)
    _insert(
        connection,
        delivery,
        sa.select().select_from(rows).where(which),
        event_id=_EVENT.id,
        dag_id=_RUN.dag_id,
        state=sa.literal("consumed"),
        dag_run_id=_RUN.id,
        created_at=_EVENT.timestamp,
        settled_at=_EVENT.timestamp,
    )


def _last_id(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.max(table.c.id))) or 0


def _insert(connection: sa.Connection, table: sa.Table, rows: sa.Select, **values) -> None:
    """Other required columns are left empty."""
    for column in table.columns:
        if not column.nullable and not column.primary_key:
            values.setdefault(column.name, sa.literal_column(_empty(column.type)))
    connection.execute(table.insert().from_select(list(values), rows.add_columns(*values.values())))
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"ANALYZE {table.name}")


def _empty(kind: sa.types.TypeEngine) -> str:
    texts = {Encoded: "'[]'", sa.JSON: "'{}'", sa.Boolean: "false", sa.Integer: "0"}
    return next((text for each, text in texts.items() if isinstance(kind, each)), "''")
