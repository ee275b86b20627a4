import pytest

from tests.support.shop import shop


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def api(request, tmp_path_factory):
    """The shop's API, on each kind of database."""
    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    with shop(tmp_path_factory.mktemp("shop"), url) as client:
        yield client
