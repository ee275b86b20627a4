"""A large store, filled by bulk insert: one connected graph with 100 days of history."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from headwater.model.assets import AllOf, AnyOf, AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from headwater.model.freshness import Freshness, FreshnessState
from headwater.model.runs import Dag
from headwater.model.timetables import CronTrigger
from headwater.store import assets, dags, freshness, leases
from headwater.store.database import Database

DAYS, TASKS, EVENTS_PER_RUN = 100, 5, 10
_NEUTRAL = {"TEXT": "'[]'", "JSON": "'{}'"}


def dag_name(number: int) -> str:
    return f"dag_{number:04}"


def asset_uri(number: int) -> str:
    return f"bench://lake/table_{number:04}"


def fill(database: Database, count: int) -> None:
    """Each of `count` DAGs makes two assets. A tenth of all events are on the first asset."""
    now, chance = datetime.now(UTC), random.Random(5)
    with database.write() as tx:
        for number in range(count):
            definition = _definition(number, chance)
            source = dags.keep_source(tx, f"value_{number} = call('text', 1)  # note\n" * 100)
            version = dags.keep_version(tx, definition, source, now)
            dag = Dag(definition.dag_id, definition.file, version, paused=False)
            dags.register_dag(tx, dag, definition)
            dags.record_file(tx, dags.FileState(definition.file, (), (), now))
            for asset in definition.assets:
                assets.declare_asset(tx, asset, now)
            assets.link_dag(tx, definition)
            state = FreshnessState.LATE if number % 25 == 24 else FreshnessState.FRESH
            judged = Freshness(timedelta(days=1), now, state, now, now)
            freshness.keep_freshness(tx, asset_uri(2 * number), judged)
        leases.write_lease(tx, leases.Lease("bench", "", 0, now + timedelta(days=1), True, "", 32))
    with closing(sqlite3.connect(database.sqlite_file)) as connection, connection:
        connection.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=-400000")
        _add_runs(connection, count)
        _add_events(connection, count)


def _definition(number: int, chance: random.Random) -> DagDefinition:
    made = [asset_uri(2 * number), asset_uri(2 * number + 1)]
    schedule = Schedule(CronTrigger(("0 6 * * *",)))
    if number % 10:
        near = range(max(0, 2 * number - 60), 2 * number)
        a, b, c = (ByUri(asset_uri(chance.choice(near))) for _ in range(3))
        schedule = Schedule(condition=chance.choice([a, AllOf((a, b)), AllOf((a, AnyOf((b, c))))]))
    tasks = tuple(
        TaskDefinition(
            f"step_{step}",
            "PythonOperator",
            (f"step_{step - 1}",) if step else (),
            outlets=tuple(map(ByUri, made)) if step == TASKS - 1 else (),
        )
        for step in range(TASKS)
    )
    declared = tuple(AssetDefinition(uri, uri) for uri in made)
    name = dag_name(number)
    return DagDefinition(name, f"{name}.py", tasks, (), schedule, declared, tags=("bench",))


def _insert(connection: sqlite3.Connection, table: str, rows: str, **values: str) -> None:
    """Each value is SQL over `rows`. Other required columns are left empty."""
    for _, name, kind, required, _, is_key in connection.execute(f"PRAGMA table_info({table})"):
        if required and not is_key:
            values.setdefault(name, _NEUTRAL.get(kind, "0"))
    columns, selected = ", ".join(values), ", ".join(values.values())
    connection.execute(f"INSERT INTO {table} ({columns}) SELECT {selected} FROM {rows}")


def _numbers(count: int) -> str:
    step = f"SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < {count - 1}"
    return f"(WITH RECURSIVE up(n) AS ({step}) SELECT n FROM up)"


def _add_runs(connection: sqlite3.Connection, count: int) -> None:
    """One a day for each DAG. Of the last day's, one in 50 has failed and one in 40 is running."""
    day, number = f"n / {count}", f"n % {count}"
    at = f"datetime('now', 'start of day', ({day} - {DAYS - 1}) || ' days') || '.000000'"
    state = (
        f"CASE WHEN {day} < {DAYS - 1} THEN 'success' WHEN {number} % 50 = 7 THEN 'failed'"
        f" WHEN {number} % 40 = 5 THEN 'running' ELSE 'success' END"
    )
    _insert(
        connection,
        "dag_run",
        _numbers(count * DAYS),
        dag_id=f"printf('dag_%04d', {number})",
        run_id=f"'day_' || ({day})",
        run_type="'scheduled'",
        state=state,
        version_id=f"{number} + 1",
        end_date=f"CASE WHEN {state} != 'running' THEN {at} END",
        data_dates=f"json_array(date({at}))",
        **dict.fromkeys(("run_after", "order_date", "queued_at", "logical_date", "start_date"), at),
    )
    _insert(
        connection,
        "task_instance",
        f"dag_run CROSS JOIN {_numbers(TASKS)}",
        dag_run_id="id",
        task_id="'step_' || n",
        state=f"CASE n WHEN {TASKS - 1} THEN state ELSE 'success' END",
        map_index="-1",
        try_number="1",
        pool="'default_pool'",
        **{name: name for name in ("dag_id", "run_id", "start_date", "end_date")},
    )


def _add_events(connection: sqlite3.Connection, count: int) -> None:
    """Each goes to its consumers' runs of that day. One DAG in 20 has the last day's pending."""
    _insert(
        connection,
        "asset_event",
        f"dag_run CROSS JOIN {_numbers(EVENTS_PER_RUN)}",
        asset_id=f"CASE n WHEN 0 THEN 1 ELSE 2 * ((id - 1) % {count}) + 1 + n % 2 END",
        timestamp="queued_at",
        extra="json_object('rows', 1000 + id % 97 * n)",
        source_dag_run_id="id",
        source_dag_id="dag_id",
        source_run_id="run_id",
        source_task_id=f"'step_{TASKS - 1}'",
        source_map_index="-1",
        data_date="date(queued_at)",
    )
    connection.execute(
        "CREATE TEMP TABLE listener AS SELECT asset.id AS asset, dag_id, substr(dag_id, 5) + 0 AS n"
        " FROM asset JOIN asset_link ON target = uri WHERE role = 'schedule'"
    )
    connection.execute("CREATE INDEX listener_asset ON listener (asset)")
    day = f"(source_dag_run_id - 1) / {count}"
    waits = f"{day} = {DAYS - 1} AND n % 20 = 3"
    _insert(
        connection,
        "delivery",
        "asset_event CROSS JOIN listener ON asset = asset_id",
        event_id="id",
        dag_id="dag_id",
        state=f"CASE WHEN {waits} THEN 'pending' ELSE 'consumed' END",
        dag_run_id=f"CASE WHEN NOT ({waits}) THEN {day} * {count} + n + 1 END",
        created_at="timestamp",
    )
