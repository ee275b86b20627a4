import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from headwater.app.server.serving import application_for
from headwater.cli.main import main
from headwater.cli.remote_roles import ROLES
from headwater.cli.up_server import prepare_command
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from headwater.model.logs import task_log
from headwater.model.timetables import CustomTimetable
from headwater.store.tasks import list_instances
from tests.support.callers import ORDERS, RETURNS, site_in
from tests.support.project import free_port
from tests.support.stocked import day, invoke, invoke_json, refusal

LOG = "one\u2028line \x1b[31m\nünd another\n"


def with_commands(database, settings):
    app = application_for(database, settings)
    app.state.command_runner = prepare_command
    return app


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with site_in(tmp_path_factory.mktemp("remote"), make_app=with_commands) as site:
        run = site.store.finish("finance", day(1), total="failed")
        with site.store.database.read() as tx:
            log = Path(task_log(site.store.settings.home, run, list_instances(tx, run.id)[0]))
        log.parent.mkdir(parents=True)
        log.write_text(LOG)
        invoke("events", "post", ORDERS, "--extra", '{"rows": 3}')
        yield site


def as_role(site, role):
    token = site.bearers[role]["Authorization"].split()[1]
    return "--url", str(site.client.base_url), "--token", token


def call(site, role, **body):
    path = f"/api/headwater/commands/{role}"
    return site.client.post(path, json=body, headers=site.bearers[role])


@pytest.mark.parametrize(
    "command",
    [
        "why finance",
        "trace finance --json",
        "dags list",
        "dags list-runs -d finance -s 2024-03-01 --no-backfill -o yaml",
        "tasks logs finance total --follow",
        "tasks clear finance total --only-failed --dry-run",
        "datasets list -o plain",
        "events list --limit 1",
        "pools export -",
        "workers list --json",
    ],
)
def test_the_output_is_the_same_as_locally(site, command):
    local, remote = invoke(*command.split()), invoke(*command.split(), *as_role(site, "operator"))
    assert local.stdout
    assert (remote.stdout, remote.stderr) == (local.stdout, local.stderr)


@pytest.mark.parametrize(("command", "status"), [("why finanse", 1), ("dags pause", 2)])
def test_errors_are_the_same_as_locally(site, command, status):
    remote = refusal(*command.split(), *as_role(site, "operator"), status=status)
    assert remote == refusal(*command.split(), status=status)


def test_a_change_is_audited_under_the_token(site, monkeypatch):
    _, url, _, token = as_role(site, "operator")
    with monkeypatch.context() as patch:
        patch.setenv("HEADWATER_URL", url)
        patch.setenv("HEADWATER_TOKEN", token)
        run = invoke_json("dags", "trigger", "finance", "-c", '{"a": [1]}', "-r", "far")
    assert (run["run_id"], run["conf"]) == ("far", {"a": [1]})
    entry = invoke_json("audit")[0]
    assert (entry["actor"], entry["action"]) == ("token:operator", "dags trigger")


def test_a_question_is_asked_here_and_nothing_is_shown_twice(site, monkeypatch):
    site.store.finish("finance", day(2))
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: self is sys.stdin)
    command = ("tasks", "clear", "finance", "--run", "2024-03-02", *as_role(site, "operator"))
    invoke(*command, input="n\n", status=1)
    assert site.store.states("finance", day(2)) == {"total": "success"}
    said = invoke(*command, input="y\n").stdout
    assert (said.count("Would clear"), said.count("Cleared")) == (1, 1)
    assert site.store.states("finance", day(2)) != {"total": "success"}


def test_roles_hold_whatever_route_is_called(site):
    assert "needs the role operator" in refusal("dags", "pause", "x", *as_role(site, "viewer"))
    assert call(site, "viewer", command="dags pause", arguments={"every": True}).status_code == 403
    poster = as_role(site, "poster")
    assert invoke_json("events", "post", ORDERS, *poster)["uri"] == ORDERS
    assert "may post only under" in refusal("events", "post", RETURNS, *poster)
    assert "needs the role viewer" in refusal("dags", "list", *poster)


@pytest.mark.parametrize(
    "command", ["dags pause --treat-dag-id-as-regex", "tasks clear finance -t"]
)
def test_a_regular_expression_cannot_hold_the_server(site, monkeypatch, command):
    monkeypatch.setattr("headwater.operations.patterns.LIMIT_SECONDS", 0.1)
    for expression, said in [
        ("(.*){60}!", "did not finish"),
        ("(", "is not a regular expression"),
        ("a{99999999999}", "is not a regular expression"),
    ]:
        assert said in refusal(*command.split(), expression, *as_role(site, "operator"))


def test_secrets_go_in_and_never_come_out(site):
    admin = as_role(site, "admin")
    invoke("connections", "add", "db", "--conn-uri", "pg://u:hush@h?token=hush", *admin)
    invoke("variables", "import", "-", *admin, input='{"api_key": "hush", "colour": "red"}')
    assert invoke("variables", "get", "api_key").stdout == "hush\n"
    assert invoke("variables", "get", "colour", *admin).stdout == "red\n"
    assert "holds a secret" in refusal("variables", "get", "api_key", *admin)
    for words in (
        "connections get db",
        "connections list --show-values",
        "variables list --show-values",
    ):
        shown = invoke(*words.split(), *admin).stdout
        assert "***" in shown and "hush" not in shown


def test_the_server_opens_no_file_and_no_other_store(site, tmp_path):
    (planted := tmp_path / "in.json").write_text('{"planted": "1"}')
    answer = call(site, "admin", command="variables import", arguments={"file": str(planted)})
    assert "The server opens none" in json.loads(answer.text)["error"]
    target = tmp_path / "out.json"
    assert (
        "Exported"
        in call(site, "admin", command="pools export", arguments={"file": str(target)}).text
    )
    assert not target.exists()
    for arguments in ({"home": str(tmp_path)}, {"remote_url": "x"}, {"with_removed": "yes"}):
        assert call(site, "admin", command="dags list", arguments=arguments).status_code == 400
    for command in ("check", "variables export", "", "dags"):
        assert "cannot work on a remote server" in call(site, "admin", command=command).text


def test_what_cannot_work_remotely_says_so_by_name(site):
    admin = as_role(site, "admin")
    assert "`headwater check` cannot work" in refusal("check", ".", *admin)
    assert "`headwater connections export` cannot" in refusal("connections", "export", "-", *admin)
    schedule = Schedule(timetable=CustomTimetable("mine.Mine"), start_date=day(1))
    site.store.add(DagDefinition("odd", "o.py", schedule=schedule, tasks=(TaskDefinition("t"),)))
    assert "does not run" in refusal("dags", "backfill", "odd", "-s", "2024-03-01", *admin)


def test_every_command_with_a_role_exists():
    for words in ROLES:
        command = main
        for word in words.split():
            command = command.commands[word]
        assert "remote_url" in [each.name for each in command.params]


def test_each_way_of_not_getting_through_has_its_own_message(site):
    def listing(url, *more):
        return refusal("dags", "list", "--url", url, *more)

    assert "needs a token" in listing(site.client.base_url)
    assert "does not accept the token" in listing(site.client.base_url, "--token", "hw_no")
    assert "cannot be reached" in listing(f"http://127.0.0.1:{free_port()}", "--token", "t")
    assert "must be like https://" in listing("localhost:8080", "--token", "t")

    class Other(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.handle_request).start()
        url = f"http://127.0.0.1:{other.server_port}"
        assert "is not a Headwater server" in listing(url, "--token", "t")
