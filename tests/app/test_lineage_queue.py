import socket
from contextlib import closing
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from headwater.app.lineage import MAX_WAITING, LineageQueue
from headwater.model.happenings import RunStarted, Trouble
from headwater.model.runs import Run
from headwater.model.states import RunState, RunType
from headwater.rules.lineage import dataset_name
from tests.support.stocked import StockedStore, isolate


def test_a_receiver_that_never_answers_holds_nothing_up(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    store, heard, now = StockedStore(), [], datetime.now(UTC)
    started = RunStarted(now, Run(1, "shop", "r", RunType.MANUAL, RunState.RUNNING, 1, now, now))
    with closing(store.database), socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(90)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        lineage = LineageQueue(replace(store.settings, openlineage_url=url), heard.append)
        lineage(started)
        with silent.accept()[0], closing(lineage):
            for _ in range(2 * MAX_WAITING):
                lineage(started)
    [trouble] = [each for each in heard if isinstance(each, Trouble)]
    assert "dropped" in trouble.message
    assert len(heard) == 2 * MAX_WAITING + 2


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("s3a://lake/raw/orders", ("s3://lake", "raw/orders")),
        ("gs://lake/", ("gs://lake", "/")),
        ("file:///data/orders.csv", ("file", "/data/orders.csv")),
        ("mysql://me@db:3306/shop/orders", ("mysql://db:3306", "shop.orders")),
        ("bigquery://project/shop/orders", ("bigquery", "project.shop.orders")),
        ("orders", ("ours", "orders")),
    ],
)
def test_assets_are_named_as_other_tools_name_them(uri, expected):
    assert dataset_name(uri, "ours") == expected
