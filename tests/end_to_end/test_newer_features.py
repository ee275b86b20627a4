"""Airflow 3's features side by side in one running installation, on each kind of database."""

from datetime import UTC, datetime, timedelta

from tests.support.project import PASSWORD

NOTES = """
    import os, pathlib
    from airflow.sdk import task

    OUT = pathlib.Path(os.environ["OUT"])

    def note(text):
        with (OUT / "notes").open("a") as file:
            print(text, file=file)

    @task
    def note_run(dag_run, triggering_asset_events):
        count = max(map(len, triggering_asset_events.values()))
        note(f"{dag_run.dag_id} {dag_run.partition_key} {count}")
"""

ASSETS = """
    from datetime import timedelta
    import pendulum
    from airflow.providers.standard.triggers.file import FileDeleteTrigger
    from airflow.sdk import *
    from airflow.timetables.base import DagRunInfo, DataInterval, Timetable
    from notes import OUT, note, note_run

    with DAG("sender"):
        @task(outlets=[AssetAlias("files")])
        def send(outlet_events):
            outlet_events[AssetAlias("files")].add(Asset("s3://lake/new"), extra={"rows": 1})
        send()
    with DAG("on_alias", schedule=AssetAlias("files")):
        note_run()

    watcher = AssetWatcher("flag", FileDeleteTrigger(str(OUT / "flag"), poke_interval=0.1))
    with DAG("watching", schedule=Asset("flag", watchers=[watcher])):
        note_run()

    once = EventsTimetable([pendulum.datetime(2024, 1, 1)])
    gated = AssetAndTimeSchedule(timetable=once, assets=Asset("s3://lake/gate"))
    with DAG("gated", schedule=gated, start_date=pendulum.datetime(2024, 1, 1), catchup=True):
        note_run()

    hours, weeks = Asset("hours"), Asset("weeks")
    hourly = CronPartitionTimetable("0 * * * *", timezone="Europe/Berlin")
    with DAG("hourly", schedule=hourly, end_date=pendulum.datetime(2024, 6, 1)):
        task(lambda: None, task_id="make", outlets=[hours])()

    class Shout(PartitionMapper):
        def to_downstream(self, key):
            return key.replace("T", " at ")

    day = StartOfDayMapper(timezone="Europe/Berlin")
    for name, source, mapper in [
        ("daily", hours, RollupMapper(upstream_mapper=day, window=DayWindow())),
        ("fanned", weeks, FanOutMapper(upstream_mapper=StartOfWeekMapper(), window=WeekWindow())),
        ("own", weeks, Shout()),
    ]:
        timetable = PartitionedAssetTimetable(assets=source, default_partition_mapper=mapper)
        with DAG(name, schedule=timetable):
            note_run()

    class Workdays(Timetable):
        def infer_manual_data_interval(self, run_after):
            return DataInterval(run_after, run_after)

        def next_dagrun_info(self, *, last_automated_data_interval, restriction):
            last = last_automated_data_interval
            start = last.end if last else restriction.earliest
            if start is None or not restriction.catchup:
                return None
            while start.weekday() > 4:
                start += timedelta(days=1)
            if restriction.latest and start > restriction.latest:
                return None
            return DagRunInfo.interval(start, start + timedelta(days=1))

    with DAG("workdays", schedule=Workdays(), start_date=pendulum.datetime(2024, 1, 1)):
        task(lambda ds: note(f"workdays {ds}"), task_id="work")()
"""

TASKS = """
    import asyncio
    from datetime import timedelta
    from airflow.sdk import *
    from airflow.sdk.definitions.deadline import VariableInterval
    from airflow.triggers.base import BaseTrigger, TriggerEvent
    from notes import OUT, note

    class Released(BaseTrigger):
        def serialize(self):
            return f"{__name__}.Released", {}

        async def run(self):
            while not (OUT / "release").exists():
                await asyncio.sleep(0.05)
            yield TriggerEvent("released")

    class Wait(BaseOperator):
        def execute(self, context):
            self.defer(trigger=Released(), method_name="resume", kwargs={"kept": 7})

        def resume(self, context, event, kept):
            note(f"{event} {kept} try {context['ti'].try_number}")

    alert = DeadlineAlert(
        DeadlineReference.DAGRUN_QUEUED_AT,
        VariableInterval("patience"),
        SyncCallback(note, {"text": "late"}),
    )
    with DAG("waits", deadline=alert, on_success_callback=lambda c: note(f"waits {c['reason']}")):
        Wait(task_id="wait")

    with DAG("ranked"):
        for weight in (1, 3, 2):
            options = {"task_id": f"t{weight}", "pool": "narrow", "priority_weight": weight}
            task(lambda ti: note(f"ranked {ti.task_id}"), **options)()

    policy = ExceptionRetryPolicy([
        RetryRule(TimeoutError, retry_delay=timedelta()),
        RetryRule(KeyError, RetryAction.FAIL),
    ])
    with DAG(
        "failing",
        max_consecutive_failed_dag_runs=1,
        on_failure_callback=lambda c: note(f"failing {c['reason']} try {c['ti'].try_number}"),
    ):
        @task(retries=5, retry_delay=timedelta(hours=1), retry_policy=policy)
        def fail(ti):
            raise TimeoutError if ti.try_number == 1 else KeyError
        fail()
"""


def notes(project, start=""):
    file = project.out / "notes"
    lines = file.read_text().splitlines() if file.exists() else []
    return [line for line in lines if line.startswith(start)]


def wait_for_notes(project, *lines):
    project.wait_for(lambda: set(lines) <= set(notes(project)), lambda: (lines, notes(project)))


def trigger(server, dag_id):
    path = f"/api/v1/dags/{dag_id}/dagRuns"
    server.http.post(path, json={}, auth=("admin", PASSWORD)).raise_for_status()


def backfill(project, dag_id, first, last):
    project.cli("dags", "backfill", dag_id, "-s", first, "-e", last)


def test_aliases_watchers_partitions_and_backfills(project_on_both):
    project = project_on_both
    project.write("notes.py", NOTES)
    project.write("assets.py", ASSETS)
    server = project.up()
    trigger(server, "sender")
    (project.out / "flag").touch()
    project.cli("events", "post", "weeks", "--partition-key", "2024-03-04T00:00:00")
    backfill(project, "workdays", "2024-03-01", "2024-03-04")
    # The clocks go forward that day.
    backfill(project, "hourly", "2024-03-31T00:00+01:00", "2024-03-31T23:00+02:00")
    assert notes(project, "gated") == []
    server.post("s3://lake/gate")
    monday = datetime(2024, 3, 4, tzinfo=UTC)
    expected = [
        *("on_alias None 1", "watching None 1", "gated None 1"),
        *("workdays 2024-03-01", "workdays 2024-03-04"),
        *("daily 2024-03-31 23", "own 2024-03-04 at 00:00:00 1"),
        *(f"fanned {monday + timedelta(days):%F} 1" for days in range(7)),
    ]
    wait_for_notes(project, *expected)
    assert sorted(notes(project)) == sorted(expected)


def test_deadlines_pools_policies_and_a_wait_across_a_crash(project_on_both):
    project = project_on_both
    project.write("notes.py", NOTES)
    project.write("tasks.py", TASKS)
    project.env["AIRFLOW_VAR_PATIENCE"] = "1"
    project.cli("pools", "set", "narrow", "1")
    server = project.up()
    for dag_id in ("waits", "ranked", "failing"):
        trigger(server, dag_id)
    wait_for_notes(project, "late", "ranked t1", "failing task_failure try 2")
    assert notes(project, "ranked") == ["ranked t3", "ranked t2", "ranked t1"]
    assert project.sql("SELECT dag_id FROM dag WHERE is_paused") == [("failing",)]
    project.wait_for_task("waits", "wait", "deferred")
    server.kill()
    project.up()
    (project.out / "release").touch()
    wait_for_notes(project, "released 7 try 1", "waits success")
    assert notes(project, "late") == ["late"]
