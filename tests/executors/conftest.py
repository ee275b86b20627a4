import pytest

from tests.support.executor import Driver


@pytest.fixture
def driver(tmp_path):
    with Driver(tmp_path) as driver:
        yield driver
