import asyncio
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from headwater.api import gate
from headwater.api.access import Anyone, Form, Operator, Viewer, link
from headwater.api.application import create_application
from headwater.api.signing_in import sign_in, sign_out
from headwater.operations.sessions import sign_in_link
from tests.support.callers import ORDERS, PASSWORD, RETURNS, bearer, site_in
from tests.support.stocked import invoke, invoke_json

pages = APIRouter()


@pages.post("/login")
def log_in(request: Request, _: Anyone, form: Form):
    return sign_in(request, form["username"], form["password"], form.get("next"))


@pages.post("/logout")
def log_out(request: Request, caller: Viewer):
    return sign_out(request, caller)


@pages.get("/me")
def me(request: Request, caller: Viewer):
    return {"name": caller.name, "address": caller.address, "home": link(request, "/")}


@pages.post("/change")
def change(caller: Operator, form: Form):
    return form


@pages.get("/ticks")
async def ticks(caller: Viewer):
    async def endless():
        while True:
            yield "tick\n"
            await asyncio.sleep(0.01)

    return StreamingResponse(endless())


def with_pages(database, settings):
    return create_application(database, settings, [pages])


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    options = {"base_url": "https://flows.example.com/hw", "allowed_hosts": ("inside",)}
    with site_in(tmp_path_factory.mktemp("site"), make_app=with_pages, **options) as made:
        yield made


@pytest.fixture
def site(shared):
    shared.client.cookies.clear()
    return shared


def log_in_as(site, username, path="/login", headers=None, **more):
    form = {"username": username, "password": PASSWORD, **more}
    return site.client.post(path, data=form, headers=headers)


def test_no_login_is_401_in_the_shape_of_each_api(site):
    one, two = site.client.get("/api/v1/dags"), site.client.get("/api/v2/dags")
    assert (one.status_code, one.json()["title"], one.json()["status"]) == (
        401,
        "Unauthorized",
        401,
    )
    assert (two.status_code, two.json()) == (401, {"detail": "Not authenticated"})
    assert one.headers["www-authenticate"].startswith("Basic")
    page = site.client.get("/me?a=b%26c", headers={"Accept": "text/html"})
    assert page.headers["location"] == "/login?next=%2Fme%3Fa%3Db%2526c"


def test_a_password_buys_a_token_as_on_airflow_3(site):
    def ask(**body):
        return site.client.post("/auth/token", json=body)

    answer = ask(username="operator", password=PASSWORD)
    assert answer.status_code == 201
    assert site.post_event(headers=bearer(answer.json()["access_token"])).status_code == 200
    assert ask(username="operator", password="wrong").status_code == 401
    assert ask(username="", password="").status_code == 400
    incomplete = ask(password=PASSWORD)
    assert incomplete.status_code == 422 and "correct" not in incomplete.text


def test_a_session_ends_with_logout_and_its_cookie_is_no_token(site):
    response = log_in_as(site, "viewer", next="/me?x=1")
    assert (response.status_code, response.headers["location"]) == (303, "/me?x=1")
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=lax" in response.headers["set-cookie"]
    assert site.client.get("/me").json()["name"] == "viewer"
    assert site.client.get("/me", headers=bearer(*site.client.cookies.values())).status_code == 401
    cookie, token = site.session("viewer")
    assert site.client.post("/logout", headers=cookie | {"X-CSRF-Token": token}).status_code == 303
    assert site.client.get("/me", headers=cookie).status_code == 401


def test_a_login_never_leads_to_another_site(site):
    for wanted in ("https://example.com", "//example.com", "/\\example.com", "/\t/example.com"):
        assert log_in_as(site, "viewer", next=wanted).headers["location"] == "/"


def test_a_change_by_cookie_needs_its_own_csrf_token_and_origin(site):
    (cookie, token), (_, other) = site.session("operator"), site.session("operator")

    def status(headers=(), **form):
        return site.client.post("/change", data=form, headers=cookie | dict(headers)).status_code

    assert status(a="1", csrf_token=token) == status({"X-CSRF-Token": token}) == 200
    assert status() == status(csrf_token=other) == status(csrf_token="é") == 403
    assert status({"Origin": str(site.client.base_url)}, csrf_token=token) == 200
    for foreign in ({"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        assert status(foreign, csrf_token=token) == 403
        assert log_in_as(site, "viewer", headers=foreign).status_code == 403
    assert status({"Sec-Fetch-Site": "cross-site"}, csrf_token=token) == 403
    assert status(a="\0", csrf_token=token) == 400


def test_a_sign_in_link_works_once_and_for_an_hour(site):
    now = datetime.now(UTC)
    with site.store.database.write() as tx:
        good = sign_in_link(tx, "", "admin", now)
        old = sign_in_link(tx, "", "admin", now - timedelta(minutes=61))
    assert site.client.get(old).headers["location"] == "/login?link=used"
    assert site.client.get("/me", headers=bearer(good.partition("=")[2])).status_code == 401
    assert site.client.get(good).headers["location"] == "/"
    assert site.client.get("/me").json()["name"] == "admin"
    site.client.cookies.clear()
    assert site.client.get(good).headers["location"] == "/login?link=used"


def test_only_known_names_and_ip_addresses_are_answered(site):
    def status(host, path="/me"):
        return site.client.get(path, headers=site.bearers["viewer"] | {"Host": host}).status_code

    for host in ("localhost:1", "[::1]:8", "10.1.2.3", "Inside", "flows.example.com"):
        assert status(host) == 200, host
    for host in ("other.example.com", "localhost.example.com", "[", ""):
        assert status(host) == 400, host
    assert status("other.example.com", "/health") == 503


def test_a_proxy_may_keep_or_strip_the_prefix(site):
    public = {"Host": "flows.example.com", "X-Forwarded-For": "192.0.2.9"}
    for path in ("/hw/me", "/me"):
        answer = site.client.get(path, headers=site.bearers["viewer"] | public).json()
        assert (answer["home"], answer["address"]) == ("/hw/", "127.0.0.1")
        page = site.client.get(path, headers=public | {"Accept": "text/html"})
        assert page.headers["location"] == "/hw/login?next=%2Fhw%2Fme"
    assert site.client.get("/me", headers=site.bearers["viewer"]).json()["home"] == "/"
    origin = {"Origin": "https://flows.example.com"}
    response = log_in_as(site, "viewer", "/hw/login", public | origin, next="/elsewhere")
    assert response.headers["location"] == "/hw/"
    assert {"Secure", "Path=/hw"} <= set(response.headers["set-cookie"].split("; "))
    assert "max-age" in response.headers["strict-transport-security"]


def test_a_poster_posts_only_under_its_prefixes_and_learns_no_names(site):
    poster = site.bearers["poster"]
    assert site.post_event("S3://shop/orders/", headers=poster).status_code == 200
    assert site.post_event(RETURNS, headers=poster).status_code == 403
    assert RETURNS not in site.post_event(RETURNS[:-1], headers=poster).text
    [entry] = invoke_json("audit", "--actor", "token:poster")
    assert (entry["action"], entry["subject"]) == ("events post", ORDERS)
    assert (entry["via"], entry["address"]) == ("token", "127.0.0.1")


def test_changes_to_an_account_hold_from_the_next_request(site):
    invoke("users", "create", "-u", "spark", "-r", "Op", "-p", PASSWORD)
    cookie, _ = site.session("spark")
    login = {"auth": ("spark", PASSWORD)}
    assert site.post_event(**login).status_code == 200
    invoke("users", "set-role", "-u", "spark", "-r", "viewer")
    assert site.post_event(**login).status_code == 403
    assert site.client.get("/me", headers=cookie).status_code == 200
    invoke("users", "reset-password", "-u", "spark", input="new one\n")
    assert site.client.get("/me", headers=cookie).status_code == 401
    assert site.client.get("/me", **login).status_code == 401
    assert site.client.get("/me", auth=("spark", "new one")).status_code == 200
    invoke("users", "delete", "-u", "spark")
    assert site.client.get("/me", auth=("spark", "new one")).status_code == 401


def test_revoking_a_token_also_ends_its_stream(site, monkeypatch):
    monkeypatch.setattr(gate, "_RECHECK_SECONDS", 0)
    headers = bearer(invoke("tokens", "create", "watcher").stdout.strip())
    with site.client.stream("GET", "/ticks", headers=headers) as response:
        lines = response.iter_lines()
        assert next(lines) == "tick"
        invoke("tokens", "revoke", "watcher")
        assert set(lines) <= {"tick"}
    assert site.client.get("/me", headers=headers).status_code == 401


def test_guesses_are_throttled_by_the_address_that_a_trusted_proxy_gives(tmp_path):
    with site_in(tmp_path, make_app=with_pages, trusted_proxies=("127.0.0.1/32",)) as site:

        def ask(password, address) -> httpx.Response:
            headers = {"X-Forwarded-For": address}
            return site.client.get("/me", auth=("admin", password), headers=headers)

        refused = next(r for n in range(40) if (r := ask(str(n), "192.0.2.1")).status_code != 401)
        assert refused.status_code == 429 and int(refused.headers["retry-after"]) <= 5
        assert ask(PASSWORD, "192.0.2.2").json()["address"] == "192.0.2.2"
