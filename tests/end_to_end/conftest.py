from contextlib import closing

import pytest

from tests.support.stage import Stage


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def stage(request, tmp_path_factory):
    """One `headwater up` on the folder `dags`, for each kind of database."""
    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    with closing(Stage(tmp_path_factory.mktemp("stage"), url).with_scenarios()) as made:
        made.start()
        yield made


@pytest.fixture(params=["2", "3"], ids="airflow{}".format)
def generation(request):
    """Which Airflow's spellings, and so which dialect. Both are always loaded."""
    return request.param


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A running `headwater up`, for the tests of one module to add files to."""
    with closing(Stage(tmp_path_factory.mktemp("live")).with_no_scenarios()) as made:
        made.start()
        yield made


@pytest.fixture
def own(tmp_path):
    """A stage that the test itself starts and stops."""
    with closing(Stage(tmp_path).with_no_scenarios()) as made:
        yield made


@pytest.fixture
def own_on_both(db_url, tmp_path):
    with closing(Stage(tmp_path, db_url).with_no_scenarios()) as made:
        yield made
