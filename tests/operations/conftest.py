from contextlib import ExitStack, closing

import pytest

from tests.support.history import History
from tests.support.stocked import isolate


@pytest.fixture
def history(monkeypatch, tmp_path):
    """Call it with DAGs."""
    isolate(monkeypatch, tmp_path)
    with ExitStack() as stack:
        yield lambda *dags: stack.enter_context(closing(History(dags)))
