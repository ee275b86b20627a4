import fcntl
import os
import threading
from pathlib import Path

import pytest
import sqlalchemy as sa

from headwater.store import nudges, write_queue
from tests.support.project import wait_for

pytestmark = pytest.mark.parametrize("db_url", [None])


def write(database, name):
    with database.write() as tx:
        nudges.leave_nudge(tx, nudges.Nudge(variable=name))


def written(database):
    with database.read() as tx:
        return tx.execute(sa.text("SELECT variable FROM nudge ORDER BY id")).scalars().all()


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="needs Linux's list of waiters")
def test_a_writer_waits_in_the_queue_until_the_one_before_has_committed(database, monkeypatch):
    monkeypatch.setattr(write_queue, "_PATIENCE_SECONDS", 60)
    second = threading.Thread(target=write, args=(database, "second"))

    def is_waiting():
        inode = os.stat(f"{database.sqlite_file}.queue").st_ino
        locks = Path("/proc/locks").read_text().splitlines()
        return any("->" in line and f":{inode} " in line for line in locks)

    with database.write() as tx:
        second.start()
        wait_for(is_waiting, lambda: "a waiter")
        nudges.leave_nudge(tx, nudges.Nudge(variable="first"))
    second.join()
    assert written(database) == ["first", "second"]
    with open(f"{database.sqlite_file}.queue") as place:
        fcntl.flock(place, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_queue_that_does_not_move_is_passed_and_costs_one_thread(database, monkeypatch):
    monkeypatch.setattr(write_queue, "_PATIENCE_SECONDS", 0.01)
    before = set(threading.enumerate())
    with open(f"{database.sqlite_file}.queue") as frozen:
        fcntl.flock(frozen, fcntl.LOCK_EX)
        for name in "abc":
            write(database, name)
        [waiter] = set(threading.enumerate()) - before
    waiter.join()
    assert written(database) == ["a", "b", "c"]


def test_a_queue_that_cannot_be_opened_stops_no_write(database):
    file = Path(f"{database.sqlite_file}.queue")
    file.unlink()
    file.mkdir()
    write(database, "a")
    assert written(database) == ["a"]


def test_a_writer_that_is_refused_a_thread_goes_ahead(database, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with open(f"{database.sqlite_file}.queue") as held, monkeypatch.context() as patch:
        fcntl.flock(held, fcntl.LOCK_EX)
        patch.setattr(threading.Thread, "start", refuse)
        write(database, "a")
    assert written(database) == ["a"]
