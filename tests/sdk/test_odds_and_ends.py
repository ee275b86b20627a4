from types import SimpleNamespace

import pytest

from headwater.model import states
from headwater.sdk import containers
from headwater.sdk.enums import State, TriggerRule
from headwater.sdk.resumable import ResumableJobMixin


def test_authors_enums_equal_what_the_store_holds():
    assert set(TriggerRule) == set(states.TriggerRule)
    assert {*State.task_states} >= set(states.TaskState) - {"none"}
    assert State.finished == {"success", "failed", "skipped", "upstream_failed", "removed"}
    assert State.NONE in State.unfinished
    assert f"{TriggerRule.NONE_FAILED_OR_SKIPPED}" == "none_failed_min_one_success"


def test_nested_containers_are_merged_and_pruned():
    merged = containers.merge_dicts({"a": {"x": 1}, "b": 1}, {"a": {"y": None}, "b": 0})
    assert merged == {"a": {"x": 1, "y": None}, "b": 0}
    assert containers.prune_dict(merged) == {"a": {"x": 1}, "b": 0}
    assert containers.prune_dict([{"a": 0}, 1], mode="truthy") == [1]
    assert list(containers.chunks([1, 2, 3], 2)) == [[1, 2], [3]]


class Job(ResumableJobMixin):
    def __init__(self, status, **kwargs):
        super().__init__(**kwargs)
        self.status, self.calls = status, []

    def submit_job(self, context):
        return "new"

    def get_job_status(self, external_id, context):
        return self.status

    def is_job_active(self, status):
        return status == "active"

    def is_job_succeeded(self, status):
        return status == "done"

    def poll_until_complete(self, external_id, context):
        self.calls.append(f"poll {external_id}")

    def get_job_result(self, external_id, context):
        self.calls.append(f"result {external_id}")


@pytest.mark.parametrize(
    ("status", "calls", "kept"),
    [
        ("active", ["poll old"], "old"),
        ("done", ["result old"], "old"),
        ("failed", ["poll new", "result new"], "new"),
    ],
)
def test_a_retry_starts_a_new_job_only_if_the_old_one_failed(status, calls, kept):
    state, job = {"remote_job_id": "old"}, Job(status)
    job.execute_resumable(
        {"task_state_store": SimpleNamespace(get=state.get, set=state.__setitem__)}
    )
    assert (job.calls, state["remote_job_id"]) == (calls, kept)
