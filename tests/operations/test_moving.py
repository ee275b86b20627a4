"""`db backup`, `db restore` and `db copy`."""

import sqlite3
import stat
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from headwater.model.assets import ByUri
from headwater.model.events import NewEvent
from headwater.store import events, leases, logs
from headwater.store.schema import process
from tests.support.lived import ORDERS, contents, opened, sql
from tests.support.project import wait_for
from tests.support.stocked import invoke, invoke_json, refusal


def history(url):
    return {
        name: rows for name, rows in contents(url).items() if name not in ("audit_entry", "lease")
    }


def post(tx):
    [recorded] = events.record_events(tx, [NewEvent(ByUri(ORDERS))], datetime.now(UTC))
    return recorded.event.id


def hold_lease(url):
    with opened(url) as database, database.write() as tx:
        leases.write_lease(tx, leases.Lease("one", "alpha", 77, datetime.now(UTC), True, "", 32))
        tx.execute(process.insert(), {"hostname": "alpha", "pid": 78, "started": 1.5})


def test_a_backup_is_restored_whole_on_either_database(lived_url, postgres, tmp_path):
    with opened(lived_url) as database, database.write() as tx:
        logs.append_log(tx, "a.log", "here", 0, bytes(range(256)), datetime.now(UTC))
    sql(lived_url, "DELETE FROM process")
    before = history(lived_url)
    hold_lease(lived_url)
    file = tmp_path / "backups ?%41" / "store.db"
    file.parent.mkdir()
    assert "HEADWATER_SECRET_KEY" in invoke("db", "backup", file, "--db", lived_url).output
    assert list(file.parent.iterdir()) == [file]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for url in (f"sqlite:///{tmp_path}/new/headwater.db", postgres.new_database()):
        invoke("db", "restore", file, "--db", url)
        assert history(url) == before
        assert invoke_json("variables", "get", "region", "--db", url) == "north"
        assert "is not empty" in refusal("db", "restore", file, "--db", url)


def test_a_backup_is_of_one_moment_while_others_write(lived_url, tmp_path):
    stop, acknowledged = threading.Event(), []

    def write():
        with opened(lived_url) as database:
            while not stop.wait(0.005):
                with database.write() as tx:
                    event_id = post(tx)
                acknowledged.append(event_id)

    (writer := threading.Thread(target=write)).start()
    try:
        newest = wait_for(lambda: acknowledged)[-1]
        file = invoke_json("db", "backup", tmp_path, "--db", lived_url)["file"]
    finally:
        stop.set()
        writer.join()
    assert invoke_json("db", "verify", "--db", f"sqlite:///{file}")["ok"]
    assert sql(f"sqlite:///{file}", "SELECT max(id) FROM asset_event")[0][0] >= newest
    assert sql(f"sqlite:///{file}", "PRAGMA journal_mode") == [("wal",)]


def test_a_backup_replaces_nothing_unasked(lived_file, tmp_path):
    (file := tmp_path / "precious").write_text("mine")
    assert "give --overwrite" in refusal("db", "backup", file)
    assert file.read_text() == "mine"
    assert "part of the store itself" in refusal("db", "backup", lived_file, "--overwrite")
    assert "cannot be written" in refusal("db", "backup", tmp_path / "absent" / "store.db")
    invoke("db", "backup", file, "--overwrite")
    assert file.read_bytes().startswith(b"SQLite")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(None, "no backup at"), ("", "holds no store"), ("words " * 99, "cannot be read")],
)
def test_only_a_backup_is_restored(home, tmp_path, text, complaint):
    if text is not None:
        (tmp_path / "file").write_text(text)
    assert complaint in refusal("db", "restore", "file")
    assert not home.exists()


def test_a_restore_without_the_key_says_so(lived_file, monkeypatch):
    invoke("db", "backup", "store.db")
    monkeypatch.delenv("HEADWATER_SECRET_KEY")
    assert "secret.key is missing" in invoke("db", "restore", "store.db", "--home", "new").stderr


def test_a_copy_goes_there_and_back_and_gives_no_id_twice(lived_file, postgres, tmp_path):
    url, there = f"sqlite:///{lived_file}", postgres.new_database()
    back = f"sqlite:///{tmp_path}/back.db"
    sql(url, "UPDATE sqlite_sequence SET seq = 5000 WHERE name = 'asset_event'")
    before = history(url)
    copied = invoke_json("db", "copy", there)["rows"]
    assert {name: count for name, count in copied.items() if count} == {
        name: len(rows) for name, rows in before.items() if rows
    }

    invoke("db", "copy", "--db", there, "--to", back)
    assert history(url) == history(there) == history(back) == before
    for each in (there, back):
        with opened(each) as database, database.write() as tx:
            assert post(tx) == 5001
        assert invoke_json("db", "verify", "--db", each)["ok"]


def test_a_copy_needs_a_stopped_source_and_an_empty_target(lived_file, tmp_path):
    url, other = f"sqlite:///{lived_file}", f"sqlite:///{tmp_path}/other.db"
    assert "is not empty" in refusal("db", "copy", url)
    assert "not 'mysql'" in refusal("db", "copy", "mysql://localhost/x")
    invoke("variables", "set", "a", "b", "--db", other)
    assert "is not empty" in refusal("db", "copy", other)
    hold_lease(url)
    assert "process 77 on alpha" in refusal("db", "copy", f"sqlite:///{tmp_path}/new.db")


def test_a_nul_is_escaped_and_a_failed_copy_leaves_nothing(lived_file, postgres):
    url, there = f"sqlite:///{lived_file}", postgres.new_database()
    with opened(url) as database, database.write() as tx:
        tx.execute(sa.text("UPDATE asset_event SET version = :v WHERE id = 1"), {"v": "a\0b"})
    with closing(sqlite3.connect(lived_file)) as connection:
        connection.executescript("INSERT INTO xcom VALUES (99999, 'orphan', '1')")
    assert "The table xcom could not be copied" in refusal("db", "copy", there)
    assert not any(contents(there).values())
    sql(url, "DELETE FROM xcom")
    assert invoke_json("db", "copy", there)["escaped"] == {"asset_event": 1}
    assert sql(there, "SELECT version FROM asset_event WHERE id = 1") == [("a\\0b",)]
