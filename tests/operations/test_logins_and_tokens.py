from datetime import UTC, datetime, timedelta

import pytest

from headwater.model.access import Account, Caller, Role, Via
from headwater.model.errors import LoginError, ThrottledError
from headwater.operations import logins, sessions, users
from headwater.operations.audit import audit
from headwater.operations.tokens import create_token, token_holder
from headwater.rules.throttling import neighbourhood
from headwater.rules.uris import normalise_uri
from headwater.store.audit import list_entries

NOW = datetime(2024, 3, 1, tzinfo=UTC)
ADMIN = Caller("admin", Role.ADMIN)


def outcome(checker, password, address="a", username="admin"):
    try:
        return checker.check(username, password, address).role
    except (LoginError, ThrottledError) as error:
        return type(error)


def test_each_password_costs_one_hash_and_guesses_are_slowed_only_at_their_source(
    database, monkeypatch
):
    with database.write() as tx:
        logins.ensure_admin(tx, "right")
    seconds, hashed, real = [0.0], [], logins.matches
    monkeypatch.setattr(logins, "matches", lambda *both: hashed.append(both[1]) or real(*both))
    checker = logins.Logins(database, lambda: seconds[0])

    assert {outcome(checker, "right") for _ in range(20)} == {Role.ADMIN}
    assert {outcome(checker, "stale") for _ in range(20)} == {LoginError}
    assert hashed == ["right", "stale"]
    assert [outcome(checker, str(n)) for n in range(10)] == [LoginError] * 9 + [ThrottledError]
    assert outcome(checker, "right") is ThrottledError
    assert outcome(checker, "right", address="b") is Role.ADMIN
    assert outcome(checker, "right", username="nobody") is LoginError
    seconds[0] += 5
    assert outcome(checker, "right") is Role.ADMIN
    with database.read() as tx:
        assert [e.subject for e in list_entries(tx, 99, action="login failed")] == ["admin"] * 10


def test_one_ipv6_network_is_one_source():
    assert neighbourhood("2001:db8::1") == neighbourhood("2001:db8::2:3")
    assert neighbourhood("2001:db8::1") != neighbourhood("2001:db8:0:1::1")
    assert neighbourhood("::ffff:192.0.2.1") == neighbourhood("192.0.2.1")


def test_a_prefix_is_whole_segments_of_the_normalised_uri(database):
    cases = {
        "S3://lake/raw/": (["s3://lake/raw", "s3://lake/raw/a/b"], ["s3://lake/raw2", "s3://lake"]),
        "s3://lake": (["s3://lake", "s3://lake/a?x=1"], ["s3://lakes/a", "s3://lake@other/a"]),
        "s3://lake/a": (["s3://lake/a/..b"], ["s3://lake/a/../b", "s3://lake/a/%2E%2e/b"]),
        "s3://lake/day_*": (["s3://lake/day_1/x"], ["s3://lake/days"]),
        "s3://team-*": (["s3://team-a/x"], ["s3://team/x"]),
        "GS://": (["gs://any/thing"], ["gsx://any"]),
        "sales.*": (["sales.orders"], ["salesforce"]),
        "postgresql://db/shop/public": (
            ["postgresql://db/shop/public/orders"],
            ["postgres://db/shop/private/orders"],
        ),
        "postgres://db": (["postgres://db:5432/a/b/c"], ["postgres://db:1/a/b/c"]),
    }
    with database.write() as tx:
        for prefix, (inside, outside) in cases.items():
            _, secret = create_token(tx, ADMIN, prefix, Role.POSTER, NOW, prefixes=[prefix])
            holder = token_holder(tx, secret, "", NOW)
            allowed = [uri for uri in inside + outside if holder.may_post(normalise_uri(uri))]
            assert allowed == inside, prefix


def test_tokens_and_sessions_run_out(database):
    with database.write() as tx:
        users.create_user(tx, Account("ops", Role.OPERATOR, NOW), "x")
        session = sessions.issue(tx, "ops", Via.SESSION, NOW)
        end = NOW + timedelta(days=14)
        _, secret = create_token(tx, ADMIN, "job", Role.VIEWER, NOW, expires_at=end)
        for moment, holds in ((end - timedelta(seconds=1), True), (end, False)):
            assert bool(token_holder(tx, secret, "", moment)) is holds
            assert bool(sessions.logged_in(tx, session, Via.SESSION, "", moment)) is holds


def test_a_change_that_fails_leaves_no_audit_entry(database):
    with pytest.raises(ZeroDivisionError), database.write() as tx:
        audit(tx, ADMIN, "dags pause", "lost")
        raise ZeroDivisionError
    with database.write() as tx:
        audit(tx, ADMIN, "dags pause", "odd\0\ud800%")
        assert [e.subject for e in list_entries(tx, 9)] == ["odd\\0\\ud800%"]
        assert list_entries(tx, 9, subject="o%") == []


def test_a_deleted_admin_stays_deleted_while_there_is_another(database):
    with database.write() as tx:
        logins.ensure_admin(tx, None)
        users.create_user(tx, Account("ops", Role.ADMIN, NOW), "x")
        users.delete_user(tx, "admin")
        assert logins.ensure_admin(tx, None) is None
        assert sessions.first_admin(tx, "admin") == "ops"
