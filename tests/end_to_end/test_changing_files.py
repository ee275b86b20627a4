"""Files that are added, changed, broken and removed under a running `headwater up`."""

import pytest

BAD_FILES = {
    "syntax": ("from airflow import DAG\n\ndef broken(:\n", 3, "SyntaxError"),
    "exits": ("from airflow import DAG\nimport sys\nsys.exit(0)\n", 3, "exit"),
    "endless": ("from airflow import DAG\nimport time\ntime.sleep(3600)\n", 3, "import"),
    "twin": ("from airflow import DAG\n\ndag = DAG('barrier_3', schedule=None)\n", 3, "barrier.py"),
    "cycle": (
        "from airflow import DAG\n"
        "from airflow.operators.empty import EmptyOperator as Empty\n"
        "with DAG('cycle', schedule=None): (a := Empty(task_id='a')) >> Empty(task_id='b') >> a\n",
        3,
        "cycle",
    ),
}


def add(live, dag_id, *arguments, **more):
    path = live.write_dag(dag_id, *arguments, **more)
    live.wait_for_status(dag_id, "loaded")
    return path


def change(live, dag_id, *arguments, **more):
    def version():
        return live.sql("SELECT version_id FROM dag WHERE dag_id = :d", d=dag_id)

    before = version()
    live.write_dag(dag_id, *arguments, **more)
    live.wait_for(lambda: version() != before, f"{dag_id} to be reloaded")


def task_ids(live, dag_id):
    """Of each run."""
    query = "SELECT task_id FROM task_instance WHERE dag_run_id = :r ORDER BY task_id"
    runs = live.sql("SELECT id FROM dag_run WHERE dag_id = :d ORDER BY id", d=dag_id)
    return [[task_id for (task_id,) in live.sql(query, r=run)] for (run,) in runs]


def test_a_new_consumer_gets_none_of_the_old_events(live):
    """apache/airflow#38826"""
    add(live, "veteran", "step('make', outlets=[a])", schedule="None")
    for _ in range(100):
        live.post("veteran", "a_old")
    add(live, "newcomer", schedule="[Asset('test://veteran/a')]")
    live.post("veteran", "a_new")
    live.settle("newcomer")
    assert live.batches("newcomer") == ["a_new"]


def test_changed_code_is_what_the_next_task_runs(live):
    add(live, "edited", "step('consume', lambda **c: note(c, text='before'))")
    live.post("edited", "a1")
    live.wait_for_runs("edited", "success")
    change(live, "edited", "step('consume', lambda **c: note(c, text='after'), retries=1)")
    live.post("edited", "a2")
    assert [note["text"] for note in live.wait_for_notes("edited", 2)] == ["before", "after"]


def test_a_run_keeps_the_structure_that_it_started_with(live):
    add(live, "reshaped", "step('first') >> step('old')")
    live.hold("reshaped")
    live.post("reshaped", "a1")
    live.wait_for_notes("reshaped", 1)
    change(live, "reshaped", "step('first') >> step('new')")
    live.release("reshaped")
    live.wait_for_runs("reshaped", "success")
    live.post("reshaped", "a2")
    live.wait_for_runs("reshaped", "success", "success")
    assert task_ids(live, "reshaped") == [["first", "old"], ["first", "new"]]
    assert [note["task_id"] for note in live.notes("reshaped")] == ["first", "old", "first", "new"]


def test_half_a_condition_stays_pending_through_reloads(live):
    """apache/airflow#64322"""
    add(live, "reloaded", schedule="a & b")
    live.post("reloaded", "a1")
    for number in range(3):
        change(live, "reloaded", schedule="a & b", more=f"description='{number}'")
    live.sync()
    assert live.run_states("reloaded") == []
    why = live.command("why", "reloaded")
    assert why["missing"] == ["test://reloaded/b"]
    assert [each["uri"] for each in why["pending"]] == ["test://reloaded/a"]
    assert live.play("reloaded", "b2") == ["a1 b2"]


def test_an_event_waits_for_a_broken_file_to_be_mended(live):
    """apache/airflow#59337, with another file removed meanwhile, which loses it on Airflow."""
    bystander = add(live, "bystander")
    add(live, "mended")
    live.write_dag("mended", before="raise RuntimeError('not today')")
    live.wait_for_status("mended", "broken")
    live.post("mended", "a1")
    bystander.unlink()
    live.wait_for_status("bystander", "removed")
    assert live.run_states("mended") == []
    assert "not today" in str(live.command("why", "mended"))
    live.write_dag("mended")
    live.wait_for_runs("mended", "success")
    assert live.batches("mended") == ["a1"]


def test_an_event_waits_for_a_missing_file_to_return(live):
    add(live, "away").unlink()
    live.wait_for_status("away", "removed")
    live.post("away", "a1")
    live.write_dag("away")
    live.wait_for_runs("away", "success")
    assert live.batches("away") == ["a1"]


def test_removing_files_keeps_history_and_the_others_and_drops_the_links(live):
    """apache/airflow#60764"""
    names = ["stays", "goes", "goes_too"]
    paths = [add(live, name, schedule="[Asset('test://stays/a')]") for name in names]
    live.post("stays", "a1")
    for name in names:
        live.wait_for_runs(name, "success")
    for path in paths[1:]:
        path.unlink()
    for name in names[1:]:
        live.wait_for_status(name, "removed")
    assert live.play("stays", "a2") == ["a1", "a2"]
    assert [live.run_states(name) for name in names[1:]] == [["success"]] * 2
    details = str(live.command("assets", "details", "test://stays/a"))
    assert "'stays'" in details
    assert "goes" not in details


def test_one_uri_under_two_names_is_reported_with_both_files(live):
    """apache/airflow#47830"""
    for name in ("orders", "sales"):
        add(live, f"named_{name}", schedule=f"[Asset(name='{name}', uri='test://named/a')]")
    live.wait_for(
        lambda: any(
            "named_orders.py" in line and "named_sales.py" in line and "test://named/a" in line
            for line in live.server.output().splitlines()
        ),
        "a line that names both files",
    )


def test_bad_files_are_reported_with_file_and_line_and_the_rest_run(own):
    own.env["HEADWATER_IMPORT_TIMEOUT_SECONDS"] = "5"
    server = own.start()
    for name, (text, _, _) in BAD_FILES.items():
        own.write(f"{name}.py", text)
    own.sync()
    own.wait_for(lambda: all(f"{name}.py:" in server.output() for name in BAD_FILES), "errors")
    errors = {error["file"]: error for error in own.command("dags", "list-import-errors", code=1)}
    assert sorted(errors) == sorted(f"{name}.py" for name in BAD_FILES)
    for name, (_, line, word) in BAD_FILES.items():
        assert errors[f"{name}.py"]["line"] == line, name
        assert word in errors[f"{name}.py"]["message"], name
        assert f"{name}.py:{line}" in server.output()
    own.sync()


@pytest.mark.parametrize(
    ("dag_id", "value"), [("unserialisable", "object()"), ("not_a_number", "float('nan')")]
)
def test_an_extra_that_is_not_json_fails_the_task_and_records_no_event(live, dag_id, value):
    body = f"def make(outlet_events): outlet_events[b].extra = {{'total': {value}}}"
    add(live, dag_id, "step('make', make, outlets=[b])", before=body)
    live.post(dag_id, "a1")
    live.wait_for_runs(dag_id, "failed")
    assert live.events(f"test://{dag_id}/b") == []
    (task,) = live.command("tasks", "states-for-dag-run", dag_id)
    assert "JSON" in task["reason"]
    assert f"test://{dag_id}/b" in task["reason"]
