"""The pages and their forms over HTTP, on a store stocked by hand."""

import html
import re
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest
from msgspec.structs import replace

from headwater.model.access import Account, Role
from headwater.model.assets import AllOf, AnyOf, AssetDefinition, ByAlias, ByName, ByUri
from headwater.model.definitions import DagDefinition, ParamDefinition, Schedule, TaskDefinition
from headwater.model.events import NewEvent
from headwater.model.logs import task_log
from headwater.model.options import CronTime, Gathering
from headwater.model.timetables import CronTrigger
from headwater.operations import secrets, users
from headwater.operations.events import post_event
from headwater.operations.lookup import require_asset
from headwater.store import runs, tasks
from headwater.store.audit import list_entries
from headwater.store.events import record_events
from headwater.store.watching import ChangeWatch
from tests.support.served import serving
from tests.support.stocked import StockedStore, day, isolate

MARKUP = "<script>{{7*7}}</script>\"'"


def link(number, **more):
    """DAG `link_<number>` makes `chain://<number>`, and listens to the one before."""
    made = f"chain://{number}/data"
    heard = Schedule(condition=ByUri(f"chain://{number - 1}/data"))
    return DagDefinition(
        f"link_{number}",
        "chain.py",
        (TaskDefinition("work", outlets=(ByUri(made),), doc=more.get("doc")),),
        schedule=heard if number else Schedule(CronTrigger(("0 0 * * *",)), start_date=day(1)),
        assets=(AssetDefinition(made, more.pop("name", made), named=True),),
        **more,
    )


class Site:
    def __init__(self, store, client):
        self.store, self.database, self.client = store, store.database, client
        client.headers["accept"] = "text/html"
        client.follow_redirects = True

    def sign_in(self, role):
        with self.database.write() as tx:
            users.create_user(tx, Account(role.value, role, day(1)), "secret")
        page = self.client.post("/login", data={"username": role.value, "password": "secret"})
        self.token = re.search(r'name="csrf_token" value="(.*?)"', page.text)[1]

    def get(self, url, status=200):
        response = self.client.get(url)
        assert response.status_code == status, f"{url}\n{response.text[-1500:]}"
        return response.text

    def post(self, url, status=200, **fields):
        response = self.client.post(url, data={"csrf_token": self.token, **fields})
        assert response.status_code == status, f"{url}\n{words(response.text)}"
        return response.text

    def crawl(self, *first, within="/"):
        """Every kind of address that links lead to, with its page."""
        pages, kinds, unread = {}, set(), list(first)
        while unread:
            url = unread.pop()
            path = re.sub(r"\d+", "", url.partition("?")[0])
            kind = {(path, key) for key in ("", *re.findall(r"[?&](tab=\w+|\w+)", url))}
            if (
                not kind <= kinds
                and url.startswith(within)
                and not re.search(r"/static/|/log\?", url)
            ):
                kinds |= kind
                pages[url] = self.get(url)
                unread += map(html.unescape, re.findall(r'href="(/[^"#]*)', pages[url]))
        return pages

    def event(self, number, extra, data_date=None):
        with self.database.write() as tx:
            asset = require_asset(tx, f"chain://{number}/data")
            post_event(tx, asset, extra, datetime.now(UTC), data_date=data_date)


def words(page):
    return html.unescape(" ".join(re.sub(r"<[^>]*>", " ", page.partition("<main")[2]).split()))


@pytest.fixture
def site(tmp_path, monkeypatch, request):
    isolate(monkeypatch, tmp_path)
    if "db_url" in request.fixturenames and (url := request.getfixturevalue("db_url")):
        monkeypatch.setenv("HEADWATER_DB", url)
    store = StockedStore()
    with closing(store.database), serving(store.database, store.settings) as client:
        yield Site(store, client)


def test_every_link_leads_to_a_page_on_which_users_text_stays_text(db_url, site):
    site.sign_in(Role.ADMIN)
    assert "No DAGs yet" in site.get("/")
    for path in ("/graph", "/assets", "/dags", "/runs", "/events"):
        assert 'class="empty' in site.get(path)
    texts = {"doc": MARKUP, "description": MARKUP, "tags": (MARKUP,), "name": MARKUP}
    for number in range(3):
        site.store.add(link(number, params=(ParamDefinition(MARKUP, MARKUP),), **texts))
    site.store.finish("link_0", day(2), work="failed")
    for rows in (1, 2):
        site.event(0, {MARKUP: rows, "note": MARKUP}, date(2024, 3, rows))
    for run_id in (MARKUP, "a/b%2Fc?d#e", ".."):
        assert run_id in words(site.post("/dags/link_1/trigger", run_id=run_id))
    pages = site.crawl("/", "/search?q=link", "/dags/link_1/runs", "/runs?state=success")
    assert len(pages) > 40
    for url, page in pages.items():
        assert "<script>" not in page, url
        assert not re.search(r' style=|(src|href)="(https?:)?//', page), url


def test_the_graph_joins_aliases_names_and_what_is_not_known(site):
    site.sign_in(Role.VIEWER)
    site.store.add(link(0))
    task = TaskDefinition("go", outlets=(ByAlias("exports"),), linked_dag_id="gone")
    site.store.add(
        DagDefinition("maker", "a.py", (task, TaskDefinition("me", linked_dag_id="maker")))
    )
    either = AnyOf((ByAlias("exports"), ByName("nobody")))
    site.store.add(DagDefinition("taker", "a.py", schedule=Schedule(condition=either)))
    assert "maker" not in site.get("/graph?focus=asset:chain://0/data")
    with site.database.write() as tx:
        record_events(tx, [NewEvent(ByUri("chain://0/data"), aliases=("exports",))], day(1))
    page = words(site.get("/asset?uri=chain://0/data"))
    assert re.search("Producers .*maker .*Consumers .*taker", page)
    keys = re.findall(r'<a class="node[^>]*data-key="(.*?)"', site.get("/graph"))
    assert {"alias:exports", "asset:nobody", "dag:gone"} < set(keys)
    for key in keys:
        assert 'class="card panel"' in site.get(f"/graph?focus={key}&selected={key}")


def test_an_older_runs_event_does_not_hide_that_the_latest_failed(db_url, site):
    site.sign_in(Role.VIEWER)
    site.store.add(link(0))
    older = site.store.finish("link_0", day(2))
    latest = site.store.finish("link_0", day(3), work="failed")
    with site.database.write() as tx:
        runs.move_run(tx, latest, replace(latest, end_date=latest.queued_at + timedelta(hours=1)))
    for maker, state in ((older, "failed"), (latest, "updated")):
        with site.database.write() as tx:
            source = maker, tasks.list_instances(tx, maker.id)[0]
            record_events(tx, [NewEvent(ByUri("chain://0/data"))], datetime.now(UTC), source)
        assert f"Asset · {state}" in site.get("/graph")


def test_a_deadline_is_shown_with_the_schedule(site):
    site.sign_in(Role.VIEWER)
    site.store.add(link(0))
    site.store.add(link(1))
    both = AllOf((ByUri("chain://0/data"), ByUri("chain://1/data")))
    by_seven = Gathering("data_date", wait_until=CronTime("0 7 * * *"))
    site.store.add(
        DagDefinition("mail", "a.py", schedule=Schedule(condition=both, gathering=by_seven))
    )
    site.event(0, {}, date(2024, 3, 1))
    assert "on 2 assets waits until 0 7 * * * (UTC)" in words(site.get("/dags"))
    assert re.search(r"Goes anyway \S+ 07:00:00", words(site.get("/dags/mail")))


def test_every_address_is_under_the_base_urls_path(site):
    site.sign_in(Role.VIEWER)
    site.store.add(link(0))
    settings = site.store.settings
    behind = replace(settings, runner=replace(settings.runner, base_url="http://shop.test/data"))
    with serving(site.database, behind) as client:
        for path in ("/", "/data/graph", "/graph", "/dags", "/dags/link_0"):
            page = client.get(path, auth=("viewer", "secret"), headers={"Host": "shop.test"}).text
            addresses = re.findall(r'(?:href|src|action|data-live)="(/.*?)"', page)
            assert {address.split("/")[1] for address in addresses} == {"data"}, path


def test_a_viewer_is_offered_only_what_a_viewer_may_do(site):
    site.store.add(link(0))
    site.store.finish("link_0", day(2), work="failed")
    site.sign_in(Role.VIEWER)
    for page in site.crawl("/").values():
        assert re.findall(r'method="post" action="(.*?)"', page) == ["/logout"]
    assert "needs the role operator" in site.post("/dags/link_0/pause", 403)
    assert "Did you mean 'link_0'" in words(site.get("/dags/link_o", 404))


def test_a_chain_too_long_for_the_overview_ends_one_click_on(site):
    site.sign_in(Role.VIEWER)
    for number in range(21):
        site.store.add(link(number))
    both = replace(link(21), dag_id="report")
    inputs = AllOf((ByUri("chain://20/data"), ByUri("chain://21/data")))
    site.store.add(replace(both, schedule=Schedule(condition=inputs), tasks=()))
    site.store.finish("link_0", day(2), work="failed")
    site.event(21, {})
    assert 'href="/dags/report?why=all">Follow it' in site.get("/?show=waiting")
    assert "Root cause" not in site.get("/dags/report")
    assert "Root cause: task link_0.work failed" in words(site.get("/dags/report?why=all"))


def test_an_assets_gaps_numbers_and_pages(site):
    site.sign_in(Role.OPERATOR)
    site.store.add(link(0))
    site.store.add(link(1))
    for number in (*range(1, 10), *range(12, 26)):
        site.event(0, {"rows": number, "huge": 10**15, "flag": True}, date(2024, 3, number))
    page = site.get("/asset?uri=chain://0/data")
    assert re.findall(r"<title>(\S+): missing", page) == ["2024-03-10", "2024-03-11"]
    assert "rows latest 25" in words(page)
    assert "plot=flag" not in page
    older = html.unescape(re.search(r'href="([^"]*)">Older', page)[1])
    assert re.findall(r'<tr data-key="(\d+)"', site.get(older)) == ["3", "2", "1"]
    for until in ("0001-01-01", "9999-12-31"):
        site.get(f"/asset?uri=chain://0/data&until={until}")

    form = {"extra": '{"rows": 3}', "data_date": "2024-03-10", "key": "once"}
    assert "must be a JSON object" in site.post("/asset/post?uri=chain://0/data", 400, extra="[]")
    for _ in range(2):
        assert "Event #24" in site.post("/asset/post?uri=chain://0/data", **form)
    assert "pending for the DAG already" in site.get("/asset/replay?uri=chain://0/data&event=24")
    site.store.add(replace(link(1), dag_id="newcomer"))
    replay = "/asset/replay?uri=chain://0/data&dag_id=newcomer&from_date=2024-03-24"
    assert "2 events will be sent to newcomer" in site.get(replay)
    assert "Pending 2 events" in words(site.post(replay))


def test_pausing_backfilling_and_marking_are_previewed_and_audited(site):
    site.sign_in(Role.OPERATOR)
    site.store.add(link(0))
    assert "Unpause" in site.post("/dags/link_0/pause")
    backfill = "/dags/link_0/backfill?from_date=2024-03-02&to_date=2024-03-04"
    assert "3 runs will start" in site.get(backfill)
    assert "No runs yet" in site.get("/runs")
    site.post(backfill)
    assert "ends before it begins" in site.get(backfill.replace("03-04", "03-01"), 400)
    assert "Already queued 3 runs" in words(site.get("/dags/link_0/unpause"))
    site.post("/dags/link_0/unpause")
    run = "/dags/link_0/runs/backfill__2024-03-02T00:00:00+00:00"
    assert "Not started → Skipped" in words(site.get(f"{run}/mark?task=work&state=skipped"))
    assert "cannot be marked" in site.post(f"{run}/mark?state=skipped", 400)
    assert "marked failed by hand" in site.post(f"{run}/mark?state=failed")
    with site.database.read() as tx:
        actions = [entry.action for entry in list_entries(tx, 4)]
    assert actions == ["dags mark", "dags unpause", "backfill create", "dags pause"]


def test_secrets_can_be_set_and_kept_and_never_read(site):
    site.sign_in(Role.ADMIN)
    hidden = {"password": "hush-1", "extra": '{"a": "hush-2"}', "host": "amqp://me:hush-3@mq"}
    site.post("/connections/edit", conn_id="mq", **hidden)
    site.post("/variables/edit", key="plain", value="hush-4")
    assert "already exists" in site.post("/variables/edit", 400, key="plain", value="other")
    refused = site.post("/connections/edit", 400, conn_id="x", port="many", password="hush-5")
    pages = site.crawl("/audit", "/variables", within=("/connections", "/variables", "/audit"))
    assert not [page for page in (refused, *pages.values()) if "hush" in page]

    shown_host = re.search(r'name="host" value="(.*?)"', pages["/connections/edit?conn_id=mq"])[1]
    site.post("/connections/edit?conn_id=mq", host=shown_host, login="me", forget_extra="1")
    site.post("/variables/edit?key=plain", description="kept")
    with site.database.read() as tx:
        kept = secrets.require_connection(tx, "mq")
        assert (kept.password, kept.extra, kept.host) == ("hush-1", None, hidden["host"])
        assert secrets.require_variable(tx, "plain").value == "hush-4"
    assert "No Variables" in site.post("/variables/delete?key=plain")
    assert "No Connections" in site.post("/connections/delete?conn_id=mq")


def test_pools_users_and_tokens(site):
    site.sign_in(Role.ADMIN)
    assert "0 of 3" in site.post("/pools/edit", name="db", slots="3")
    assert "whole number" in site.post("/pools/edit", 400, name="db", slots="-2")
    assert "0 of 3" not in site.post("/pools/delete?name=db")
    site.post("/users/edit", username="ana", role="viewer", password="p")
    assert "ana Operator" in words(site.post("/users/edit?username=ana", role="operator"))
    assert "only admin" in site.post("/users/edit?username=admin", 400, role="viewer")
    made = site.post("/tokens/new", name="spark", role="poster", prefixes="s3://lake")
    assert re.search(r"hw_\w+", made)[0] not in site.get("/tokens") + site.get("/audit")
    assert "No tokens" in site.post("/tokens/revoke?name=spark")
    assert "Sign in" in site.post("/logout")
    assert "is wrong" in site.post("/login", 401, username="ana", password="q")


def test_a_long_log_is_tailed_resumed_and_downloaded_whole(site, tmp_path):
    site.sign_in(Role.VIEWER)
    site.store.add(link(0))
    run = site.store.finish("link_0", day(2))
    with site.database.read() as tx:
        [instance] = tasks.list_instances(tx, run.id)
    path = tmp_path / task_log(site.store.settings.home, run, instance)
    path.parent.mkdir(parents=True)
    path.write_text("première\n" + "line\n" * 200_000 + "last\n", encoding="utf-8")
    page = site.get(f"/dags/link_0/runs/{run.run_id}/tasks/work")
    stream = html.unescape(re.search(r'data-stream="(.*?)"', page)[1])
    tail = site.get(stream)
    assert "bytes are left out" in tail
    assert tail.endswith('last\\n"\n\nevent: end\ndata: end\n\n')
    resumed = site.client.get(stream, headers={"Last-Event-ID": str(path.stat().st_size - 5)})
    assert 'data: "last\\n"' in resumed.text
    assert site.get(stream.replace("/stream", "")) == path.read_text(encoding="utf-8")


def test_the_change_signal_follows_writes(db_url, site):
    site.sign_in(Role.VIEWER)
    with site.client.stream("GET", "/live") as response:
        changes = (line for line in response.iter_lines() if line.startswith("data:"))
        next(changes)
        site.store.add(link(0))
        assert next(changes) == "data: changed"
    with closing(ChangeWatch(site.database)) as watch:
        assert watch.has_changed()
        # PostgreSQL counts the commits of all its databases, and other tests use it too.
        assert db_url or not watch.has_changed()
        site.event(0, {})
        assert watch.has_changed()
