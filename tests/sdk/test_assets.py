import copy
import os
from datetime import date
from pathlib import Path

import pytest

from headwater.model.assets import AllOf, AnyOf, ByAlias, ByName, ByUri
from headwater.model.events import StoredAsset
from headwater.sdk import findings
from headwater.sdk.assets import (
    Asset,
    AssetAccessControl,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetWatcher,
    Dataset,
    report_outlet_extra,
)
from headwater.sdk.metadata import Metadata
from headwater.sdk.triggers.base import BaseEventTrigger, TriggerEvent

a, b, c = Asset("a"), Asset("b"), Asset("c")
A, B, C = ByUri("a"), ByUri("b"), ByUri("c")


@pytest.fixture(autouse=True)
def no_earlier_findings():
    findings.take()


@pytest.mark.parametrize(
    ("asset", "name", "uri", "named"),
    [
        (Asset("orders"), "orders", "orders", False),
        (Asset(name="orders"), "orders", "orders", False),
        (Dataset("S3://b/k/"), "S3://b/k/", "s3://b/k", False),
        (Dataset(uri="s3://b/k"), "s3://b/k", "s3://b/k", False),
        (Asset("orders", "s3://b/k/"), "orders", "s3://b/k", True),
        (Asset(uri=Path("/data/orders")), "/data/orders", "/data/orders", False),
    ],
)
def test_names_and_uris(asset, name, uri, named):
    definition = asset.definition()
    assert (definition.name, definition.uri, definition.named) == (name, uri, named)
    assert os.fspath(asset) == uri


def test_airflow_2_gives_the_extra_second():
    assert Dataset("s3://b/k", {"team": "shop"}).extra == {"team": "shop"}


def test_one_uri_is_one_key_however_it_was_written():
    table = {Dataset("s3://b/k/"): 1}
    assert table[Asset("orders", "s3://b/k", group="g", extra={"x": 1})] == 1
    assert table[Asset.from_stored(StoredAsset(3, "s3://b/k", "orders"))] == 1
    assert copy.deepcopy(table) == table
    assert Asset("s3://b/K") not in table
    assert Asset("abfss://raw@account/p") != Asset("abfss://clean@account/p")


def test_a_password_is_kept_nowhere():
    asset = Asset("sftp://user:hunter2@host/p")
    [finding] = findings.take()
    assert (finding.code, finding.file) == ("password-in-uri", __file__)
    assert "hunter2" not in repr((asset, asset.definition(), finding))


@pytest.mark.parametrize(
    ("written", "condition"),
    [
        (a & b & c, AllOf((A, B, C))),
        (a | (b & c), AnyOf((A, AllOf((B, C))))),
        ((a | b) & c, AllOf((AnyOf((A, B)), C))),
        (AssetAll(a, a), A),
        (AssetAny(a, AssetAll()), A),
        (
            Asset.ref(name="n") | Asset.ref(uri="S3://b/") | AssetAlias("x"),
            AnyOf((ByName("n"), ByUri("s3://b/"), ByAlias("x"))),
        ),
    ],
)
def test_conditions(written, condition):
    assert written.condition() == condition


class Doorbell(BaseEventTrigger):
    def serialize(self):
        return "doors.Doorbell", {}

    async def run(self):
        yield TriggerEvent("ring")


def test_a_watcher_becomes_data():
    [watcher] = Asset("a", watchers=[AssetWatcher("door", Doorbell())]).definition().watchers
    assert watcher.name == "door"
    assert watcher.trigger.classpath.endswith("Doorbell")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Asset(), "needs a name or a URI"),
        (lambda: Asset(["a"]), "must be a string"),
        (lambda: Asset("self", "s3://b/k"), "cannot be named 'self'"),
        (lambda: Asset("a", extra=[1]), "must be a dict"),
        (
            lambda: Asset("a", extra={"day": date.max}).definition(),
            "extra of asset 'a' is not JSON",
        ),
        (lambda: Asset("a", extra={"x": "y" * 2**20}).definition(), "the limit is"),
        (lambda: Asset("a", watchers=[Doorbell()]).definition(), "Write AssetWatcher"),
        (lambda: AssetWatcher("w", object()), "BaseEventTrigger"),
        (lambda: Asset.ref(name="a", uri="b"), "not both"),
        (lambda: AssetAlias(""), "cannot be empty"),
        (lambda: AssetAll(a, "s3://b"), "Wrap a URI in Asset"),
        (lambda: (a & b).pointer, "is a condition"),
        (lambda: Metadata({"rows": 1}), "needs the asset first"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_access_control_is_reported():
    Asset("a", access_control=AssetAccessControl(producer_teams=["shop"]))
    assert ["access_control" in finding.message for finding in findings.take()] == [True]


def test_an_outlets_own_extra_is_reported_with_what_to_write_instead():
    for outlet in (Asset("a", extra={"rows": 3}), Asset("b"), AssetAlias("x")):
        report_outlet_extra(outlet, "producer")
    [finding] = findings.take()
    assert (finding.code, finding.dag_id) == ("outlet-extra", "producer")
    assert "yield Metadata" in finding.fix


def test_metadata_takes_airflow_2_strings():
    metadata = Metadata(target="S3://b/k/", extra={"rows": 3}, alias="daily")
    assert (metadata.asset, metadata.alias) == (Asset("s3://b/k"), AssetAlias("daily"))
    assert (metadata.uri, metadata.alias_name) == ("s3://b/k", "daily")
