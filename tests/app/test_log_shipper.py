from contextlib import closing
from pathlib import Path

from headwater.app.log_shipper import LogShipper
from headwater.model.errors import UnavailableError
from headwater.model.logs import KEPT_END_BYTES, KEPT_START_BYTES, log_path
from headwater.operations.log_sources import Log
from headwater.system.log_tail import LogTail
from tests.support.project import wait_for

NAME = "dag_id=d/attempt=1.log"


def written(tmp_path, data):
    path = Path(log_path(str(tmp_path), NAME))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def stored(database):
    return Log(database, log_path("/elsewhere", NAME)).read(0, 1000).data


def test_what_was_not_sent_before_a_stop_is_sent_at_the_next_start(database, tmp_path, monkeypatch):
    def away():
        raise UnavailableError("away")

    with monkeypatch.context() as patch:
        patch.setattr(database, "write_logs", away)
        with closing(LogShipper(database, str(tmp_path))) as shipper:
            shipper.follow(1, written(tmp_path, b"last words\n"))
    assert stored(database) == b""
    with closing(LogShipper(database, str(tmp_path))):
        assert wait_for(lambda: stored(database)) == b"last words\n"


def test_a_tail_skips_the_middle_of_a_flood_and_resends_what_was_blotted_out(tmp_path):
    size = 3 * (KEPT_START_BYTES + KEPT_END_BYTES)
    tail, sent = LogTail(written(tmp_path, b"x" * size)), []
    while spans := tail.pending(is_over=True):
        tail.confirm(spans)
        sent += spans
    assert sum(len(data) for _, data in sent) == KEPT_START_BYTES + KEPT_END_BYTES
    assert sent[-1][0] + len(sent[-1][1]) == size
    written(tmp_path, b"*" + b"x" * (size - 1))
    assert tail.pending() == []
    assert [(at, data[:2]) for at, data in tail.pending(is_over=True)] == [(0, b"*x")]
