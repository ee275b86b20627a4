"""Attempts on workers: whatever is repeated, lost or late, each starts once and ends once."""

from contextlib import closing
from datetime import timedelta

import pytest
from msgspec.structs import replace

from headwater.model import remote as r
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.base import decode
from headwater.model.definitions import DagDefinition, Retries, Schedule, TaskDefinition
from headwater.model.events import NewEvent
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.queries import SetState, SetXCom, StateScope, Triggered, TriggerRun
from headwater.model.runs import Pool
from headwater.model.states import TaskState
from headwater.model.waits import Deferral, TimeWait
from headwater.operations.explain_runs import run_wait
from headwater.operations.explain_scene import Scene
from headwater.operations.pools import set_pool
from headwater.store import dags, nudges, tasks
from tests.support.relay import TIMEOUT_SECONDS, Relay

ASSETS = (AssetDefinition("a", "a"),)
MAKE = TaskDefinition("t", outlets=(ByUri("a"),), retries=Retries(1, timedelta()))
MADE = r.Report(TaskReport(Outcome.SUCCESS, events=(NewEvent(ByUri("a")),)))
DAGS = (
    DagDefinition("p", "p.py", (MAKE,), assets=ASSETS),
    DagDefinition("c", "c.py", (TaskDefinition("t"),), (), Schedule(None, ByUri("a")), ASSETS),
    DagDefinition("gpu", "g.py", tuple(TaskDefinition(f"t{n}", queue="gpu") for n in range(6))),
    DagDefinition("pooled", "o.py", tuple(TaskDefinition(f"t{n}", pool="one") for n in range(2))),
)
LONG = 4 * TIMEOUT_SECONDS

the_store_plays_no_part = pytest.mark.parametrize("db_url", [None], ids=["sqlite"])


@pytest.fixture
def relay(database, tmp_path):
    with closing(Relay(database, tmp_path, *DAGS, parallelism=4)) as made:
        made.hire("default")
        yield made


def gone():
    return pytest.raises(r.GoneError)


def why(relay, run):
    with relay.database.read() as tx:
        scene = Scene(tx, relay.now, None)
        return {task.code for task in run_wait(scene, scene.run(run.id).run).tasks}


def clear(relay, run):
    with relay.database.write() as tx:
        (old,) = tasks.list_instances(tx, run.id)
        tasks.move_instances(
            tx, [(old, replace(old, state=TaskState.NONE, attempt=old.attempt + 1))]
        )
        nudges.leave_nudge(tx, nudges.Nudge(run.dag_id, run.id))


def test_a_repeated_message_claim_or_report_counts_once(relay):
    relay.trigger("p")
    message = relay.take()
    token = relay.claim(message)
    assert relay.call(message, r.Claim("worker-0", token)) == relay.job
    for call in (r.Inspect(), r.Claim("other", "x" * 40), MADE, r.End("")):
        with gone():
            relay.call(message, call)

    assert [relay.call(token, MADE) for _ in range(2)] == [None, None]
    relay.turn()
    assert relay.call(token, MADE).instance.state is TaskState.SUCCESS
    relay.call(token, r.End("It exited."))
    relay.turn()
    assert relay.tries("p") == [("success", 1)]
    assert relay.rows("SELECT state FROM delivery") == [("consumed",)]
    with gone():
        relay.call(token, r.GetVerdict())


@the_store_plays_no_part
def test_a_message_that_is_lost_is_sent_again_and_one_that_waits_is_not(relay):
    for _ in range(2):
        relay.now += timedelta(microseconds=1)
        relay.trigger("p")
    queue = relay.broker.queues["default"]
    messages = list(queue)
    relay.wait(LONG)
    assert list(queue) == messages

    queue.clear()
    relay.wait(LONG)
    assert list(queue) == messages
    assert relay.tries("p") == [("queued", 0)] * 2


@the_store_plays_no_part
def test_a_task_waits_for_a_broker_that_is_away_and_says_so(relay):
    relay.broker.trouble = "The broker is away."
    run = relay.trigger("p")
    relay.wait(2 * LONG)
    assert why(relay, run) == {"broker_away"}

    relay.broker.trouble = None
    relay.wait(3)
    relay.claim()
    assert relay.tries("p") == [("running", 1)]


def test_silence_loses_an_attempt_and_age_does_not(relay):
    relay.trigger("p")
    token = relay.claim()
    relay.wait(LONG, [token])
    relay.wait(TIMEOUT_SECONDS - 1)
    assert relay.tries("p") == [("running", 1)]

    relay.wait(1)
    assert relay.tries("p") == [("queued", 1)]
    assert relay.call("", r.Beat((token,))) == [False]
    with gone():
        relay.call(token, MADE)
    relay.claim()
    assert relay.job.instance.try_number == 2


def lose_the_servers(relay):
    relay.wait(LONG, server_is_up=False)


def freeze_the_scheduler(relay):
    relay.now += timedelta(hours=1)


def set_the_clock_back(relay):
    relay.now -= timedelta(hours=1)


def replace_the_scheduler(relay):
    relay.close()
    relay.start()


@the_store_plays_no_part
@pytest.mark.parametrize(
    "outage", [lose_the_servers, freeze_the_scheduler, set_the_clock_back, replace_the_scheduler]
)
def test_after_an_outage_heartbeats_get_a_full_grace_period(relay, outage):
    relay.trigger("p")
    relay.claim()
    relay.wait(TIMEOUT_SECONDS)
    outage(relay)
    relay.wait(TIMEOUT_SECONDS - 1)
    assert relay.tries("p") == [("running", 1)]
    relay.wait(3)
    assert relay.tries("p") == [("queued", 1)]


def test_another_scheduler_carries_on_with_what_was_claimed_reported_or_only_sent(relay):
    for _ in range(3):
        relay.now += timedelta(microseconds=1)
        relay.trigger("p")
    running, stale = relay.claim(), relay.take()
    relay.close()
    ended = relay.claim()
    relay.call(ended, MADE)
    relay.call(ended, r.End("It exited."))

    relay.start()
    assert relay.tries("p") == [("running", 1), ("queued", 0), ("success", 1)]
    assert relay.call("", r.Beat((running, ended))) == [True, False]
    with gone():
        relay.claim(stale)


def test_a_cleared_attempt_is_told_to_die_and_the_next_waits_for_that(relay):
    run = relay.trigger("p")
    token = relay.claim()
    clear(relay, run)
    assert relay.call("", r.Beat((token,))) == [False]
    assert relay.call(token, MADE) == r.Verdict(None)
    relay.wait(LONG, [token])
    assert relay.tries("p") == [("scheduled", 1)]

    relay.call(token, r.End("It was killed."))
    relay.turn()
    assert relay.tries("p") == [("queued", 1)]
    assert relay.rows("SELECT * FROM asset_event") == []


@the_store_plays_no_part
def test_an_attempt_that_is_cleared_or_paused_on_its_way_cannot_be_claimed(relay):
    run = relay.trigger("p")
    clear(relay, run)
    with gone():
        relay.claim()

    relay.turn()
    with relay.database.write() as tx:
        dags.update_dag(tx, replace(dags.get_dag(tx, "p"), paused=True))
        nudges.leave_nudge(tx, nudges.Nudge("p"))
    relay.wait(1)
    with gone():
        relay.claim()
    assert relay.tries("p") == [("scheduled", 0)]


@the_store_plays_no_part
def test_an_attempt_that_waits_while_its_task_leaves_the_file_runs_from_stored_text(relay):
    relay.trigger("p")
    relay.load(replace(DAGS[0], tasks=(replace(MAKE, task_id="renamed"),)))
    with gone():
        relay.call(relay.take(), r.Inspect())
    message = relay.take()
    assert relay.call(message, r.Inspect()).order.pinned
    relay.claim(message)
    assert relay.tries("p") == [("running", 1)]


@the_store_plays_no_part
def test_a_declined_attempt_uses_no_try_and_is_offered_again_after_a_rest(relay):
    run = relay.trigger("p")
    relay.call(relay.take(), r.Decline("The file is missing."))
    relay.turn()
    assert (relay.tries("p"), why(relay, run)) == ([("scheduled", 0)], {"worker_declined"})
    relay.wait(2)
    relay.claim()
    assert relay.tries("p") == [("running", 1)]


@the_store_plays_no_part
def test_a_queue_gets_what_its_workers_can_run_and_leaves_the_other_slots(relay):
    def states():
        return sorted(state for state, _ in relay.tries("gpu"))

    run = relay.trigger("gpu")
    assert (states().count("queued"), why(relay, run)) == (1, {"no_worker"})
    relay.hire("gpu", concurrency=2)
    for _ in range(2):
        relay.call(relay.take("gpu"), r.Claim("worker-1", f"{_}" * 40))
    relay.trigger("p")
    assert states() == ["queued"] + ["running"] * 2 + ["scheduled"] * 3
    assert relay.tries("p") == [("queued", 0)]
    assert "workers_busy" in why(relay, run)


@the_store_plays_no_part
def test_a_pool_counts_remote_attempts_through_a_change_of_scheduler(relay):
    with relay.database.write() as tx:
        set_pool(tx, Pool("one", 1))
    relay.trigger("pooled")
    token = relay.claim()
    replace_the_scheduler(relay)
    assert sorted(relay.tries("pooled")) == [("running", 1), ("scheduled", 0)]
    relay.call(token, r.Report(TaskReport(Outcome.SUCCESS)))
    relay.turn()
    assert sorted(relay.tries("pooled")) == [("queued", 0), ("success", 1)]


def test_a_result_that_cannot_be_stored_fails_only_its_attempt(relay):
    relay.trigger("p")
    token = relay.claim()
    relay.call(token, r.Report(replace(MADE.report, result_length=10**18 * 9 + 10**18)))
    relay.turn()
    ended = relay.call(token, r.GetVerdict()).instance
    assert ended.state is TaskState.UP_FOR_RETRY
    assert ended.reason.startswith("Its result cannot be stored.")
    assert relay.rows("SELECT * FROM asset_event") == []


@the_store_plays_no_part
def test_a_deferral_is_never_stored_in_the_clear_and_comes_back_with_the_next_attempt(relay):
    relay.trigger("p")
    token, deferral = relay.claim(), Deferral(TimeWait(relay.now), "wake", '"hunter2"')
    relay.call(token, r.Report(TaskReport(Outcome.DEFERRED, deferral=deferral)))
    assert "hunter2" not in str(relay.rows("SELECT * FROM assignment_news"))
    relay.call(token, r.End("It exited."))
    relay.wait(1)
    relay.claim()
    assert (relay.job.deferral.kwargs, relay.job.instance.try_number) == ('"hunter2"', 1)


def test_a_question_whose_answer_was_lost_gets_the_same_one(relay):
    relay.trigger("p")
    token, ask = relay.claim(), r.Ask(TriggerRun("c", run_id="once"), 1)
    answers = [decode(relay.call(token, ask).value, Triggered).outcome for _ in range(2)]
    assert answers == ["created", "created"]
    assert relay.rows("SELECT task_id FROM run_parent") == [("t",)]


@the_store_plays_no_part
def test_a_token_changes_no_task_of_another_run(relay):
    relay.trigger("gpu")
    relay.trigger("p")
    token = relay.claim()
    for question in (SetXCom(1, 1, "k", "1"), SetState(StateScope(1), "k", "1")):
        assert relay.call(token, r.Ask(question)).error_class == "ForbiddenError"
    own = SetState(StateScope(relay.job.instance.id), "k", "1")
    assert relay.call(token, r.Ask(own)).error is None
