from datetime import UTC, date, datetime, timedelta, timezone
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pendulum
import pytest
from dateutil import tz
from dateutil.relativedelta import FR, relativedelta

from headwater.model import timetables as data
from headwater.model.assets import AllOf, ByUri
from headwater.model.base import decode, encode
from headwater.model.definitions import Schedule
from headwater.model.dialects import Dialect
from headwater.model.partitions import SameKey
from headwater.model.settings import RunnerSettings
from headwater.sdk import channel, findings
from headwater.sdk import timetables as t
from headwater.sdk import timezone as dates
from headwater.sdk.assets import Asset, AssetAll
from headwater.sdk.exceptions import AirflowTimetableInvalid
from headwater.sdk.partitions import DayWindow, RollupMapper, StartOfDayMapper
from headwater.sdk.schedules import NOT_GIVEN, describe_schedule

V2, V3_3, V3_4 = Dialect
START = datetime(2024, 3, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
SEVEN = t.CronTriggerTimetable("0 7 * * *", timezone="UTC")
a, b = Asset("a"), Asset("b")


@pytest.fixture(autouse=True)
def config():
    """The project's Airflow settings, to be filled in by a test."""
    sections, before = {}, channel.connected()
    channel.connect(SimpleNamespace(settings=RunnerSettings("", "", airflow_config=sections)))
    findings.take()
    yield sections
    channel.connect(before)


def described(schedule, dialect=V3_4, **given):
    defaults = {"timezone": "UTC", "start_date": START, "end_date": None, "catchup": None}
    result, _ = describe_schedule(schedule, dialect=dialect, **{**defaults, **given})
    assert decode(encode(result), Schedule) == result
    return result


@pytest.mark.parametrize(
    ("schedule", "in_2", "in_3"),
    [
        (NOT_GIVEN, data.DeltaInterval(data.Span(24 * HOUR)), None),
        (None, None, None),
        ("@daily", data.CronInterval("0 0 * * *"), data.CronTrigger(("0 0 * * *",))),
        (HOUR, data.DeltaInterval(data.Span(HOUR)), data.DeltaTrigger(data.Span(HOUR))),
        ("@once", data.Once(), data.Once()),
        ("@continuous", data.Continuous(), data.Continuous()),
    ],
)
def test_the_dialect_decides_what_a_plain_schedule_means(schedule, in_2, in_3):
    assert [described(schedule, dialect).timetable for dialect in Dialect] == [in_2, in_3, in_3]


@pytest.mark.parametrize(
    ("dialect", "catchup", "clock", "events"),
    [
        (V2, None, True, False),
        (V2, True, True, False),
        (V3_3, None, False, False),
        (V3_3, True, True, True),
        (V3_4, True, True, True),
    ],
)
def test_catching_up_on_the_clock_and_on_events(dialect, catchup, clock, events):
    schedule = described([a], dialect, catchup=catchup)
    assert (schedule.catchup_clock, schedule.catchup_events) == (clock, events)
    assert schedule.dated == (dialect is V2)


@pytest.mark.parametrize(
    ("schedule", "batches"),
    [
        ([a], [True, True, False]),
        (a | b, [True, True, False]),
        ([a, b], [True, True, True]),
        (a | (a & b), [True, True, True]),
        (t.AssetOrTimeSchedule(timetable=SEVEN, assets=a | b), [True, True, False]),
        (t.AssetAndTimeSchedule(timetable=SEVEN, assets=[a]), [True, True, True]),
        (t.AssetTriggeredTimetable(a, batch_asset_events=True), [True, True, True]),
        (t.AssetTriggeredTimetable(a, batch_asset_events=False), [False, False, False]),
        (t.PartitionedAssetTimetable(a), [True, True, False]),
        (
            t.PartitionedAssetTimetable(
                a, {a: RollupMapper(upstream_mapper=StartOfDayMapper(), window=DayWindow())}
            ),
            [True, True, True],
        ),
    ],
)
def test_batching(schedule, batches):
    assert [described(schedule, dialect).batch for dialect in Dialect] == batches


def test_airflow_settings_are_laid_over_the_dialect(config):
    config["core"] = {"default_timezone": "Asia/Tokyo"}
    config["scheduler"] = {
        "catchup_by_default": "True",
        "create_cron_data_intervals": "true",
        "batch_asset_events": "1",
        "partition_mapper_max_downstream_keys": "5",
    }
    schedule = described("@daily", timezone=None, start_date=datetime(2024, 3, 1, 9))
    assert schedule.timetable == data.CronInterval("0 0 * * *", "Asia/Tokyo")
    assert (schedule.start_date, schedule.catchup_clock) == (START, True)
    assert isinstance(described(HOUR).timetable, data.DeltaInterval)
    assert described([a]).batch
    assert described(t.PartitionedAssetTimetable(a)).partitioning.default == SameKey(max_keys=5)


def test_a_setting_that_is_not_a_boolean_is_named(config):
    config["scheduler"] = {"catchup_by_default": "maybe"}
    with pytest.raises(ValueError, match="catchup_by_default is 'maybe'"):
        described("@daily")


def test_assets_beside_a_clock():
    either = described(t.DatasetOrTimeSchedule(timetable=SEVEN, datasets=[a, b]))
    both = described(t.AssetAndTimeSchedule(timetable=SEVEN, assets={b, a}))
    assert either.timetable == both.timetable == data.CronTrigger(("0 7 * * *",))
    assert either.condition == both.condition == AllOf((ByUri("a"), ByUri("b")))
    assert (either.gated, both.gated) == (False, True)


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        (pendulum.timezone("Europe/Paris"), "Europe/Paris"),
        (ZoneInfo("Europe/Paris"), "Europe/Paris"),
        (tz.gettz("Europe/Paris"), "Europe/Paris"),
        (tz.tzoffset(None, -12600), "-03:30"),
        (tz.UTC, "UTC"),
        (timezone(timedelta(hours=5.5)), "+05:30"),
        (UTC, "UTC"),
        (3600, "+01:00"),
    ],
)
def test_every_librarys_zones(zone, name):
    assert described("@daily", timezone=zone).timetable.zone == name


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "daily", "'daily' is not a cron expression"),
        (lambda: "61 * * * *", "is not a cron expression"),
        (lambda: "", "is not a cron expression"),
        (lambda: "R * * * *", "random field"),
        (lambda: "None", "without quotes"),
        (lambda: 5, "5 is not a schedule"),
        (lambda: t.OnceTimetable, "Call it"),
        (lambda: ["s3://b/k"], "Wrap a URI in Asset"),
        (lambda: timedelta(), "positive length"),
        (lambda: relativedelta(hour=9), "does not keep moving forward"),
        (lambda: t.CronTriggerTimetable("@daily", timezone="Mars/Olympus"), "is not known"),
        (lambda: t.CronTriggerTimetable("@daily", timezone="UTC", interval=-HOUR), "is negative"),
        (lambda: t.MultipleCronTriggerTimetable("@daily", "x", timezone="UTC"), "'x' is not"),
        (lambda: t.CronPartitionTimetable("@daily", timezone="UTC", run_offset=HOUR), "of ticks"),
        (lambda: t.EventsTimetable([date(2024, 3, 1)]), "is not a datetime"),
        (lambda: t.AssetOrTimeSchedule(timetable="@daily", assets=a), "not a timetable"),
        (
            lambda: t.AssetOrTimeSchedule(timetable=t.AssetTriggeredTimetable(b), assets=a),
            "waits for assets itself",
        ),
        (lambda: t.AssetTriggeredTimetable(a & b, batch_asset_events=False), "several assets"),
        (lambda: t.Timetable(), "Define next_dagrun_info"),
    ],
)
def test_a_bad_schedule_says_what_to_write(make, cause):
    with pytest.raises((ValueError, TypeError, AirflowTimetableInvalid), match=cause):
        described(make())


@pytest.mark.parametrize(
    ("schedule", "given", "code"),
    [
        ([], {}, "empty-schedule"),
        (AssetAll(), {}, "empty-schedule"),
        ("0 0 31 2 *", {}, "never-scheduled"),
        ("@daily", {"end_date": START - HOUR}, "never-scheduled"),
        ("@daily", {"dialect": V2, "start_date": None}, "no-start-date"),
        (
            t.CronTriggerTimetable("@daily", timezone="UTC", run_immediately=HOUR),
            {},
            "ignored-argument",
        ),
        (t.PartitionedAssetTimetable(a, {b: StartOfDayMapper()}), {}, "ignored-argument"),
    ],
)
def test_a_doubtful_schedule_loads_with_a_finding(schedule, given, code):
    described(schedule, **given)
    assert [finding.code for finding in findings.take()] == [code]


def test_catching_up_needs_a_start_date():
    with pytest.raises(ValueError, match="needs a start_date"):
        described("@daily", start_date=None, catchup=True)
    assert not described("@daily", V2, start_date=None).catchup_clock


@pytest.mark.parametrize(
    "timetable",
    [
        t.CronDataIntervalTimetable("@hourly", "Europe/Paris"),
        t.DeltaDataIntervalTimetable(relativedelta(years=1, days=2, hour=9, weekday=FR(-1))),
        t.DeltaTriggerTimetable(HOUR, interval=relativedelta(months=1)),
        t.CronTriggerTimetable("@daily", timezone="+05:30", interval=HOUR, run_immediately=HOUR),
        t.MultipleCronTriggerTimetable("@daily", "@hourly", timezone="UTC"),
        t.CronPartitionTimetable("@daily", timezone="UTC", run_offset=-1, key_format="%Y"),
        t.EventsTimetable([START + HOUR, START], restrict_to_events=True),
    ],
)
def test_a_timetable_survives_airflows_own_serialisation(timetable):
    assert type(timetable).deserialize(timetable.serialize()) == timetable


def test_built_in_timetables_answer_airflows_methods_in_pendulum_dates():
    timetable = t.CronDataIntervalTimetable("@daily", "Europe/Paris")
    restriction = t.TimeRestriction(pendulum.datetime(2024, 3, 30), None, catchup=True)
    info = timetable.next_dagrun_info(last_automated_data_interval=None, restriction=restriction)
    assert info.logical_date.in_timezone("Europe/Paris").to_date_string() == "2024-03-31"
    assert (info.run_after - info.logical_date).in_hours() == 23
    assert timetable.infer_manual_data_interval(run_after=info.run_after) == info.data_interval
    assert timetable.summary == "0 0 * * *"


def test_naive_dates_are_in_the_default_zone(config):
    config["core"] = {"default_timezone": "Europe/Paris"}
    assert dates.convert_to_utc(datetime(2024, 3, 1, 1)) == START
    assert dates.datetime(2024, 3, 1, 1) == dates.parse("2024-03-01 01:00") == START
    assert dates.make_naive(START) == datetime(2024, 3, 1, 1)
    assert dates.make_aware(datetime(2023, 10, 29, 2, 30)).utcoffset() == HOUR
    assert dates.coerce_datetime(START).timezone_name == "UTC"


def test_days_ago_is_a_midnight_in_utc():
    before = datetime.now(UTC)
    moment = dates.days_ago(2)
    assert moment.timetuple()[3:6] == (0, 0, 0)
    assert before - 72 * HOUR < moment <= datetime.now(UTC) - 48 * HOUR
