"""A store written in each format still opens whole, and Headwater goes on from it."""

from contextlib import closing

import pytest

from headwater.model.base import encode
from headwater.operations.verify import verify
from headwater.store import dags, secrets, tasks
from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import REVISIONS, migrate
from headwater.store.schema import metadata
from tests.support.project import Project
from tests.support.stocked import invoke, isolate
from tools.kept_store import dump
from tools.kept_store.life import TOKEN, WAITED_FOR

HOW = "Run `python -m tools.kept_store`."


def test_the_current_format_has_a_kept_store_with_every_table_filled():
    assert all(dump.kept_file(each).exists() for each in REVISIONS), HOW
    kept = {
        name: set(columns) for name, (columns, rows) in dump.read(REVISIONS[-1]).items() if rows
    }
    current = {t.name: {c.name for c in t.c if not c.computed} for t in metadata.sorted_tables}
    assert kept == current, HOW


def open_kept(revision, url, folder):
    database = Database(url, Cipher(dump.KEY, folder / "secret.key"))
    dump.load(revision, database)
    migrate(database)
    return closing(database)


@pytest.mark.parametrize("revision", REVISIONS)
def test_it_opens_whole(revision, db_url, tmp_path):
    url = db_url or f"sqlite:///{tmp_path}/kept.db"
    with open_kept(revision, url, tmp_path) as database, database.read() as tx:
        decoded = {t.name: tx.execute(t.select()).all() for t in metadata.sorted_tables}
        for name, (_, rows) in dump.read(revision).items():
            assert len(decoded[name]) == len(rows), name
        assert verify(tx).breaches == ()
        assert secrets.get_connection(tx, "warehouse").password == "pass"
        assert all(tasks.get_deferral(tx, row.task_instance_id) for row in decoded["deferral"])
        # Decoding passes over a field that it no longer knows.
        columns, rows = dump.read(revision)["dag_version"]
        for row in rows if revision == REVISIONS[-1] else ():
            definition = dags.get_definition(tx, row[0])
            assert encode(definition).decode() == row[columns.index("definition")]


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("way", ["on SQLite", "copied to PostgreSQL"])
def test_headwater_goes_on_from_it(revision, way, request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/kept.db"
    with open_kept(revision, url, tmp_path) as database, database.write() as tx:
        source = dags.get_source(tx, dags.get_dag(tx, "report").version_id)
        # However lately it was written, its scheduler has long been silent.
        tx.connection.exec_driver_sql("UPDATE lease SET heartbeat_at = '2000-01-01 00:00:00.0'")
    isolate(monkeypatch, tmp_path)
    monkeypatch.setenv("HEADWATER_SECRET_KEY", dump.KEY)
    if way != "on SQLite":
        old, url = url, request.getfixturevalue("postgres").new_database()
        invoke("db", "copy", url, "--db", old)
    monkeypatch.setenv("HEADWATER_DB", url)
    with closing(Project(tmp_path, url)) as project:
        project.env["HEADWATER_SECRET_KEY"] = dump.KEY
        project.write("shop.py", source)
        invoke("events", "post", "costs", "--data-date", "2024-03-02")
        invoke("dags", "trigger", "started", "-l", WAITED_FOR)
        project.up(wait=False)
        project.wait_for_runs("report", "success", "success")
        unfinished = "SELECT dag_id, run_id FROM dag_run WHERE state <> 'success'"
        project.wait_for(lambda: not project.sql(unfinished), lambda: project.sql(unfinished))
        assert (project.out / "reports").read_text() == f"2 {TOKEN}\n" * 2
        assert project.sql("SELECT try_number FROM task_instance WHERE dag_id = 'busy'") == [(2,)]
        assert len(project.run_states("load")) == 2
        invoke("db", "verify")
