import collections
import dataclasses
import datetime as dt
import decimal
import enum
import json
import math
import uuid
import zoneinfo

import attrs
import numpy
import pendulum
import pydantic
import pytest
from dateutil.relativedelta import MO, relativedelta
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.model.waits import WaitVerdict
from headwater.sdk import serde
from headwater.sdk.assets import Asset, AssetAlias
from headwater.sdk.lazy import Lazy
from headwater.sdk.storage import ObjectStoragePath


@dataclasses.dataclass(frozen=True)
class Order:
    placed: dt.date
    lines: list
    total: int = dataclasses.field(init=False, default=0)


@attrs.define
class Customer:
    _name: str


class Invoice(pydantic.BaseModel):
    due: dt.datetime
    amount: decimal.Decimal


class Colour(enum.Enum):
    RED = (255, 0, 0)


class Size(enum.StrEnum):
    SMALL = "s"


class Money:
    __version__ = 2

    def __init__(self, cents, version=None):
        self.cents, self.version = cents, version

    def serialize(self):
        return {"cents": self.cents}

    @staticmethod
    def deserialize(data, version):
        return Money(data["cents"], version)


def again(value):
    return serde.loads(serde.dumps(value))


@pytest.mark.parametrize(
    "value",
    [
        dt.datetime(2024, 3, 1, 12, 0, 0, 5),
        dt.datetime(2024, 3, 1, tzinfo=dt.UTC),
        dt.datetime(2024, 3, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")),
        pendulum.datetime(2024, 3, 1, tz="Europe/Paris"),
        pendulum.naive(2024, 3, 1),
        dt.date(2024, 3, 1),
        dt.time(7, 30),
        dt.timedelta(days=-1, microseconds=3),
        relativedelta(months=1, weekday=MO(2)),
        decimal.Decimal("1.10"),
        uuid.UUID(int=7),
        b"\x00\xff",
        (1, [2, (3,)]),
        {1, 2},
        frozenset({"a"}),
        collections.deque([1]),
        math.inf,
        10**30,
        "bad \udc80 name \\udc80 é",
        {"__type__": "uuid", "value": "not one"},
        Order(dt.date(2024, 3, 1), [Customer("Ada")]),
        Invoice(due=dt.datetime(2024, 3, 1), amount="2.50"),
        Colour.RED,
        WaitVerdict("allowed", "It succeeded."),
        AssetAlias("latest"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_equal_and_of_its_type(value):
    found = again(value)
    assert (found, type(found)) == (value, type(value))


def test_the_repeated_hour_of_autumn_keeps_its_instant_and_zone():
    second = pendulum.datetime(2023, 10, 29, 1, 30).in_timezone("Europe/Paris")
    found = again(second)
    assert (found.isoformat(), found.timezone_name) == ("2023-10-29T02:30:00+01:00", "Europe/Paris")


def test_an_asset_keeps_its_name_group_and_extra():
    asset = Asset("orders", "s3://shop/orders", group="sales", extra={"owner": "finance"})
    assert repr(again(asset)) == repr(asset)


def test_a_class_with_its_own_encoding_is_told_its_version():
    found = again(Money(5))
    assert (found.cents, found.version) == (5, 2)


def test_a_class_defined_in_a_function_is_found():
    @dataclasses.dataclass
    class Local:
        x: int

    assert again(Local(1)) == Local(1)


def test_look_alikes_become_plain_values():
    value = [numpy.int64(1), numpy.float32(0.5), numpy.bool_(True), numpy.arange(2), Size.SMALL]
    assert serde.dumps([*value, range(2), Lazy(lambda: 3), {1: None}]) == (
        '[1,0.5,true,[0,1],"s",[0,1],3,{"1":null}]'
    )


def test_a_numpy_time_in_nanoseconds_stays_a_time():
    assert again(numpy.datetime64("2024-03-01T06:00", "ns")) == dt.datetime(2024, 3, 1, 6)


def test_airflow_2_keeps_only_an_outermost_tuple():
    assert serde.loads(serde.dumps({"rows": [(1, 2)]}, inner_tuples=False)) == {"rows": [[1, 2]]}
    assert serde.loads(serde.dumps((1, 2), inner_tuples=False)) == (1, 2)


def test_nan_is_written_as_strict_json():
    text = serde.dumps([math.nan])
    json.loads(text, parse_constant=pytest.fail)
    assert math.isnan(serde.loads(text)[0])


def test_what_cannot_be_encoded_is_named():
    with pytest.raises(TypeError, match="of type object cannot be encoded"):
        serde.dumps({"a": [object()]})
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        serde.dumps(loop)


def test_a_tag_cannot_make_just_any_class():
    text = json.dumps({"__type__": "fields", "value": ["collections:Counter", {}, {}]})
    with pytest.raises(TypeError, match="no longer the kind of class"):
        serde.loads(text)


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(
    st.recursive(
        st.none() | st.integers() | st.text('a\\"é_') | st.floats(allow_nan=False) | st.datetimes(),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner)
            | st.dictionaries(st.sampled_from(["__type__", "value", "a"]), inner)
        ),
        max_leaves=10,
    )
)
def test_nested_values_come_back(value):
    assert again(value) == value


def test_an_object_storage_path_keeps_its_connection():
    path = ObjectStoragePath("memory://shop/orders.csv", conn_id="lake")
    found = again({"path": path})["path"]
    assert (type(found), str(found), found.conn_id) == (type(path), str(path), "lake")
