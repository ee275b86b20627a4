"""Mappers go through their form as data, as they do on their way to the scheduler."""

from datetime import UTC, datetime

import pytest

from headwater.model.assets import ByAlias, ByName, ByUri
from headwater.model.base import decode, encode
from headwater.model.definitions import Schedule
from headwater.model.events import Event, StoredAsset
from headwater.model.partitions import (
    FixedKey,
    Mapper,
    Partitioning,
    Period,
    Route,
    SameKey,
    StartOf,
)
from headwater.model.timetables import CronPartitions
from headwater.rules.partitions import mapper_for, partition_date_of, route
from headwater.sdk import partitions as p
from headwater.sdk.partitions.describe import describe_mapper

NEW_YORK = "America/New_York"
WITH_OFFSET = "%Y-%m-%dT%H:%M%z"
KEY = "2024-05-15T10:20:30"


def event(key, **fields):
    asset = StoredAsset(1, "s3://lake/orders", "orders")
    return Event(1, asset, datetime(2024, 6, 1, tzinfo=UTC), partition_key=key, **fields)


def routing(mapper, key, **fields):
    return route(decode(encode(describe_mapper(mapper)), Mapper), event(key, **fields))


def routes(mapper, key, **fields):
    result = routing(mapper, key, **fields)
    assert result.error is None
    return result.routes


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("mapper", "key", "date"),
    [
        (p.StartOfHourMapper(), "2024-05-15T10", utc(2024, 5, 15, 10)),
        (p.StartOfDayMapper(), "2024-05-15", utc(2024, 5, 15)),
        (p.StartOfDayMapper(timezone=NEW_YORK), "2024-05-15", utc(2024, 5, 15, 4)),
        (p.StartOfWeekMapper(), "2024-05-13 (W20)", utc(2024, 5, 13)),
        (p.StartOfWeekMapper(output_format="%G-W%V"), "2024-W20", utc(2024, 5, 13)),
        (p.StartOfWeekMapper(output_format="week %V"), "week 20", None),
        (p.StartOfMonthMapper(), "2024-05", utc(2024, 5, 1)),
        (p.StartOfQuarterMapper(), "2024-Q2", utc(2024, 4, 1)),
        (p.StartOfYearMapper(), "2024", utc(2024, 1, 1)),
        (p.FixedKeyMapper("all"), "all", None),
        (p.AllowedKeyMapper([KEY]), KEY, None),
        (
            p.ChainMapper(p.StartOfDayMapper(), p.StartOfMonthMapper(input_format="%Y-%m-%d")),
            "2024-05",
            utc(2024, 5, 1),
        ),
    ],
)
def test_a_key_maps_to_one_key_and_its_date(mapper, key, date):
    assert routes(mapper, KEY) == (Route(key, date),)


def test_only_the_identity_carries_the_producers_date():
    date = utc(2024, 3, 1)
    assert routes(p.IdentityMapper(), "eu", partition_date=date) == (Route("eu", date),)
    assert routes(p.FixedKeyMapper("all"), "eu", partition_date=date) == (Route("all"),)


def test_a_product_maps_each_part():
    mapper = p.ProductMapper(p.IdentityMapper(), p.StartOfDayMapper())
    assert routes(mapper, f"eu|{KEY}") == (Route("eu|2024-05-15", utc(2024, 5, 15)),)


@pytest.mark.parametrize(
    ("key", "input_format", "count"),
    [
        ("2024-03-10T12:00-0400", WITH_OFFSET, 23),
        ("2024-11-03T01:00-0400", WITH_OFFSET, 25),
        ("2024-11-03T01:00-0500", WITH_OFFSET, 25),
        ("2024-11-04T12:00-0500", WITH_OFFSET, 24),
        ("2024-03-10T12:00", "%Y-%m-%dT%H:%M", 23),
        ("2024-11-03T01:00", "%Y-%m-%dT%H:%M", 24),
    ],
)
def test_a_local_day_waits_for_the_hours_that_it_really_has(key, input_format, count):
    days = p.StartOfDayMapper(timezone=NEW_YORK, input_format=input_format)
    [found] = routes(p.RollupMapper(upstream_mapper=days, window=p.DayWindow()), key)
    assert (found.key, len(found.expected), found.needed) == (key[:10], count, count)
    assert key in found.expected


@pytest.mark.parametrize("key", ["2024-11-04T04:00+0000", "2024-11-03T23:00-05:00"])
def test_an_hour_counts_in_whichever_offset_it_is_written(key):
    days = p.StartOfDayMapper(timezone=NEW_YORK, input_format=WITH_OFFSET)
    [found] = routes(p.RollupMapper(upstream_mapper=days, window=p.DayWindow()), key)
    assert (found.key, found.counts_as) == ("2024-11-03", "2024-11-03T23:00-0500")


@pytest.mark.parametrize(
    ("upstream", "window", "count", "first", "last"),
    [
        (p.StartOfHourMapper(), p.HourWindow(), 60, "2024-05-15T10:00", "2024-05-15T10:59"),
        (p.StartOfWeekMapper(), p.WeekWindow(), 7, "2024-05-13T00:00", "2024-05-19T00:00"),
        (p.StartOfMonthMapper(), p.MonthWindow(), 31, "2024-05-01T00:00", "2024-05-31T00:00"),
        (
            p.StartOfMonthMapper(),
            p.MonthWindow(direction="backward"),
            30,
            "2024-04-02T00:00",
            "2024-05-01T00:00",
        ),
        (p.StartOfQuarterMapper(), p.QuarterWindow(), 3, "2024-04-01T00:00", "2024-06-01T00:00"),
        (p.StartOfYearMapper(), p.YearWindow(), 12, "2024-01-01T00:00", "2024-12-01T00:00"),
    ],
)
def test_the_members_of_each_window(upstream, window, count, first, last):
    [found] = routes(p.RollupMapper(upstream_mapper=upstream, window=window), KEY)
    assert (found.needed, found.expected[0][:16], found.expected[-1][:16]) == (count, first, last)


def regions(policy):
    window = p.SegmentWindow(["us", "eu", "apac"])
    return p.RollupMapper(
        upstream_mapper=p.FixedKeyMapper("all"), window=window, wait_policy=policy
    )


@pytest.mark.parametrize(
    ("policy", "needed"),
    [(None, 3), (p.MinimumCount(2), 2), (p.MinimumCount(-2), 1), (p.MinimumCount(-9), 0)],
)
def test_wait_policies(policy, needed):
    assert routes(regions(policy), "eu") == (Route("all", None, ("apac", "eu", "us"), needed),)


def week_to_days(**arguments):
    return p.FanOutMapper(upstream_mapper=p.StartOfWeekMapper(), window=p.WeekWindow(), **arguments)


def test_a_week_fans_out_to_its_days():
    assert routes(week_to_days(max_downstream_keys=7), KEY) == tuple(
        Route(f"2024-05-{day}", utc(2024, 5, day)) for day in range(13, 20)
    )


def test_a_skipped_hour_gets_no_run():
    days = p.StartOfDayMapper(timezone=NEW_YORK)
    found = routes(
        p.FanOutMapper(upstream_mapper=days, window=p.DayWindow()), "2024-03-10T00:00:00"
    )
    assert [each.key[-2:] for each in found[:3]] == ["00", "01", "03"]


def fan_out_to(count):
    return p.FanOutMapper(
        upstream_mapper=p.IdentityMapper(),
        window=p.SegmentWindow(map(str, range(count))),
        downstream_mapper=p.IdentityMapper(),
    )


@pytest.mark.parametrize(
    ("mapper", "key", "cause"),
    [
        (p.IdentityMapper(), None, "has no partition key"),
        (p.StartOfDayMapper(), "eu", "StartOfDayMapper cannot map partition key 'eu'"),
        (p.AllowedKeyMapper(["us"]), "eu", "not one of the allowed keys ['us']"),
        (p.ProductMapper(p.IdentityMapper(), p.IdentityMapper()), "eu", "should have 2 parts"),
        (p.FixedKeyMapper("k" * 251), "eu", "1 to 250"),
        (week_to_days(max_downstream_keys=6), KEY, "more than 6 keys"),
        (fan_out_to(1001), "eu", "more than 1000 keys"),
        (regions(p.MinimumCount(4)), "eu", "cannot be met by a window of 3 keys"),
        (
            p.RollupMapper(upstream_mapper=p.StartOfDayMapper(), window=p.MonthWindow()),
            KEY,
            "starts on the first of a month",
        ),
    ],
)
def test_an_event_that_goes_nowhere_says_why(mapper, key, cause):
    result = routing(mapper, key)
    assert result.routes == ()
    assert cause in result.error


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: p.RollupMapper(upstream_mapper=p.IdentityMapper(), window=p.DayWindow()), "Pair"),
        (
            lambda: p.RollupMapper(
                upstream_mapper=p.StartOfDayMapper(), window=p.SegmentWindow(["a"])
            ),
            "Pair",
        ),
        (lambda: p.ChainMapper(p.IdentityMapper, p.IdentityMapper()), "is not a mapper"),
        (
            lambda: p.FanOutMapper(upstream_mapper=p.StartOfHourMapper(), window=p.HourWindow()),
            "Give downstream_mapper",
        ),
        (lambda: p.StartOfDayMapper(timezone="Mars/Olympus"), "not known"),
        (lambda: p.IdentityMapper(max_downstream_keys=0), "1 or more"),
        (lambda: p.SegmentWindow("eu"), "needs a list"),
        (lambda: p.MinimumCount(0), "other than 0"),
    ],
)
def test_a_mapper_that_cannot_work_is_refused_when_written(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


@pytest.mark.parametrize("pointer", [ByName("orders"), ByUri("s3://lake/orders"), ByAlias("daily")])
def test_an_assets_own_mapper_wins_over_the_default(pointer):
    partitioning = Partitioning(by_asset=((ByName("ads"), FixedKey("a")), (pointer, FixedKey("b"))))
    assert mapper_for(partitioning, event("k", aliases=("daily",))) == FixedKey("b")
    assert mapper_for(Partitioning(by_asset=partitioning.by_asset[:1]), event("k")) == SameKey()


def test_the_date_that_a_manual_runs_key_spells():
    by_clock = Schedule(timetable=CronPartitions("0 0 * * *", NEW_YORK, key_format="%Y-%m-%d"))
    by_assets = Schedule(partitioning=Partitioning(StartOf(Period.MONTH)))
    assert partition_date_of(by_clock, "2024-03-01") == utc(2024, 3, 1, 5)
    assert partition_date_of(by_assets, "2024-03") == utc(2024, 3, 1)
    assert partition_date_of(Schedule(), "eu") is None
    with pytest.raises(ValueError, match="does not match"):
        partition_date_of(by_clock, "eu")
