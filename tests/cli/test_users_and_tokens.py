from contextlib import closing
from pathlib import Path

import pytest

from headwater.model.assets import AssetDefinition
from headwater.model.definitions import DagDefinition, TaskDefinition
from tests.support.stocked import StockedStore, invoke, invoke_json, isolate, refusal


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    made = StockedStore()
    with closing(made.database):
        yield made


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(".headwater").glob("headwater.db*"))


def test_users_are_made_with_airflows_flags():
    flags = "--firstname Data --lastname Team --email team@example.com --password s3cret-word"
    invoke("users", "create", "--username", "team", "--role", "Admin", *flags.split())
    made = invoke_json("users", "create", "-u", "job", "-r", "User", "--use-random-password")
    listed = invoke_json("users", "list")
    assert [(u["username"], u["role"]) for u in listed] == [("job", "operator"), ("team", "admin")]
    assert "argon2" not in str(listed)
    assert b"s3cret-word" not in stored_bytes() and made["password"].encode() not in stored_bytes()
    assert "only admin" in refusal("users", "delete", "-e", "team@example.com")
    assert "only admin" in refusal("users", "set-role", "-u", "team", "-r", "viewer")
    assert "exists already" in refusal("users", "create", "-u", "job", "-r", "op", "-p", "x")
    assert "Did you mean 'team'" in refusal("users", "reset-password", "-u", "teem", "-p", "x")


def test_a_user_that_could_never_log_in_is_refused():
    assert "colons" in refusal("users", "create", "-u", "a:b", "-r", "viewer", "-p", "x")
    assert "cannot be empty" in refusal("users", "create", "-u", "a", "-r", "viewer")
    assert "'viewer'" in refusal("users", "create", "-u", "a", "-r", "veiwer", "-p", "x")
    assert invoke_json("users", "list") == invoke_json("audit") == []


def test_a_token_is_shown_once_and_never_stored():
    made = invoke("tokens", "create", "spark", "--prefix", "S3://lake/raw/", "--expires-in", "90d")
    secret = made.stdout.strip()
    [listed] = invoke_json("tokens", "list")
    assert (listed["role"], listed["prefixes"]) == ("poster", ["s3://lake/raw"])
    assert listed["expires_at"] > listed["created_at"]
    assert secret.startswith("hw_") and secret.encode() not in stored_bytes()
    assert "exists already" in refusal("tokens", "create", "spark")
    assert "at least one URI prefix" in refusal("tokens", "create", "x", "-r", "poster")
    assert "only poster tokens" in refusal("tokens", "create", "x", "-r", "admin", "--prefix", "a")
    assert "expired already" in refusal("tokens", "create", "x", "--expires-at", "2020-01-01")
    invoke("tokens", "revoke", "spark")
    assert invoke("tokens", "list").stdout == "No tokens.\n"


def test_the_audit_log_has_every_change_and_no_value(store):
    assets = (AssetDefinition("s3://shop/a", "a"),)
    store.add(DagDefinition("shop", "s.py", assets=assets, tasks=(TaskDefinition("load"),)))
    invoke("variables", "set", "api_key", "hush")
    invoke("connections", "add", "db", "--conn-uri", "postgres://me:hush@db/shop")
    invoke("events", "post", "s3://me:hush@shop/a", "--extra", '{"k": "hush"}')
    invoke("dags", "trigger", "shop", "-r", "first", "-c", '{"k": "hush"}')
    invoke("dags", "unpause", "shop", "--dry-run")
    invoke("dags", "pause", "--all")
    invoke("tasks", "mark", "failed", "shop", "load", "--run-id", "first")
    invoke("dags", "list")
    entries = invoke_json("audit")[::-1]
    assert [(each["action"], each["subject"]) for each in entries] == [
        ("variables set", "api_key"),
        ("connections add", "db"),
        ("events post", "s3://me:***@shop/a"),
        ("dags trigger", "shop --run-id first"),
        ("dags pause", "--all"),
        ("tasks mark", "failed shop --run-id first load"),
    ]
    assert {each["via"] for each in entries} == {"cli"}
    assert len(invoke_json("audit", "--action", "dags", "--subject", "shop")) == 1
