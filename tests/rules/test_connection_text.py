"""The expectations are what Airflow 2.11.2 gives."""

import pytest

from headwater.model.errors import InvalidError
from headwater.rules.connections import connection_uri, parse_connection


@pytest.mark.parametrize(
    ("uri", "parts", "printed"),
    [
        (
            "postgresql://u:p%40ss%2F@Db.Example:5432/shop?sslmode=require&x=",
            (
                "postgres",
                "db.example",
                5432,
                "u",
                "p@ss/",
                "shop",
                '{"sslmode": "require", "x": ""}',
            ),
            "postgres://u:p%40ss%2F@db.example:5432/shop?sslmode=require&x=",
        ),
        (
            "http://https://me:pw@api.example/",
            ("http", "https://api.example", None, "me", "pw", "", None),
            "http://https://me:pw@api.example",
        ),
        ("aws://", ("aws", "", None, None, None, "", None), "aws://"),
        (
            "sqlite:////tmp/a.db",
            ("sqlite", "", None, None, None, "/tmp/a.db", None),
            "sqlite:///%2Ftmp%2Fa.db",
        ),
        (
            "sqlite://%2Ftmp%2FA.db",
            ("sqlite", "/tmp/A.db", None, None, None, "", None),
            "sqlite://%2Ftmp%2FA.db",
        ),
        (
            "google-cloud-platform://?__extra__=%7B%22a%22%3A+1%7D",
            ("google_cloud_platform", "", None, None, None, "", '{"a": 1}'),
            "google-cloud-platform:///?__extra__=%7B%22a%22%3A+1%7D",
        ),
        ("mysql://:pw@h", ("mysql", "h", None, "", "pw", "", None), "mysql://:pw@h"),
        ("x://u@:1/a%2Fb/c", ("x", "", 1, "u", None, "a/b/c", None), "x://u@:1/a%2Fb%2Fc"),
    ],
)
def test_a_uri_is_read_and_printed(uri, parts, printed):
    c = parse_connection("c", uri)
    assert (c.conn_type, c.host, c.port, c.login, c.password, c.schema, c.extra) == parts
    assert connection_uri(c) == printed


def test_the_json_form():
    text = '{"conn_type":"postgresql","port":"12","extra":{"a":{"b":1}},"password":"x y"}'
    assert connection_uri(parse_connection("c", text)) == (
        "postgres://:x%20y@:12/?__extra__=%7B%22a%22%3A+%7B%22b%22%3A+1%7D%7D"
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("hunter22", "neither JSON nor a URI"),
        ("mysql://me:hunter22/x@host", "percent-encode"),
        ("mysql://me:hunter22@[host", "malformed URI"),
        ('{"password": "hunter22"', "not valid JSON"),
        ('{"pasword": "hunter22"}', "no field 'pasword'"),
    ],
)
def test_an_error_names_the_connection_and_never_its_password(text, problem):
    with pytest.raises(InvalidError, match=problem) as caught:
        parse_connection("shop", text)
    assert "'shop'" in str(caught.value)
    assert "hunter22" not in str(caught.value)
