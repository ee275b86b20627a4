"""Clock runs, and commands given to a running `headwater up`."""

import re
from datetime import UTC, datetime, timedelta

MARCH = "start_date=datetime.datetime(2024, 3, 1), end_date=datetime.datetime(2024, 3, 4)"


def run_ids(live, dag_id):
    rows = live.sql("SELECT run_id FROM dag_run WHERE dag_id = :d ORDER BY id", d=dag_id)
    return [run_id for (run_id,) in rows]


def scheduled(*days):
    return [f"scheduled__2024-03-{day:02}T00:00:00+00:00" for day in days]


def test_catchup_runs_each_tick_from_start_to_end_in_order(live):
    live.write_dag("behind", schedule="'@daily'", more=f"{MARCH}, catchup=True, max_active_runs=1")
    live.wait_for_runs("behind", *["success"] * 4)
    assert [note["run_id"] for note in live.notes("behind")] == scheduled(1, 2, 3, 4)
    assert live.command("why", "behind")["code"] == "clock_finished"


def test_without_catchup_only_the_latest_tick_runs(live):
    live.write_dag("current", schedule="'@yearly'", more="start_date=datetime.datetime(2020, 1, 1)")
    live.wait_for_runs("current", "success")
    live.sync()
    year = datetime.now(UTC).year
    assert run_ids(live, "current") == [f"scheduled__{year}-01-01T00:00:00+00:00"]


def test_once_runs_once_through_a_reload(live):
    start = "start_date=datetime.datetime(2024, 3, 1)"
    live.write_dag("single", schedule="'@once'", more=start)
    live.wait_for_runs("single", "success")
    live.write_dag("single", schedule="'@once'", more=f"{start}, description='edited'")
    query = "SELECT id FROM dag_version WHERE dag_id = 'single'"
    live.wait_for(lambda: len(live.sql(query)) == 2, "the reload")
    live.sync()
    assert run_ids(live, "single") == scheduled(1)


def test_a_tick_still_runs_if_the_file_is_reloaded_just_after_it(live):
    """apache/airflow#27399. A run at its limit keeps the tick waiting until the reload is done."""

    def write(description):
        more = f"max_active_runs=1, catchup=False, description={description!r}"
        start = f"start_date=datetime.datetime.fromisoformat({tick.isoformat()!r})"
        live.write_dag("ticking", schedule=repr(cron), more=f"{more}, {start}")

    def versions():
        return len(live.sql("SELECT id FROM dag_version WHERE dag_id = 'ticking'"))

    live.write_dag("ticking", more="max_active_runs=1")
    live.wait_for_status("ticking", "loaded")
    live.hold("ticking")
    live.post("ticking", "a1")
    live.wait_for_notes("ticking", 1)
    tick = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
    cron = f"{tick.minute} {tick.hour} * * * {tick.second}"
    write("before")
    live.wait_for(lambda: versions() == 2 and datetime.now(UTC) > tick, "the tick")
    write("after")
    live.wait_for(lambda: versions() == 3, "the reload")
    live.release("ticking")
    live.wait_for_runs("ticking", "success", "success")
    assert run_ids(live, "ticking")[1] == f"scheduled__{tick.isoformat()}"


def test_new_dags_start_paused_and_unpausing_says_what_will_run(own):
    own.write_dag("behind", schedule="'@daily'", more=f"{MARCH}, catchup=True")
    server = own.start(unpause=False)
    own.wait_for(lambda: "2 DAGs are paused" in server.output(), "the welcome")
    assert "headwater dags unpause" in server.output()
    assert own.run_states("behind") == []
    assert (
        "2 runs will start" in own.cli("dags", "unpause", "behind", "--from", "2024-03-03").stdout
    )
    own.wait_for_runs("behind", "success", "success")
    assert run_ids(own, "behind") == scheduled(3, 4)


def test_each_attempt_has_a_log_of_its_own(live):
    body = "def flaky(ti): print('this is try', ti.try_number); assert ti.try_number == 2"
    task = "step('flaky', flaky, retries=1, retry_delay=datetime.timedelta(0))"
    live.write_dag("logged", task, before=body)
    live.wait_for_status("logged", "loaded")
    live.post("logged", "a1")
    live.wait_for_runs("logged", "success")
    logs = [live.log("logged", "flaky", "--try", number) for number in (1, 2)]
    assert [re.findall(r"this is try (\d)", log) for log in logs] == [["1"], ["2"]]


def test_up_prints_a_line_for_each_run_event_and_hand_off(live):
    live.write_dag("speaker", "step('make', outlets=[a])", schedule="None")
    live.write_dag("hearer", schedule="[Asset('test://speaker/a')]")
    for dag_id in ("speaker", "hearer"):
        live.wait_for_status(dag_id, "loaded")
    live.trigger("speaker")
    live.wait_for(lambda: re.search(r"success +hearer", live.server.output()), "the last line")
    for line in (
        r"started +speaker \(manual__",
        r"event +test://speaker/a from speaker\.make -> hearer",
        r"started +hearer \(asset_triggered__.*for 1 event on test://speaker/a",
        r"hand-off +hearer\.consume began .* after its event",
    ):
        assert re.search(line, live.server.output()), line
