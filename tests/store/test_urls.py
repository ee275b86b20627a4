"""The ways to name a store."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from headwater.model.errors import HeadwaterError
from headwater.store.database import Database
from headwater.store.urls import label_of, parse_url
from tests.support.project import free_port


def test_the_next_of_several_hosts_is_tried(postgres):
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{postgres.port}"
    url = f"postgresql://tester@{hosts}/postgres?target_session_attrs=read-write"
    with closing(Database(url, None)) as database, database.read() as tx:
        assert tx.execute(sa.text("SELECT inet_server_port()")).scalar() == postgres.port


@pytest.mark.parametrize(
    ("url", "password", "options"),
    [
        ("postgres://me:a,b@one,[::1]:7/db", "a,b", {"host": "one,::1", "port": "5432,7"}),
        ("postgresql://me:a,b@one:7/db", "a,b", {}),
        ("postgresql://me:a,b/c@one/db", "a,b/c", {}),
    ],
)
def test_only_a_comma_among_the_hosts_parts_them(url, password, options):
    parsed = parse_url(url)
    assert (parsed.password, parsed.database, parsed.query) == (password, "db", options)


def test_a_bad_port_among_several_hosts_is_refused():
    with pytest.raises(HeadwaterError, match="malformed"):
        parse_url("postgresql://one:x,two/db")


@pytest.mark.parametrize("rest", ["me:hunter2@h/db", "h/db?password=hunter2&sslpassword=hunter2"])
def test_no_password_is_shown(rest):
    assert "hunter2" not in label_of(parse_url(f"postgresql://{rest}"))
    with pytest.raises(HeadwaterError, match="cannot be used") as refusal:
        parse_url(f"mysql://{rest}")
    assert "hunter2" not in str(refusal.value)
