from datetime import UTC, datetime, timedelta

import pytest

from headwater.model.dialects import DialectChoice
from headwater.model.events import Event, StoredAsset
from headwater.model.jobs import AskInterval, AskRoutes, AskTicks
from headwater.model.partitions import CustomMapper, Route
from headwater.model.timetables import CustomTimetable, Interval, Tick
from headwater.runner.questions import answer
from headwater.sdk import partitions as p
from headwater.sdk import timetables as t
from headwater.sdk.assets import Asset
from headwater.sdk.dag import DAG
from headwater.sdk.describe import describe

DAY = timedelta(days=1)
orders = Asset("orders")


def march(day):
    return datetime(2024, 3, day, tzinfo=UTC)


def tick(start, end):
    return Tick(march(end), march(start), Interval(march(start), march(end)))


def dag_on(schedule):
    return DAG("d", schedule=schedule, start_date=march(1), end_date=march(20), catchup=True)


def schedule_of(timetable):
    return describe(dag_on(timetable), "d.py", DialectChoice()).schedule


class EveryFewDays(t.Timetable):
    def __init__(self, days):
        self.days = days

    def infer_manual_data_interval(self, run_after):
        return t.DataInterval(run_after.subtract(days=self.days), run_after)

    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = last.end if last else restriction.earliest
        if start > restriction.latest:
            return None
        return t.DagRunInfo.interval(start, start.add(days=self.days))


@pytest.mark.parametrize(
    "timetable",
    [
        EveryFewDays(2),
        t.AssetOrTimeSchedule(timetable=EveryFewDays(2), assets=[orders]),
        t.AssetAndTimeSchedule(timetable=EveryFewDays(2), assets=[orders]),
    ],
)
def test_an_own_timetable_is_asked_alone_or_beside_assets(timetable):
    dag = dag_on(timetable)
    assert isinstance(schedule_of(timetable).timetable, CustomTimetable)
    assert answer(AskTicks("d"), dag).ticks == (tick(1, 3),)
    assert answer(AskTicks("d", tick(1, 3)), dag).ticks == (tick(3, 5),)
    assert answer(AskTicks("d", tick(19, 21)), dag).ticks == ()
    assert answer(AskTicks("d", None, march(4), march(6)), dag).ticks == (tick(4, 6), tick(6, 8))
    assert answer(AskInterval("d", march(9)), dag).interval == Interval(march(7), march(9))


def test_a_logical_date_that_an_earlier_timetable_used_is_passed_over():
    assert answer(AskTicks("d", tick(5, 5)), dag_on(EveryFewDays(2))).ticks == (tick(7, 9),)


def test_the_fingerprint_follows_the_settings():
    first, same, other = (schedule_of(EveryFewDays(days)).timetable for days in (2, 2, 3))
    assert first == same != other


class Weekdays(t.CronTriggerTimetable):
    def _get_next(self, current):
        following = super()._get_next(current)
        return self._get_next(following) if following.weekday() > 4 else following


class Late(t.CronDataIntervalTimetable):
    def next_dagrun_info(self, **arguments):
        info = super().next_dagrun_info(**arguments)
        return info._replace(run_after=info.run_after + DAY)


class OffsetPartitions(t.CronPartitionTimetable):
    description = "Yesterday's"


@pytest.mark.parametrize(
    ("timetable", "expected"),
    [
        (Weekdays("@daily", timezone="UTC"), tick(4, 4)),
        (Late("0 0 */2 * *", "UTC"), Tick(march(6), march(3), Interval(march(3), march(5)))),
        (
            OffsetPartitions("@daily", timezone="UTC", run_offset=-1, key_format="%d"),
            Tick(march(2), partition_key="01", partition_date=march(1)),
        ),
    ],
)
def test_a_subclass_builds_on_the_built_in_rules(timetable, expected):
    assert answer(AskTicks("d", tick(1, 1)), dag_on(timetable)).ticks == (expected,)


def test_a_range_of_a_partition_timetable_is_by_partition_date():
    dag = dag_on(OffsetPartitions("@daily", timezone="UTC", run_offset=-1, key_format="%d"))
    ticks = answer(AskTicks("d", None, march(4), march(6)), dag).ticks
    assert [each.partition_key for each in ticks] == ["04", "05", "06"]


class NamedIn2(EveryFewDays):
    def generate_run_id(self, *, run_type, logical_date, data_interval, **extra):
        return super().generate_run_id(run_type=run_type, logical_date=logical_date, **extra)[:21]


class NamedIn3(EveryFewDays):
    def generate_run_id(self, *, run_type, run_after, data_interval, **extra):
        return f"due_{run_after:%d}"


@pytest.mark.parametrize(
    ("kind", "run_id"), [(NamedIn2, "scheduled__2024-03-01"), (NamedIn3, "due_03")]
)
def test_a_timetable_may_name_its_runs(kind, run_id):
    assert answer(AskTicks("d"), dag_on(kind(2))).ticks[0].run_id == run_id


class Answering(t.Timetable):
    def __init__(self, give):
        self.give = give

    def next_dagrun_info(self, **arguments):
        return self.give()


@pytest.mark.parametrize(
    ("give", "cause"),
    [
        (lambda: 1 / 0, f"raised ZeroDivisionError at {__file__}:"),
        (lambda: march(9), "Return a DagRunInfo"),
        (lambda: t.DagRunInfo.exact(march(1)), "does not come after its last one"),
        (lambda: t.DagRunInfo.interval(march(9), march(8)), "ends before it starts"),
    ],
    ids=["raises", "wrong type", "stands still", "backwards"],
)
def test_a_bad_answer_is_an_error_that_names_the_timetable(give, cause):
    report = answer(AskTicks("d", tick(1, 2)), dag_on(Answering(give)))
    assert report.error.startswith("The timetable Answering of 'd'")
    assert cause in report.error


class Region(p.PartitionMapper):
    def to_downstream(self, key):
        return {"fr": "eu", "de": "eu"}[key]


class Endless(p.PartitionMapper):
    def to_downstream(self, key):
        while True:
            yield key


class Weekend(p.Window):
    expected_decoded_type = datetime

    def to_upstream(self, monday):
        return [monday + 5 * DAY, monday + 6 * DAY]


class Half(p.WaitPolicy):
    def is_satisfied(self, matched, expected):
        return 2 * matched >= expected


class AnyOfThese(p.WaitPolicy):
    def __init__(self, *groups):
        self.groups = groups

    def is_satisfied_by_keys(self, *, matched, expected):
        met = any(set(group) <= matched for group in self.groups)
        return p.PartitionSatisfaction(met, False, None)


def letters(policy):
    window = p.SegmentWindow(["a", "b", "c", "d"])
    return p.RollupMapper(
        upstream_mapper=p.FixedKeyMapper("all"), window=window, wait_policy=policy
    )


def routings(mapper, *keys):
    timetable = t.PartitionedAssetTimetable(orders, {orders: mapper})
    [(_, described)] = schedule_of(timetable).partitioning.by_asset
    assert isinstance(described, CustomMapper)
    asset = StoredAsset(1, "orders", "orders")
    events = tuple(Event(1, asset, march(1), partition_key=key) for key in keys)
    return answer(AskRoutes("d", events), dag_on(timetable)).routings


@pytest.mark.parametrize(
    ("mapper", "key", "expected"),
    [
        (p.ProductMapper(Region(), p.IdentityMapper()), "fr|x", Route("eu|x")),
        (
            p.RollupMapper(
                upstream_mapper=p.StartOfWeekMapper(input_format="%Y-%m-%d"), window=Weekend()
            ),
            "2024-03-09",
            Route("2024-03-04 (W10)", march(4), ("2024-03-09", "2024-03-10"), 2),
        ),
        (letters(Half()), "a", Route("all", None, ("a", "b", "c", "d"), 2)),
        (letters(AnyOfThese("bd")), "a", Route("all", None, ("b", "d"), 2)),
    ],
)
def test_an_own_mapper_window_or_policy(mapper, key, expected):
    assert routings(mapper, key)[0].routes == (expected,)


def test_a_mappers_error_costs_only_that_event():
    bad, good = routings(Region(), "jp", "de")
    assert bad.error == "Region cannot map partition key 'jp': KeyError: 'jp'"
    assert good.routes == (Route("eu"),)


@pytest.mark.parametrize(
    ("mapper", "cause"),
    [
        (Endless(), "more than 1000 keys"),
        (letters(AnyOfThese("ab", "cd")), "a number of keys or for a fixed set"),
    ],
)
def test_what_the_scheduler_could_not_follow_is_refused(mapper, cause):
    assert cause in routings(mapper, "a")[0].error
