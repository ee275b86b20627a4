"""A small store with something of everything in it, served over HTTP to its admin."""

from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from headwater.model.assets import AllOf, AssetDefinition, ByAlias, ByUri
from headwater.model.definitions import DagDefinition, FixedWidth, Schedule, TaskDefinition
from headwater.model.events import NewEvent
from headwater.model.findings import LoadError
from headwater.model.logs import task_log
from headwater.model.timetables import CronInterval
from headwater.operations.logins import ensure_admin
from headwater.store import dags, deliveries, events, tasks, xcoms
from tests.support.served import serving
from tests.support.stocked import StockedStore, day, isolate

LOGIN = ("admin", "a test password")
ORDERS, RATES = "s3://shop/orders", "s3://bank/rates"
RUN_ID = "manual__2024-03-01T00:00:00+00:00"
LOG = "[2024-03-01 00:00:01.000Z] INFO Read 3 rows\nprinted é\n"

_ASSETS = (AssetDefinition(ORDERS, "orders", named=True), AssetDefinition(RATES, RATES))
LOAD = DagDefinition(
    "load",
    "load.py",
    (
        TaskDefinition("extract", "Python", outlets=(ByUri(ORDERS), ByAlias("daily")), owner="ops"),
        TaskDefinition("clean", "Python", upstream=("extract",), width=FixedWidth(2)),
        TaskDefinition("publish", "Bash", upstream=("clean",)),
    ),
    schedule=Schedule(CronInterval("0 0 * * *"), start_date=day(1), dated=True),
    assets=_ASSETS[:1],
    tags=("shop", "nightly"),
)
REPORT = DagDefinition(
    "Report",
    "report.py",
    (TaskDefinition("send", "Python"),),
    schedule=Schedule(condition=AllOf((ByUri(ORDERS), ByUri(RATES))), dated=True),
    assets=_ASSETS,
    tags=("shop",),
)


@contextmanager
def shop(folder, db_url=None, app=None):
    """`load` has a good run and a failed one. `Report` took event 1, and event 2 waits for it."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, folder)
        if db_url:
            patch.setenv("HEADWATER_DB", db_url)
        store = StockedStore()
        with closing(store.database):
            _stock(store)
            with serving(store.database, store.settings, app) as client:
                client.auth, client.store = LOGIN, store
                yield client


def _stock(store):
    store.add(LOAD)
    store.add(REPORT)
    good = store.finish("load", day(1))
    store.finish("load", day(2), clean="failed", publish="upstream_failed")
    report = store.finish("Report", day(1))
    with store.database.write() as tx:
        ensure_admin(tx, LOGIN[1])
        extract = tasks.list_instances(tx, good.id, ["extract"])[0]
        first = NewEvent(ByUri(ORDERS), extra={"rows": 3, "region": "eu"}, aliases=("daily",))
        events.record_events(tx, [first], day(1), (good, extract))
        [pending] = deliveries.pending_deliveries(tx, "Report")
        deliveries.consume_deliveries(tx, [pending.id], report.id, day(1))
        events.record_events(tx, [replace(first, extra={}, aliases=())], day(2))
        values = {"return_value": '{"rows":3}', "a/b": '{"__type__":"set","value":[1]}'}
        xcoms.push_xcoms(tx, extract.id, values, replace=False)
        error = LoadError("broken.py", "SyntaxError: no", 3)
        dags.record_file(tx, dags.FileState("broken.py", (error,), (), day(1)))
    log = Path(task_log(store.settings.home, good, extract))
    log.parent.mkdir(parents=True)
    log.write_text(LOG, encoding="utf-8")


def ask(client, method, path, body=None, status=200, **query):
    """The answer's JSON. `path` is under /api."""
    response = client.request(method, f"/api{path}", json=body, params=query or None)
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def get(client, path, status=200, **query):
    return ask(client, "GET", path, None, status, **query)


def listed(client, path, field, **query):
    """One field of each member of a list."""
    members = next(each for each in get(client, path, **query).values() if isinstance(each, list))
    return [member[field] for member in members]
