"""What makes an event, which asset it is on, and what it carries to a consumer.

Checked against Airflow 2.11.2 and 3.4.0, each with its own spelling, but for the test that needs
both. Where they differ from what is expected here:

- Each has only its own name for the triggering events.
- 2.11.2 gave the consumer five of the eight mapped instances' events.
- To 3.4.0 two spellings of one URI are two assets, as it names each after its spelling.
"""


def test_the_event_is_recorded_when_the_task_succeeds_not_when_its_run_ends(stage, generation):
    producer = f"early_producer_{generation}"
    stage.hold(producer)
    stage.trigger(producer)
    stage.wait_for_runs(f"early_{generation}", "success")
    assert stage.run_states(producer) == ["running"]
    stage.release(producer)
    stage.wait_for_runs(producer, "success")
    assert len(stage.events(f"test://early_{generation}/a")) == 1


def test_a_task_that_does_nothing_records_one_and_a_failure_or_skip_none(stage, generation):
    producer, consumer = f"outcomes_producer_{generation}", f"outcomes_{generation}"
    run_id = stage.trigger(producer)
    stage.wait_for_runs(producer, "failed")
    stage.settle(consumer)
    assert stage.task_states(producer, "skip") == ["skipped"]
    recorded = [stage.events(f"test://{consumer}/{letter}") for letter in "abc"]
    assert recorded == [[(producer, "empty", run_id)], [], []]
    (note,) = stage.notes(consumer)
    assert [event["extra"] for event in note["events"]] == [{}]


def test_a_cleared_task_records_a_new_event_and_the_consumer_runs_again(stage, generation):
    producer, consumer = f"cleared_producer_{generation}", f"cleared_{generation}"
    run_id = stage.trigger(producer)
    stage.wait_for_runs(producer, "success")
    stage.wait_for_runs(consumer, "success")
    stage.clear(producer, "make", run_id)
    stage.wait_for_runs(consumer, "success", "success")
    assert stage.events(f"test://{consumer}/a") == [(producer, "make", run_id)] * 2
    assert [len(note["events"]) for note in stage.notes(consumer)] == [1, 1]


def test_marking_a_task_successful_records_none(stage, generation):
    producer, consumer = f"marked_producer_{generation}", f"marked_{generation}"
    run_id = stage.trigger(producer)
    stage.wait_for_runs(producer, "failed")
    stage.mark_success(producer, "make", run_id)
    stage.wait_for_task(producer, "make", "success")
    stage.sync()
    assert stage.events(f"test://{consumer}/a") == []
    assert stage.run_states(consumer) == []


def test_mapped_instances_that_finish_together_are_each_delivered_once(stage, generation):
    """apache/airflow#54659"""
    producer, consumer = f"mapped_producer_{generation}", f"mapped_{generation}"
    stage.hold(producer)
    stage.trigger(producer)
    stage.wait_for_notes(producer, 8)
    stage.release(producer)
    stage.wait_for_runs(producer, "success")
    stage.settle(consumer)
    held = [event["source_map_index"] for note in stage.notes(consumer) for event in note["events"]]
    assert sorted(held) == list(range(8))


def test_a_uri_is_normalised_and_one_letter_makes_another_asset(stage, generation):
    stage.trigger(f"spelled_producer_{generation}")
    stage.wait_for_runs(f"spelled_alike_{generation}", "success")
    stage.sync()
    assert len(stage.events(f"foo://Host/{generation}/Key?a=1&b=2")) == 1
    assert stage.run_states(f"spelled_apart_{generation}") == []


def test_both_spellings_produce_and_consume_the_same_assets(stage):
    stage.trigger("crossing_producer_2")
    stage.wait_for_runs("crossing_producer_2", "success")
    stage.trigger("crossing_producer_3")
    for consumer in ("crossing_2", "crossing_3"):
        (note,) = stage.wait_for_notes(consumer, 1)
        sources = [event["source_dag_id"] for event in note["events"]]
        assert sources == ["crossing_producer_2", "crossing_producer_3"]


def test_an_event_carries_its_extra_and_its_source(stage, generation):
    producer = f"extras_producer_{generation}"
    run_id = stage.trigger(producer)
    (note,) = stage.wait_for_notes(f"extras_{generation}", 1)
    assert {event["source_task_id"]: event["extra"] for event in note["events"]} == {
        "by_yield": {"rows": 3, "names": ["é", None]},
        "by_parameter": {"rows": 4},
        "by_keyword": {"rows": 5},
    }
    sources = {
        (event["source_dag_id"], event["source_run_id"], event["source_map_index"])
        for event in note["events"]
    }
    assert sources == {(producer, run_id, -1)}


def test_triggering_events_go_by_asset_and_by_uri_oldest_first(stage, generation):
    dag_id = f"mappings_{generation}"
    stage.post(dag_id, "a1 a2 a3 b4")
    (note,) = stage.wait_for_notes(dag_id, 1)
    a, b = f"test://{dag_id}/a", f"test://{dag_id}/b"
    expected = {
        "triggering_dataset_events": {f"str {a}": ["a1", "a2", "a3"], f"str {b}": ["b4"]},
        "triggering_asset_events": {f"asset {a}": ["a1", "a2", "a3"], f"asset {b}": ["b4"]},
    }
    assert note["source_runs"] == [None] * 4
    assert {name: note.get(name) for name in expected} == expected
