"""A served store with one caller of each role."""

from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
import pytest
from fastapi import FastAPI
from msgspec.structs import replace

from headwater.app.server.serving import application_for
from headwater.model.access import ACCOUNT_ROLES, Account, Caller, Role, Via
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from headwater.operations import sessions
from headwater.operations.tokens import create_token
from headwater.operations.users import create_user
from tests.support.served import serving
from tests.support.stocked import StockedStore, isolate

PASSWORD = "correct hörse"
ORDERS, RETURNS = "s3://shop/orders", "s3://shopping/returns"
EVENTS = "/api/v1/datasets/events"


@dataclass
class Site:
    store: StockedStore
    app: FastAPI
    client: httpx.Client
    bearers: dict

    def session(self, username):
        """The headers of a browser that has logged in, and its CSRF token."""
        now = datetime.now(UTC)
        with self.store.database.write() as tx:
            secret = sessions.issue(tx, username, Via.SESSION, now)
            csrf_token = sessions.logged_in(tx, secret, Via.SESSION, "", now).csrf_token
        return {"Cookie": f"headwater_session_{self.client.base_url.port}={secret}"}, csrf_token

    def post_event(self, uri=ORDERS, **options):
        return self.client.post(EVENTS, json={"dataset_uri": uri}, **options)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@contextmanager
def site_in(folder, *, make_app=application_for, base_url=None, db_url=None, **settings):
    """Users are named for their roles. The poster may post under s3://shop."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, folder)
        if db_url:
            monkeypatch.setenv("HEADWATER_DB", db_url)
        store = StockedStore()
        assets = tuple(AssetDefinition(uri, uri) for uri in (ORDERS, RETURNS))
        schedule, tasks = Schedule(condition=ByUri(ORDERS)), (TaskDefinition("total"),)
        store.add(DagDefinition("finance", "f.py", schedule=schedule, assets=assets, tasks=tasks))
        chosen = replace(store.settings, **settings)
        if base_url:
            chosen = replace(chosen, runner=replace(chosen.runner, base_url=base_url))
        app = make_app(store.database, chosen)
        with closing(store.database), serving(store.database, chosen, app) as client:
            yield Site(store, app, client, _callers(store.database))


def _callers(database):
    now, creator, bearers = datetime.now(UTC), Caller("admin", Role.ADMIN), {}
    with database.write() as tx:
        for role in ACCOUNT_ROLES:
            create_user(tx, Account(role.value, role, now), PASSWORD)
        for role in Role:
            prefixes = ["S3://shop/"] if role is Role.POSTER else []
            _, secret = create_token(tx, creator, role.value, role, now, prefixes=prefixes)
            bearers[role.value] = bearer(secret)
    return bearers
