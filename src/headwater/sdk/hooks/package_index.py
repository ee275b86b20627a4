"""A Python package index, described by a Connection."""

from typing import Any
from urllib.parse import quote, urlsplit

from headwater.sdk.hooks.base import BaseHook
from headwater.sdk.masking import mask_secret

_TEST_TIMEOUT_SECONDS = 10


class PackageIndexHook(BaseHook):
    """The Connection's host is the index's URL."""

    conn_name_attr = "pi_conn_id"
    default_conn_name = "package_index_default"
    conn_type = "package_index"
    hook_name = "Python package index"

    def __init__(self, pi_conn_id: str = default_conn_name, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pi_conn_id = pi_conn_id

    def get_conn(self) -> str:
        return self.get_connection_url()

    def get_connection_url(self) -> str:
        """The URL with the login and password in it, as installers take them."""
        connection = self.get_connection(self.pi_conn_id)
        if not connection.host:
            raise ValueError(f"Connection {self.pi_conn_id!r} needs the index's URL as its host.")
        url = urlsplit(connection.host)
        place = url.netloc.rpartition("@")[2]
        if connection.login:
            credentials = quote(connection.login, safe="")
            if connection.password:
                password = quote(connection.password, safe="")
                mask_secret(password)
                credentials += f":{password}"
            place = f"{credentials}@{place}"
        return url._replace(netloc=place).geturl()

    def test_connection(self) -> tuple[bool, str]:
        from urllib import request

        connection = self.get_connection(self.pi_conn_id)
        url = connection.host or ""
        passwords = request.HTTPPasswordMgrWithDefaultRealm()
        if connection.login:
            passwords.add_password(None, url, connection.login, connection.password or "")
        opener = request.build_opener(request.HTTPBasicAuthHandler(passwords))
        try:
            opener.open(url, timeout=_TEST_TIMEOUT_SECONDS).close()
        except (OSError, ValueError) as error:
            return False, f"The index of Connection {self.pi_conn_id!r} did not answer: {error}"
        return True, f"The index of Connection {self.pi_conn_id!r} answered."
