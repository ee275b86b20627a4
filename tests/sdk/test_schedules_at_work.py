"""Clocks, partitions and @asset through the real command."""

from datetime import UTC, datetime, timedelta


def left_by_tasks(project):
    return sorted(path.name for path in project.out.iterdir())


def test_asset_functions_start_each_other(project):
    project.write(
        "chain.py",
        """
        import os, pathlib
        from airflow.sdk import Asset, Metadata, asset, task

        def leave(name):
            pathlib.Path(os.environ["OUT"], name).touch()

        @asset(schedule=None, uri="s3://lake/orders/", tags=["shop"])
        def orders(self):
            yield Metadata(self, {"rows": 3})

        @asset.multi(schedule=orders, outlets=[Asset("revenue"), Asset("returns")])
        def split(orders, context, unit="rows"):
            [event] = context["triggering_asset_events"][orders]
            leave(f"split {orders.uri[5:9]} {event.extra[unit]}")

        @asset(schedule=split, name="mail", dag_id="mailing")
        @task(retries=1)
        def send(ti):
            leave(f"{ti.dag_id} {ti.task_id} {ti.task.outlets[0].name}")
        """,
    )
    runs = project.run("orders")
    assert [run["dag_id"] for run in runs] == ["orders", "split", "mailing"]
    assert left_by_tasks(project) == ["mailing send mail", "split lake 3"]


def test_a_bad_schedule_is_an_error_of_its_own_dag(project):
    project.write(
        "clocks.py",
        """
        from airflow.sdk import DAG

        good = DAG("good", schedule="@daily")
        bad = DAG("bad", schedule="0 25 * * *")
        """,
    )
    project.write("bare.py", "from airflow.sdk import asset\n@asset\ndef orders(): ...\n")
    project.write(
        "stars.py", "from airflow.sdk import asset\n@asset(schedule=None)\ndef ads(**kw): ...\n"
    )
    checked = project.check(code=1)
    errors = {error["file"]: error for error in checked["errors"]}
    assert [dag["dag_id"] for dag in checked["dags"]] == ["good"]
    assert "'0 25 * * *' is not a cron expression" in errors["clocks.py"]["message"]
    assert errors["clocks.py"]["line"] == 4
    assert "needs a schedule" in errors["bare.py"]["message"]
    assert "cannot take **kw" in errors["stars.py"]["message"]


CONSUMER = """
        import os, pathlib
        from airflow.sdk import *

        def consumer(dag_id, source, mapper):
            timetable = PartitionedAssetTimetable(assets=source, default_partition_mapper=mapper)
            with DAG(dag_id, schedule=timetable):
                @task
                def note(dag_run, triggering_asset_events):
                    count = len(triggering_asset_events[source])
                    name = f"{dag_run.dag_id} {dag_run.partition_key} {count}"
                    with pathlib.Path(os.environ["OUT"], name).open("x"):
                        pass
                note()
"""


def test_keys_set_at_run_time_reach_built_in_and_own_mappers(project):
    project.write(
        "regions.py",
        CONSUMER
        + """
        @asset(schedule=PartitionedAtRuntime())
        def sales(self, outlet_events):
            outlet_events[self].add_partitions(["de", "fr", "us"])

        class Shout(PartitionMapper):
            def to_downstream(self, key):
                return key.upper()

        def all_of(*keys):
            return RollupMapper(upstream_mapper=FixedKeyMapper("all"), window=SegmentWindow(keys))

        consumer("allowed", sales, AllowedKeyMapper(["de", "fr"]))
        consumer("own", sales, Shout())
        consumer("complete", sales, all_of("de", "fr", "us"))
        consumer("incomplete", sales, all_of("de", "jp"))
        """,
    )
    project.run("sales")
    assert left_by_tasks(project) == [
        "allowed de 1",
        "allowed fr 1",
        "complete all 3",
        "own DE 1",
        "own FR 1",
        "own US 1",
    ]


def test_hourly_partitions_roll_up_to_local_days_across_both_clock_changes(project):
    project.write(
        "hours.py",
        CONSUMER
        + """
        import pendulum
        from airflow.providers.standard.operators.empty import EmptyOperator

        ZONE, FORMAT = "America/New_York", "%Y-%m-%dT%H:%M%z"
        hours = Asset("hours")

        for name, day in {"spring": "2024-03-10", "autumn": "2024-11-03"}.items():
            start = pendulum.parse(day, tz=ZONE)
            timetable = CronPartitionTimetable("@hourly", timezone=ZONE, key_format=FORMAT)
            dates = {"start_date": start, "end_date": start.end_of("day")}
            with DAG(name, schedule=timetable, catchup=True, **dates):
                EmptyOperator(task_id="make", outlets=[hours])

        days = StartOfDayMapper(timezone=ZONE, input_format=FORMAT)
        consumer("daily", hours, RollupMapper(upstream_mapper=days, window=DayWindow()))
        """,
    )
    project.up()
    project.wait_for_runs("daily", "success", "success")
    assert left_by_tasks(project) == ["daily 2024-03-10 23", "daily 2024-11-03 25"]


def test_clocks_make_their_runs(project):
    project.write(
        "two.py",
        """
        from datetime import datetime, timedelta
        import pendulum
        from airflow import DAG, Dataset
        from airflow.operators.empty import EmptyOperator
        from airflow.timetables.base import DagRunInfo, Timetable
        from airflow.timetables.datasets import DatasetOrTimeSchedule

        class EveryOtherDay(Timetable):
            def next_dagrun_info(self, *, last_automated_data_interval, restriction):
                last = last_automated_data_interval
                start = last.end if last else restriction.earliest
                if start <= restriction.latest:
                    return DagRunInfo.interval(start, start + timedelta(days=2))

        def dag(dag_id, schedule, **more):
            start = pendulum.datetime(2024, 3, 30, tz="Europe/Paris")
            with DAG(dag_id, schedule=schedule, start_date=start, **more):
                EmptyOperator(task_id="nothing")

        END = datetime(2024, 4, 1)
        dag("daily", "@daily", end_date=END)
        dag("once", "@once")
        dag("latest", "@yearly", catchup=False)
        either = DatasetOrTimeSchedule(timetable=EveryOtherDay(), datasets=[Dataset("a")])
        dag("own", either, end_date=END)
        """,
    )
    project.up()
    in_paris = datetime.now(UTC) + timedelta(hours=1)
    expected = {
        "daily": ["2024-03-29T23", "2024-03-30T23", "2024-03-31T22"],
        "once": ["2024-03-29T23"],
        "latest": [f"{in_paris.year - 2}-12-31T23"],
        "own": ["2024-03-29T23", "2024-03-31T23"],
    }
    for dag_id, dates in expected.items():
        project.wait_for_runs(dag_id, *["success"] * len(dates))
        run_ids = project.sql("SELECT run_id FROM dag_run WHERE dag_id = :d ORDER BY id", d=dag_id)
        assert run_ids == [(f"scheduled__{date}:00:00+00:00",) for date in dates]
