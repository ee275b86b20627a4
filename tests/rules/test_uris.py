import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.model.limits import MAX_URI_CHARS
from headwater.rules.uris import normalise_uri


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("S3://Bucket/Key/", "s3://Bucket/Key"),
        ("file:///x/p/", "file:///x/p"),
        ("file:/x", "file:///x"),
        ("foo://host", "foo://host/"),
        ("foo://host/p?b=2&a=1#part", "foo://host/p?a=1&b=2"),
        ("foo://h/p?a=x y", "foo://h/p?a=x+y"),
        ("foo://user:word@host/p", "foo://host/p"),
        ("hdfs:///x", "hdfs:/x"),
        ("postgres://h/db/schema/t", "postgres://h:5432/db/schema/t"),
        ("postgresql://h:5432/db/schema/t", "postgres://h:5432/db/schema/t"),
        ("postgres://h:6000/db//t", "postgres://h:6000/db/default/t"),
    ],
)
def test_a_uri_is_spelled_as_airflow_spells_it(written, normal):
    assert normalise_uri(written) == normal


@pytest.mark.parametrize(
    "uri",
    [
        "x-own://Host/p/",
        "plain name",
        "/a/path/",
        "s3://bucket/größe",
        "sqlite:////srv/shop.db",
        "postgres://h/db.schema.t",
        "postgres://h:port/db/schema/t",
        "abfss://raw@account.dfs.core.windows.net/orders",
    ],
)
def test_other_text_stays_as_written(uri):
    assert normalise_uri(uri) == uri


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("airflow://p", "reserved"),
        ("", "empty"),
        (" \t", "empty"),
        ("a\0b", "NUL"),
        ("a\ud800", "invalid Unicode"),
        ("a" * (MAX_URI_CHARS + 1), "limit is 1500"),
        ("foo://h?q=" + "é" * 500, "limit is 1500"),
        (7, "must be a string"),
    ],
    ids=range(8),
)
def test_what_cannot_name_an_asset_is_refused(uri, cause):
    with pytest.raises(ValueError, match=cause):
        normalise_uri(uri)


def test_a_refusal_does_not_repeat_a_password():
    with pytest.raises(ValueError, match="malformed host") as refusal:
        normalise_uri("foo://user:[hunter2]@host/p")
    assert "hunter2" not in str(refusal.value)


PIECES = [
    "foo:",
    "file:",
    "postgresql:",
    "X-a:",
    "//",
    "/",
    "@",
    ":",
    "?",
    "#",
    "&",
    "=",
    "%",
    "a",
    "B",
    " ",
    "é",
    "+",
    "5",
    "\t",
]


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join))
def test_normalising_twice_changes_nothing(text):
    try:
        once = normalise_uri(text)
    except ValueError:
        return
    assert normalise_uri(once) == once
