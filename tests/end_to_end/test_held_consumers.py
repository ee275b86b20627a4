"""Consumers that are paused or wait on their past, and the account given of their events.

Checked against Airflow 2.11.2 and 3.4.0 (catch-up on 3.4.0 only), but for what `why` and
`events list` say. 2.11.2 lets events from a pause slip into the next run, and 3.4.0 ignores
`depends_on_past` on asset runs. On both, a task that a pause holds has no state, where here it is
`scheduled`.
"""


def test_events_from_a_pause_start_nothing_and_do_not_slip_into_a_later_run(stage, generation):
    dag_id = f"paused_{generation}"
    stage.pause(dag_id)
    stage.post(dag_id, "a1 a2")
    stage.unpause(dag_id)
    stage.sync()
    assert stage.run_states(dag_id) == []
    assert stage.play(dag_id, "a3") == ["a3"]


def test_catchup_keeps_events_from_a_pause_in_3_only(stage, generation):
    dag_id = f"paused_catchup_{generation}"
    stage.pause(dag_id)
    stage.post(dag_id, "a1 a2")
    stage.sync()
    assert stage.run_states(dag_id) == []
    stage.unpause(dag_id)
    assert stage.play(dag_id, "a3") == (["a3"] if generation == "2" else ["a1", "a2", "a3"])


def test_a_run_held_by_a_pause_says_so(stage, generation):
    """apache/airflow#71381"""
    dag_id = f"paused_midway_{generation}"
    stage.hold(dag_id)
    stage.post(dag_id, "a1")
    (note,) = stage.wait_for_notes(dag_id, 1)
    stage.pause(dag_id)
    stage.release(dag_id)
    stage.wait_for_task(dag_id, "first", "success")
    stage.sync()
    assert stage.task_states(dag_id, "second") == ["scheduled"]
    why = stage.command("why", dag_id)
    assert "paused" in why["reason"]
    assert note["run_id"] in why["reason"]
    assert "paused" in why["runs"][0]["reason"]
    stage.unpause(dag_id)
    stage.wait_for_runs(dag_id, "success")


def test_depends_on_past_holds_the_run_after_a_failed_one(stage, generation):
    """apache/airflow#65578"""
    dag_id = f"dependent_{generation}"
    stage.server.post(f"test://{dag_id}/a", {"label": "fail"})
    stage.wait_for_runs(dag_id, "failed")
    stage.post(dag_id, "a2")
    stage.sync()
    assert stage.run_states(dag_id) == ["failed", "running"]
    assert stage.task_states(dag_id, "consume") == ["failed", None]
    assert "depends_on_past" in str(stage.command("why", dag_id)["runs"])
    stage.mark_success(dag_id, "consume", stage.notes(dag_id)[0]["run_id"])
    stage.wait_for_task(dag_id, "consume", "success", "success")


def test_each_event_shows_what_became_of_it_for_each_consumer(stage):
    """apache/airflow#56749"""

    def fates(dag_id):
        events = reversed(stage.command("events", "list", "test://fates_2/a"))
        return [
            each for event in events for each in event["deliveries"] if each["dag_id"] == dag_id
        ]

    stage.pause("fates_paused_2")
    stage.hold("fates_2")
    stage.post("fates_2", "a1")
    stage.wait_for_notes("fates_2", 1)
    stage.post("fates_2", "a2 a3 a4 a5")
    assert [fate["state"] for fate in fates("fates_2")] == ["consumed"] + ["pending"] * 4
    stage.release("fates_2")
    first, second = (note["run_id"] for note in stage.wait_for_notes("fates_2", 2))
    assert [fate["run_id"] for fate in fates("fates_2")] == [first] + [second] * 4
    dropped = [(fate["state"], "paused" in fate["reason"]) for fate in fates("fates_paused_2")]
    assert dropped == [("dropped", True)] * 5
