"""Options mean the same in Python and in headwater.toml, and mistakes are named."""

import tomllib
from datetime import date, datetime, timedelta

import pendulum
import pytest

from headwater import (
    DAG,
    Asset,
    AssetAndTimeSchedule,
    AssetOrTimeSchedule,
    CronTriggerTimetable,
    DayWindow,
    PartitionedAssetTimetable,
    RollupMapper,
    StartOfDayMapper,
    When,
    file_version,
)
from headwater.model.errors import InvalidError
from headwater.model.findings import LoadError
from headwater.model.loading import FileLoad
from headwater.model.options import Bound, CronTime, Gathering
from headwater.rules.event_details import read_data_date, read_version
from headwater.rules.option_values import read_offset, write_duration
from headwater.rules.sections import sections_of, unknown_sections
from tests.support.described import load_of

a, b, c = Asset("s3://lake/a"), Asset("s3://lake/b"), Asset("s3://lake/c")
SEVEN = CronTriggerTimetable("0 7 * * *", timezone="Europe/Paris")
ROLLED_UP = PartitionedAssetTimetable(
    a, default_partition_mapper=RollupMapper(upstream_mapper=StartOfDayMapper(), window=DayWindow())
)


def schedule_of(schedule, toml="", **more):
    load = load_of(DAG("d", schedule=schedule, **more), toml=toml)
    assert load.errors == ()
    return load.dags[0].schedule


@pytest.mark.parametrize(
    ("text", "seconds", "written"),
    [
        ("90s", 90, "1m30s"),
        ("12H", 43200, "12h"),
        ("1h30m", 5400, "1h30m"),
        (" 1 hour 30 min ", 5400, "1h30m"),
        ("1.5d", 129600, "1d12h"),
        ("-1d", -86400, "-1d"),
        ("250ms", 0.25, "0.25s"),
        ("0s", 0, "0s"),
        (pendulum.duration(weeks=1), 604800, "7d"),
    ],
)
def test_durations_are_read_as_people_write_them(text, seconds, written):
    assert read_offset(text) == timedelta(seconds=seconds) == read_offset(written)
    assert write_duration(read_offset(text)) == written


def test_both_ways_give_the_same_definition():
    python = DAG(
        "d",
        schedule=When(
            Asset("s3://lake/a", freshness="@daily", min={"rows": 1}, warn_max={"rows": 9}) & b,
            match="extra.shop",
            expire_after=timedelta(days=2),
            debounce="90s",
            max_events=10,
            wait_until="6:30",
            count_skips=True,
            on_pause="keep",
        ),
        data_date_offset="-1d",
    )
    toml = """
        [dags.d]
        match = "extra.shop"
        expire_after = "2d"
        debounce = "1m30s"
        max_events = 10
        wait_until = "30 6 * * *"
        count_skips = true
        on_pause = "keep"
        data_date_offset = "-24h"
        [assets."S3://lake/a/"]
        warn_max = { rows = 9 }
        min = { rows = 1 }
        freshness = "0 0 * * *"
    """
    [one], [other] = load_of(python).dags, load_of(DAG("d", schedule=a & b), toml=toml).dags
    assert one.schedule == other.schedule
    assert [each.policy for each in one.assets] == [each.policy for each in other.assets]
    assert one.schedule.gathering == Gathering(
        match="extra.shop",
        expire_after=timedelta(days=2),
        debounce=timedelta(seconds=90),
        max_wait=timedelta(minutes=15),
        max_events=10,
        wait_until=CronTime("30 6 * * *"),
        count_skips=True,
        keep_on_pause=True,
    )
    assert one.assets[0].policy.bounds == (Bound("rows", 1), Bound("rows", None, 9, False))


def test_the_file_wins_key_by_key():
    asset = Asset("x", min={"rows": 1}, max={"rows": 9})
    dag = DAG("d", schedule=When([asset], debounce="1s", on_pause="keep"))
    toml = '[dags.d]\ndebounce = "1m"\n[assets.x]\nmin = {rows = 5}'
    [definition] = load_of(dag, toml=toml).dags
    minute = timedelta(minutes=1)
    assert definition.schedule.batch
    assert definition.schedule.gathering == Gathering(
        debounce=minute, max_wait=10 * minute, keep_on_pause=True
    )
    assert definition.assets[0].policy.bounds == (Bound("rows", 5), Bound("rows", None, 9))


@pytest.mark.parametrize("kind", [AssetOrTimeSchedule, AssetAndTimeSchedule])
def test_when_goes_round_or_inside_a_timetable(kind):
    outside = schedule_of(When(kind(timetable=SEVEN, assets=a & b), match="data_date"))
    assert outside == schedule_of(kind(timetable=SEVEN, assets=When([a, b], match="data_date")))
    assert outside.gathering.match == "data_date"
    assert outside.timetable is not None


def test_a_deadline_takes_the_place_of_the_same_clock_only():
    either = When(AssetOrTimeSchedule(timetable=SEVEN, assets=a & b), wait_until="07:00")
    same = schedule_of(either)
    assert (same.timetable, same.gathering.wait_until) == (
        None,
        CronTime("0 7 * * *", "Europe/Paris"),
    )
    start = pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo")
    other = schedule_of(either, '[dags.d]\nwait_until = "08:00"', start_date=start)
    assert other.timetable is not None
    assert other.gathering.wait_until == CronTime("0 8 * * *", "Asia/Tokyo")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"debounse": "1s"}, "Did you mean 'debounce'"),
        ({"match": "datadate"}, "Did you mean 'data_date'"),
        ({"match": "region"}, "Did you mean 'extra.region'"),
        ({"match": "extra."}, "must be 'data_date' or"),
        ({"on_pause": "kep"}, "Did you mean 'keep'"),
        ({"debounce": 90}, "debounce: 90 is not a duration with a unit"),
        ({"debounce": "-1s"}, "longer than zero"),
        ({"expire_after": "1M"}, "minutes or months"),
        ({"expire_after": "2y"}, "not a unit"),
        ({"expire_after": "99999999w"}, "100 years"),
        ({"max_events": True}, "whole number"),
        ({"batch": "false"}, "without quotes"),
        ({"wait_until": "@dayly"}, "Did you mean '@daily'"),
        ({"wait_until": "0 25 * * *"}, "not a cron expression"),
        ({"wait_until": "0 0 30 2 *"}, "no date matches"),
        ({"debounce": "1s", "batch": False}, "batch is false"),
        ({"debounce": "1m", "max_wait": "1s"}, "shorter than debounce"),
        ({"wait_until": "2h", "expire_after": "1h"}, "expire while they wait"),
    ],
)
def test_a_bad_option_is_refused_in_both_ways(options, words):
    with pytest.raises(InvalidError, match=f"^When: .*{words}"):
        When(a, **options)
    with pytest.raises(InvalidError, match=rf'^\[dags."d"\]: .*{words}'):
        sections_of({"dags": {"d": options}})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"freshnes": "1h"}, "Did you mean 'freshness'"),
        ({"min": 1}, "must map keys of extra to numbers"),
        ({"max": {"rows": float("nan")}}, "and a number"),
        ({"min": {"rows": 2}, "max": {"rows": 1}}, "no number is"),
        ({"from_extra": ["verson"]}, "Did you mean 'version'"),
    ],
)
def test_a_bad_option_of_an_asset_is_refused_in_both_ways(options, words):
    with pytest.raises(InvalidError, match=words):
        Asset("x", **options)
    with pytest.raises(InvalidError, match=words):
        sections_of({"assets": {"x": options}})


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("dags = 1", "sections of their own"),
        ('[dags]\nmatch = "data_date"', "sections of their own"),
        ("[dags.sales.eu]\nbatch = true", 'needs quotes: .dags."sales.eu"'),
        ('[assets."s3://b/x"]\n[assets."s3://b/x/"]', "earlier section"),
    ],
)
def test_a_misshapen_section_is_refused(toml, words):
    with pytest.raises(InvalidError, match=words):
        sections_of(tomllib.loads(toml))


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        (When(PartitionedAssetTimetable(a), match="data_date"), "Remove match"),
        (When("@daily", debounce="1s"), "names no asset"),
        (When(a & (b | c), max_events=1), "needs 2 events"),
        (When(a, max_wait="1s"), "only limits debounce"),
        (When(ROLLED_UP, max_events=5), "rolls partitions up"),
        (When(ROLLED_UP, count_skips=True), "rollup"),
        (When(AssetAndTimeSchedule(timetable=SEVEN, assets=a), batch=False), "each tick"),
    ],
)
def test_a_contradiction_keeps_only_its_dag_from_loading(schedule, words):
    load = load_of(DAG("bad", schedule=schedule), DAG("good", schedule=[a]))
    assert [dag.dag_id for dag in load.dags] == ["good"]
    [error] = load.errors
    assert error.dag_id == "bad"
    assert words in error.message


def test_a_section_that_names_nothing_is_found_with_the_nearest_name():
    names = {"dags": ["reprot", "report", "in_broken"], "assets": ["orders", "s3://lake/order"]}
    sections = sections_of({kind: {name: {} for name in each} for kind, each in names.items()})
    loads = [
        load_of(DAG("report", schedule=[Asset("orders", "s3://lake/orders")])),
        FileLoad("b.py", errors=(LoadError("b.py", "broken"),), source="DAG('in_broken'"),
    ]
    assert [finding.fix for finding in unknown_sections(sections, loads)] == [
        "Did you mean 'report'?",
        *["Did you mean 's3://lake/orders'?"] * 2,
    ]


def test_a_data_date_is_the_day_as_written():
    late = datetime.fromisoformat("2024-03-21T23:30-05:00")
    spellings = ["2024-03-21", 20240321, "2024/3/21", "21.03.2024", "March 21, 2024"]
    for each in [*spellings, late, late.isoformat(), pendulum.date(2024, 3, 21)]:
        assert (read_data_date(each), type(read_data_date(each))) == (date(2024, 3, 21), date)


@pytest.mark.parametrize("bad", ["03/04/2024", "2024-03", "today", "", "2024-02-30", 1.5, True, []])
def test_a_data_date_is_never_guessed(bad):
    with pytest.raises(InvalidError, match="data_date"):
        read_data_date(bad)


@pytest.mark.parametrize("bad", ["", "a\0", "x" * 999, 1.0, {}])
def test_a_version_is_short_text(bad):
    with pytest.raises(InvalidError, match="version"):
        read_version(bad)


def test_a_file_version_follows_contents_and_inner_names_alone(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name / "inner").mkdir(parents=True)
        (tmp_path / name / "inner" / "part").write_text("rows")
        (tmp_path / name / "loop").symlink_to(tmp_path / name)
    one, part = tmp_path / "one", tmp_path / "two" / "inner" / "part"
    assert file_version(one) == file_version(str(tmp_path / "two"))
    assert file_version(part) == file_version(one / "inner" / "part")
    part.write_text("other rows")
    changed = file_version(tmp_path / "two")
    part.rename(part.with_name("renamed"))
    assert len({file_version(one), changed, file_version(tmp_path / "two")}) == 3
    with pytest.raises(FileNotFoundError, match="part is not a file or folder"):
        file_version(part)
