from datetime import UTC, datetime

import pytest

from headwater.model.logs import KEPT_END_BYTES, KEPT_START_BYTES, log_path
from headwater.operations.log_pages import AttemptLog, read_pages
from headwater.operations.log_sources import Log
from headwater.store import logs

NOW = datetime(2026, 1, 1, tzinfo=UTC)
NAME = "dag_id=a_b/run_id=r/task_id=t/attempt=1.log"


@pytest.fixture
def send(database):
    def append(offset, data, source="one", name=NAME):
        with database.write() as tx:
            return logs.append_log(tx, name, source, offset, data, NOW)

    return append


def whole(database):
    log = Log(database, log_path("/elsewhere", NAME))
    return "".join(read_pages(AttemptLog(log, log.size(), True), 0))


def test_bytes_that_are_sent_again_are_stored_once(database, send):
    assert [send(0, b"one\n"), send(0, b"one\n"), send(2, b"e\ntwo\n")] == [4, 4, 8]
    assert send(0, b"one\n") == 8
    assert whole(database) == "one\ntwo\n"


def test_sources_are_joined_in_the_order_of_arrival(database, send):
    send(0, b"begun\n")
    send(0, b"fired\n", source="two")
    send(6, b"ended\n")
    assert whole(database) == "begun\nfired\nended\n"


def test_a_secret_can_be_blotted_out_across_pieces(database, send):
    send(0, b"key: hun")
    send(0, b"|", source="two")
    send(8, b"ter2\n")
    send(5, b"*******")
    assert whole(database) == "key: ***|****\n"


def test_of_a_flood_the_start_and_the_end_are_kept(database, send):
    mebibyte = 1024 * 1024
    for number in range(11):
        send(number * mebibyte, bytes([ord("a") + number]) * mebibyte)
    start, notice, end = whole(database).split("\n")
    assert (len(start), set(start)) == (KEPT_START_BYTES, set("ab"))
    assert (len(end), set(end)) == (KEPT_END_BYTES, set("fghijk"))
    assert "3,145,728 bytes are left out" in notice


def test_what_a_source_skips_is_said_to_be_left_out(database, send):
    send(0, "é\né".encode()[:-1])
    send(104, b"end\n")
    text = whole(database)
    assert text.startswith("é\n")
    assert "[100 bytes are left out" in text
    assert text.endswith("end\n")
