"""A worker's calls over real HTTP, and what its tokens open."""

from contextlib import closing

import pytest

from headwater.model import remote as r
from headwater.model.base import encode
from headwater.model.definitions import DagDefinition, TaskDefinition
from headwater.model.errors import InvalidError, UnavailableError
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.limits import MAX_BODY_BYTES
from headwater.operations.logins import ensure_admin
from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.migrations import migrate
from headwater.worker.servers import Servers
from tests.support.project import PASSWORD, PATIENCE_SECONDS, free_port
from tests.support.relay import Relay
from tests.support.served import serving


@pytest.fixture(scope="module")
def relay(tmp_path_factory):
    home = tmp_path_factory.mktemp("door")
    with closing(Database(f"sqlite:///{home}/db", Cipher(None, home / "key"))) as database:
        migrate(database)
        with database.write() as tx:
            ensure_admin(tx, PASSWORD)
        dag = DagDefinition("d", "d.py", (TaskDefinition("t"),))
        with closing(Relay(database, home, dag)) as made, serving(database, made.settings) as http:
            made.hire("default", concurrency=16)
            made.http, made.url = http, str(http.base_url).rstrip("/")
            yield made


@pytest.fixture
def token(relay):
    relay.wait(1)
    relay.trigger("d")
    claimed = relay.claim()
    yield claimed
    if relay.call("", r.Beat((claimed,))) == [True]:
        relay.call(claimed, r.Report(TaskReport(Outcome.SUCCESS)))
        relay.call(claimed, r.End(""))


def call(relay, token, what):
    return Servers([relay.url], print).call(token, what, PATIENCE_SECONDS)


def test_an_attempts_token_opens_no_other_route_and_no_login_opens_this_one(relay, token):
    for path in ("/api/v1/dags", "/api/v2/variables", "/metrics", r.WORKER_PATH):
        response = relay.http.get(path, headers={"authorization": f"Bearer {token}"})
        assert response.status_code == 401
    for login in (None, ("admin", PASSWORD)):
        for body in (r.GetVerdict(), r.AppendLog(0, b"x" * 100_000)):
            response = relay.http.post(r.WORKER_PATH, content=encode(body), auth=login)
            assert response.status_code == 410


def test_a_token_opens_nothing_once_its_attempt_has_ended(relay, token):
    call(relay, token, r.End("It crashed."))
    for late in (r.AppendLog(0, b"late"), r.Report(TaskReport(Outcome.SUCCESS)), r.GetVerdict()):
        with pytest.raises(r.GoneError):
            call(relay, token, late)
    assert token not in str(relay.rows("SELECT * FROM assignment"))


def test_a_result_may_be_larger_than_any_other_request(relay, token):
    value = '"' + "x" * MAX_BODY_BYTES + '"'
    call(relay, token, r.Report(TaskReport(Outcome.SUCCESS, xcoms={"return_value": value})))
    relay.turn()
    assert relay.rows("SELECT length(value) FROM xcom") == [(len(value),)]


@pytest.mark.parametrize("body", [b"", b"[", b'{"type":"Nothing"}', b'{"type":"AppendLog"}'])
def test_a_call_that_cannot_be_read_is_refused_for_good(relay, body):
    response = relay.http.post(r.WORKER_PATH, content=body)
    assert response.status_code == 422
    assert "same version" in response.json()["detail"]


def test_a_log_cannot_be_written_before_its_start(relay, token):
    with pytest.raises(InvalidError, match="offset"):
        call(relay, token, r.AppendLog(-1, b"x"))


def test_a_worker_takes_the_next_server_and_complains_only_if_none_answers(relay, token):
    told, nobody = [], f"http://127.0.0.1:{free_port()}"
    assert Servers([nobody, relay.url], told.append).call("", r.Beat((token,)), 60) == [True]
    assert told == []

    wrong = Servers([nobody, f"{relay.url}/elsewhere"], told.append)
    for _ in range(2):
        with pytest.raises(UnavailableError):
            wrong.call(token, r.GetVerdict(), 60)
    (complaint,) = told
    assert f"{nobody} cannot be reached" in complaint
    assert "/elsewhere answered with status 401" in complaint
