from datetime import UTC, datetime, time
from types import SimpleNamespace

import pendulum
import pytest

from headwater.sdk import timezone
from headwater.sdk.dag import DAG
from headwater.sdk.operators.datetime import BranchDateTimeOperator
from headwater.sdk.operators.latest_only import LatestOnlyOperator
from headwater.sdk.operators.weekday import BranchDayOfWeekOperator, WeekDay
from headwater.sdk.timetables.repeating import CronDataIntervalTimetable, CronTriggerTimetable

FOLLOW = {"task_id": "t", "follow_task_ids_if_true": "in", "follow_task_ids_if_false": "out"}


def friday(hour):
    return datetime(2024, 3, 1, hour, tzinfo=UTC)


@pytest.mark.parametrize(
    ("zone", "lower", "upper", "hour", "expected"),
    [
        ("UTC", time(9), time(17), 9, "in"),
        ("UTC", time(9), time(17), 17, "in"),
        ("UTC", time(9), time(17), 18, "out"),
        ("UTC", time(22), time(2), 23, "in"),
        ("UTC", time(22), time(2), 1, "in"),
        ("UTC", time(22), time(2), 12, "out"),
        ("UTC", None, time(2), 3, "out"),
        ("UTC", time(2), None, 1, "out"),
        ("UTC", datetime(2024, 2, 1), friday(5), 5, "in"),
        ("UTC", datetime(2024, 2, 1, 20), time(4), 5, "out"),
        ("Asia/Tokyo", time(7), time(9), 23, "in"),
        ("Asia/Tokyo", time(7), time(9), 8, "out"),
    ],
)
def test_a_time_range_is_read_in_the_dags_zone(zone, lower, upper, hour, expected):
    dag = DAG("d", schedule=None, start_date=pendulum.datetime(2024, 1, 1, tz=zone))
    branch = BranchDateTimeOperator(
        target_lower=lower, target_upper=upper, use_task_execution_date=True, dag=dag, **FOLLOW
    )
    assert branch.choose_branch({"logical_date": friday(hour)}) == expected


@pytest.mark.parametrize(
    ("days", "expected"),
    [("friday", "in"), (WeekDay.MONDAY, "out"), ({"Monday", WeekDay.FRIDAY}, "in")],
)
def test_a_run_with_no_logical_date_branches_on_its_run_after(days, expected):
    branch = BranchDayOfWeekOperator(week_day=days, use_task_logical_date=True, **FOLLOW)
    assert branch.choose_branch({"dag_run": SimpleNamespace(run_after=friday(0))}) == expected


@pytest.mark.parametrize(
    ("timetable", "run_type", "years_ago", "length", "follows"),
    [
        (CronDataIntervalTimetable, "scheduled", 1, 1, True),
        (CronDataIntervalTimetable, "scheduled", 2, 1, False),
        (CronTriggerTimetable, "scheduled", 0, 0, True),
        (CronTriggerTimetable, "backfill", 1, 0, False),
        (CronTriggerTimetable, "manual", 1, 0, True),
    ],
)
def test_latest_only_follows_until_the_next_run_is_due(
    timetable, run_type, years_ago, length, follows
):
    start = datetime(timezone.utcnow().year - years_ago, 1, 1, tzinfo=UTC)
    end = start.replace(year=start.year + length)
    run = SimpleNamespace(
        run_type=run_type, logical_date=start, data_interval_start=start, data_interval_end=end
    )
    context = {
        "dag_run": run,
        "dag": SimpleNamespace(timetable=timetable("@yearly", timezone="UTC")),
        "task": SimpleNamespace(downstream_task_ids={"next"}),
    }
    assert LatestOnlyOperator(task_id="t").choose_branch(context) == ["next"] * follows
