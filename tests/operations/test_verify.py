"""`db verify` passes a store that has been through everything, and catches each kind of damage."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from headwater.operations.verify import verify, verify_promises
from tests.support.lived import Lived, opened
from tests.support.stocked import invoke, invoke_json

_CONSUMED = "(SELECT min(id) FROM delivery WHERE state = 'consumed' AND dag_id = 'report')"
_FIRST = "(SELECT min(id) FROM dag_run WHERE dag_id = 'orders')"
_OF_SOUNDNESS = ("value_unreadable", "secret_unreadable", "reference_dangling", "table_missing")
_RUNNING = "dag_id = 'slow' AND state = 'running'"


def found(database):
    with database.read() as tx:
        return verify(tx)


def test_a_store_with_a_long_life_passes(lived_url):
    with opened(lived_url) as database:
        result = found(database)
    assert (result.breaches, result.warnings) == ((), ())
    assert all(result.counts.values())


DAMAGE = {
    "a delivery is lost": (f"DELETE FROM delivery WHERE id = {_CONSUMED}", "delivery_missing"),
    "one by name is lost": ("DELETE FROM delivery WHERE dag_id = 'by_name'", "delivery_missing"),
    "one by alias is lost": ("DELETE FROM delivery WHERE dag_id = 'by_alias'", "delivery_missing"),
    "a run loses its events": (
        "UPDATE delivery SET state = 'pending', dag_run_id = NULL WHERE dag_id = 'report'"
        " AND state = 'consumed'",
        "run_without_events",
    ),
    "a drop has no reason": (
        "UPDATE delivery SET reason = '' WHERE state = 'dropped'",
        "delivery_unaccounted",
    ),
    "another DAG consumes": (
        f"UPDATE delivery SET dag_run_id = {_FIRST} WHERE id = {_CONSUMED}",
        "delivery_to_wrong_run",
    ),
    "a failed task has an event": (
        f"UPDATE task_instance SET state = 'failed' WHERE dag_run_id = {_FIRST}",
        "event_without_success",
    ),
    "an earlier try has an event": (
        "UPDATE task_instance SET try_number = 2, attempt = 2,"
        f" end_date = '2024-03-01 09:00:00.000000' WHERE dag_run_id = {_FIRST}",
        "event_without_success",
    ),
    "a run has no end": (f"UPDATE dag_run SET end_date = NULL WHERE id = {_FIRST}", "run_misdated"),
    "a task outlives its run": (
        f"UPDATE dag_run SET state = 'failed', end_date = start_date WHERE {_RUNNING}",
        "instance_outlives_run",
    ),
    "a retry has no alarm": (
        f"UPDATE task_instance SET state = 'up_for_retry' WHERE {_RUNNING}",
        "instance_stuck",
    ),
    "a deferral is lost": (
        f"UPDATE task_instance SET state = 'deferred' WHERE {_RUNNING}",
        "instance_stuck",
    ),
    "a task runs unfenced": (
        f"UPDATE task_instance SET attempt = 0 WHERE {_RUNNING}",
        "instance_without_attempt",
    ),
    "an instance is astray": ("UPDATE task_instance SET run_id = 'other'", "wrong_owner"),
    "a version is astray": ("UPDATE dag_run SET version_id = 1", "wrong_owner"),
    "too many runs": (
        "UPDATE dag_run SET state = 'running', start_date = queued_at WHERE dag_id = 'slow'",
        "limit_exceeded",
    ),
    "too many tasks": (
        "UPDATE task_instance SET state = 'queued', attempt = 1 WHERE dag_id = 'slow'",
        "limit_exceeded",
    ),
    "a backfill runs too much": (
        "UPDATE dag_run SET state = 'running', end_date = NULL WHERE backfill_id IS NOT NULL",
        "limit_exceeded",
    ),
    "a definition is cut": ("UPDATE dag_version SET definition = '{\"dag'", "value_unreadable"),
    "a record has another shape": ("UPDATE dag SET last_tick = '[1]'", "value_unreadable"),
    "a state is unknown": ("UPDATE task_instance SET state = 'done'", "value_unreadable"),
    "a secret is garbled": ("UPDATE variable SET sealed = 'xyz'", "secret_unreadable"),
    "a task's state has no task": (
        "INSERT INTO stored_state VALUES ('task', 99999, 'k', '1', NULL)",
        "reference_dangling",
    ),
    "a table is gone": ("DROP TABLE lull", "table_missing"),
}


def test_each_kind_of_damage_is_caught(lived_url):
    with opened(lived_url) as database:
        for name, (statement, check) in DAMAGE.items():
            with database.write() as tx, tx.connection.begin_nested() as undo:
                tx.execute(sa.text(statement))
                audit = verify if check in _OF_SOUNDNESS else verify_promises
                breaches = [each for each in audit(tx).breaches if each.check == check]
                assert breaches, name
                assert all(each.rows and each.count for each in breaches)
                undo.rollback()


@pytest.mark.parametrize(
    ("statement", "check"),
    [
        (f"DELETE FROM dag_run WHERE id = {_FIRST}", "reference_dangling"),
        ("DELETE FROM dag_version", "reference_dangling"),
        ("UPDATE delivery SET dag_run_id = NULL", "delivery_unaccounted"),
        ("UPDATE asset_event SET extra = '{'", "value_unreadable"),
        ("UPDATE asset_event SET timestamp = 'noon'", "value_unreadable"),
        ("UPDATE sqlite_sequence SET seq = 1", "counter_behind"),
    ],
)
def test_damage_that_only_sqlite_lets_in_is_caught(lived_file, statement, check):
    with closing(sqlite3.connect(lived_file)) as connection:
        connection.executescript(f"PRAGMA ignore_check_constraints = ON; {statement}")
    result = invoke_json("db", "verify", "--db", f"sqlite:///{lived_file}", status=1)
    assert result["ok"] is False
    assert check in [each["check"] for each in result["breaches"]]


def test_a_damaged_file_is_caught(lived_file):
    with closing(sqlite3.connect(lived_file)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'delivery_event'"
        [(page,)] = connection.execute(query)
        [(size,)] = connection.execute("PRAGMA page_size")
    with lived_file.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    assert (
        "file_damaged" in invoke("db", "verify", "--db", f"sqlite:///{lived_file}", status=1).output
    )


def test_the_rows_are_named_and_counted(lived_file):
    url = f"sqlite:///{lived_file}"
    assert "Every check passed." in invoke("db", "verify", "--db", url).output
    with closing(sqlite3.connect(lived_file)) as connection:
        [(count,)] = connection.execute("SELECT count(*) FROM task_instance")
        connection.executescript("UPDATE task_instance SET run_id = 'other'")
    output = invoke("db", "verify", "--db", url, status=1).output
    assert f"({count} rows of task_instance)" in output
    assert "id=1 dag_id=" in output
    assert f"and {count - 20} more" in output


def test_a_pool_that_was_made_smaller_is_only_a_warning(lived_file):
    url = f"sqlite:///{lived_file}"
    invoke("pools", "set", "default_pool", "0", "closed", "--db", url)
    result = invoke_json("db", "verify", "--db", url)
    assert result["warnings"][0]["rows"] == [{"pool": "default_pool", "slots": 0, "used": 1}]


def test_no_step_of_a_life_raises_an_alarm(home):
    with closing(Lived()) as lived:
        for step in lived.steps():
            assert found(lived.database).breaches == (), step
