from contextlib import closing

import pytest

from headwater.app.server.process import ServerProcess
from headwater.model.errors import InvalidError
from headwater.project.addresses import public_url
from headwater.project.settings import load_settings
from tests.support.certificates import self_signed
from tests.support.stocked import isolate


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)


def test_a_certificate_that_cannot_be_used_stops_the_start(tmp_path):
    certificate, key = self_signed(tmp_path)
    for flags in ({"tls_key": key}, {"tls_certificate": certificate}, {"tls_certificate": "gone"}):
        with pytest.raises(InvalidError, match="certificate"):
            ServerProcess(load_settings(None, port=0, **flags))
    settings = load_settings(None, port=0, tls_certificate=certificate, tls_key=key)
    with closing(ServerProcess(settings)) as server:
        assert server.url.startswith("https://127.0.0.1:")
        assert public_url(settings, server.url) == server.url


def test_the_sign_in_link_never_points_at_airflows_own_address(monkeypatch):
    here, ours = "http://127.0.0.1:8080", "https://flows.example.com/hw"
    monkeypatch.setenv("AIRFLOW__WEBSERVER__BASE_URL", "https://airflow.example.com/")
    assert public_url(load_settings(None), here) == here
    assert public_url(load_settings(None, base_url=ours), here) == ours


def test_addresses_are_checked_as_they_are_read():
    assert load_settings(None, host="[::1]").runner.base_url == "http://[::1]:8080"
    assert load_settings(None, allowed_hosts="A, b").allowed_hosts == ("a", "b")
    wrong = {"host": "db:80", "trusted_proxies": "nginx", "base_url": "https://a:port/"}
    for name, value in wrong.items():
        with pytest.raises(InvalidError, match=name.replace("_", "-")):
            load_settings(None, **{name: value})
