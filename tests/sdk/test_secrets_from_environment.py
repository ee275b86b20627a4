import asyncio

import pytest

from headwater.sdk import masking
from headwater.sdk.connections import Connection
from headwater.sdk.exceptions import AirflowNotFoundException, AirflowRuntimeError
from headwater.sdk.hooks.base import BaseHook
from headwater.sdk.masking import mask_secret, mask_text, redact
from headwater.sdk.variables import Variable


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", set())
    monkeypatch.setattr(masking, "_pattern", None)


def test_both_generations_spell_a_default(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_LIMITS", '{"rows": 3}')
    assert Variable.get("limits", deserialize_json=True) == {"rows": 3}
    assert asyncio.run(Variable.aget("limits")) == '{"rows": 3}'
    assert [Variable.get("no", None), Variable.get("no", default=1)] == [None, 1]
    assert Variable.get("no", default_var="{", deserialize_json=True) == "{"


@pytest.mark.parametrize("caught_as", [KeyError, AirflowRuntimeError])
def test_a_missing_variable_raises_what_either_generation_catches(caught_as):
    with pytest.raises(caught_as, match=r"Variable 'region' does not exist.*AIRFLOW_VAR_REGION"):
        Variable.get("region")


def test_only_variables_with_sensitive_names_are_masked(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_API_KEY", "key-12345")
    monkeypatch.setenv("AIRFLOW_VAR_SHOP", '{"name": "corner", "auth": {"token": "tok-12345"}}')
    Variable.get("api_key")
    Variable.get("shop", deserialize_json=True)
    assert mask_text("key-12345 corner tok-12345") == "*** corner ***"


def test_a_connections_password_is_masked_in_every_spelling(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", "x://reader:p%40ss%5Cword@db?region=north&token=t0k3n")
    connection = BaseHook.get_connection("shop")
    assert connection.extra_dejson == {"region": "north", "token": "t0k3n"}
    assert mask_text(f"{connection.password} {connection.password!r} {connection.get_uri()}") == (
        "*** '***' x://reader:***@db/?region=north&token=***"
    )


def test_a_missing_connection():
    with pytest.raises(AirflowNotFoundException, match="Connection 'shop' does not exist"):
        Connection.get("shop")


def test_a_connection_finds_its_hook(monkeypatch):
    class TillHook(BaseHook):
        conn_type = "till"
        conn_name_attr = "till_conn_id"

        def __init__(self, till_conn_id, lane):
            self.arguments = (till_conn_id, lane)

    monkeypatch.setenv("AIRFLOW_CONN_FRONT", '{"conn_type": "till"}')
    assert BaseHook.get_hook("front", hook_params={"lane": 2}).arguments == ("front", 2)


def test_redact_hides_known_secrets_and_sensitive_keys():
    for secret in ("open sesame", "open sesame twice", "abc", "", None):
        mask_secret(secret)
    value = {"say": ["abc open sesame twice"], "DB_PASSWORD": {"x": "y"}, "n": 1}
    assert redact(value) == {"say": ["abc ***"], "DB_PASSWORD": {"x": "***"}, "n": 1}


def test_default_connections_that_name_no_server_are_there_until_defined(monkeypatch):
    assert Connection.get("google_cloud_default").get_uri() == "google-cloud-platform://"
    assert Connection.get("sqlite_default").host.endswith("/sqlite_default.db")
    monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", "aws://me@")
    assert Connection.get("aws_default").login == "me"
    with pytest.raises(AirflowNotFoundException, match="AIRFLOW_CONN_HTTP_DEFAULT"):
        Connection.get("http_default")
