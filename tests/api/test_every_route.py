"""Every route of the real application, found by introspection, with no login and each role."""

import re

import pytest
from fastapi import APIRouter, Depends, FastAPI

from headwater.api.access import Admin, anyone, viewer
from headwater.api.application import create_application
from headwater.api.route_roles import route_roles
from headwater.model.access import Role
from headwater.model.limits import MAX_BODY_BYTES, MAX_BODY_VALUES
from tests.support.callers import site_in
from tests.support.stocked import invoke

OPEN = {
    "/health",
    "/health/server",
    "/api/v1/health",
    "/api/v2/monitor/health",
    "/auth/token",
    "/auth/link",
    "/login",
    "/static/{name}",
}
LET_IN = {
    Role.POSTER: {"poster", "operator", "admin"},
    Role.VIEWER: {"viewer", "operator", "admin"},
    Role.OPERATOR: {"operator", "admin"},
    Role.ADMIN: {"admin"},
}
# These change nothing that a viewer should not: searches with a body, and one's own session.
VIEWERS_MAY_POST = re.compile(r"/list$|^/logout$|/commands/viewer$")
FOR_ADMINS = re.compile(r"^(/api/\w+|/admin)?/(users|tokens|audit|connections)\b")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with site_in(tmp_path_factory.mktemp("routes")) as made:
        yield made


def calls(site, filler="7"):
    for route in route_roles(site.app):
        for method in sorted(route.methods):
            yield route, method, re.sub(r"\{[^}]+\}", filler, route.path)


def status(site, method, path, **options):
    """Streams never end, so only the head of the response is waited for."""
    with site.client.stream(method, path, **options) as response:
        assert "default-src 'none'" in response.headers["content-security-policy"], path
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            response.read()
        return response.status_code


def test_only_health_and_login_are_open(site):
    routes = route_roles(site.app)
    assert [route.path for route in routes if not route.is_stated] == []
    assert {route.path for route in routes if route.role is None} <= OPEN


def test_a_viewer_changes_nothing_and_only_an_admin_sees_logins(site):
    for route, method, _ in calls(site):
        if route.role is Role.VIEWER and method not in ("GET", "HEAD"):
            assert VIEWERS_MAY_POST.search(route.path), (method, route.path)
        if FOR_ADMINS.match(route.path):
            assert route.role is Role.ADMIN, route.path


def test_each_route_lets_in_exactly_its_roles(site):
    walked = 0
    for route, method, path in calls(site):
        if route.role is None:
            assert status(site, method, path) in (200, 303, 400, 404, 422, 401, 503), path
            continue
        assert status(site, method, path) == 401, (method, path)
        for name, headers in site.bearers.items():
            code = status(site, method, path, headers=headers)
            if name in LET_IN[route.role]:
                assert code not in (401, 403) and code < 500, (name, method, path, code)
            else:
                assert code == 403, (name, method, path)
        walked += 1
    assert walked > 1


def test_no_route_returns_a_secret(site):
    uri = "postgres://me:hush-hush@db/shop?api_key=hush-hush"
    invoke("connections", "add", "api_key", "--conn-uri", uri)
    invoke("variables", "set", "api_key", "hush-hush")
    admin, named_it = site.bearers["admin"], 0
    secrets = ("hush-hush", "$argon2", admin["Authorization"].split()[1])
    for _, method, path in calls(site, "api_key"):
        if method == "GET":
            query = "?key=api_key&conn_id=api_key&username=admin" if "/edit" in path else ""
            with site.client.stream(method, path + query, headers=admin) as response:
                is_stream = "event-stream" in response.headers.get("content-type", "")
                text = "" if is_stream else response.read().decode()
            assert not any(secret in text for secret in secrets), path
            named_it += response.status_code == 200 and "api_key" in text
    assert named_it >= 8


def test_every_change_by_cookie_needs_the_csrf_token(site):
    cookie, _ = site.session("admin")
    for route, method, path in calls(site):
        if route.role is not None and method not in ("GET", "HEAD"):
            assert status(site, method, path, headers=cookie) == 403, (method, path)


@pytest.mark.parametrize("bad", ["a%00b", "%ED%A0%80"])
def test_no_route_takes_nul_or_a_lone_surrogate_in_its_address(site, bad):
    for _, method, path in calls(site, bad):
        target = path if bad in path else f"{path}?q={bad}"
        assert status(site, method, target, headers=site.bearers["admin"]) == 400, target


def test_no_route_takes_a_bad_body(site):
    bodies = {b'{"a": "\\u0000"}': 400, b'{"\\ud800": 1}': 400, b"[" * 5000: 422}
    for _, method, path in calls(site):
        if method in ("POST", "PUT", "PATCH"):
            for body, code in bodies.items():
                got = status(site, method, path, content=body, headers=site.bearers["admin"])
                assert got == code, (path, body[:20])


def test_no_route_fails_on_a_number_that_the_store_cannot_hold(site):
    for route, method, path in calls(site, "9" * 30):
        if "{" in route.path:
            assert status(site, method, path, headers=site.bearers["admin"]) < 500, (method, path)


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(site):
    def chunks(count):
        return (b" " * 65536 for _ in range(count))

    admin, path = site.bearers["admin"], "/api/v1/datasets/events"
    for content in (b" " * (MAX_BODY_BYTES + 1), chunks(MAX_BODY_BYTES // 65536 + 1)):
        assert status(site, "POST", path, content=content, headers=admin) == 413
    assert status(site, "POST", "/auth/token", content=chunks(1)) == 413


def test_values_are_counted_but_not_the_commas_in_text(site):
    def post(extra):
        body = {"dataset_uri": "s3://shop/orders", "extra": extra}
        return site.client.post("/api/v1/datasets/events", json=body, headers=site.bearers["admin"])

    assert "values" in post({"a": [0] * (MAX_BODY_VALUES + 1)}).json()["detail"]
    assert post({"a": "\\", "b": '"' + "," * (MAX_BODY_VALUES + 1)}).status_code == 200


def test_a_route_that_states_no_role_is_refused_to_everyone(tmp_path):
    router, ran = APIRouter(), []
    router.get("/forgotten")(lambda: ran.append("forgotten"))
    router.get("/crash", dependencies=[Depends(viewer)])(lambda: 1 / 0)

    @router.get("/both", dependencies=[Depends(anyone)])
    def both(caller: Admin):
        ran.append("both")

    def make_app(database, settings):
        app = create_application(database, settings, [router])
        app.mount("/mounted", FastAPI())
        return app

    with site_in(tmp_path, make_app=make_app) as site:
        for path in ("/forgotten", "/mounted/docs"):
            assert status(site, "GET", path) == 401
            assert status(site, "GET", path, headers=site.bearers["admin"]) == 403
        assert status(site, "GET", "/both", headers=site.bearers["operator"]) == 403
        assert status(site, "GET", "/nowhere") == 401
        assert status(site, "GET", "/crash", headers=site.bearers["viewer"]) == 500
    assert ran == []
