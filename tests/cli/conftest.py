from contextlib import closing

import pytest

from tests.support.stocked import StockedStore, isolate


@pytest.fixture
def folder(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    return tmp_path


@pytest.fixture
def stocked(folder):
    store = StockedStore()
    with closing(store.database):
        yield store
