from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from headwater import BaseOperator
from headwater.sdk.deadlines import AsyncCallback, SyncCallback
from headwater.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred


class Waiter(BaseOperator):
    start_trigger_args = SimpleNamespace(
        trigger_cls="headwater.sdk.triggers.temporal.DateTimeTrigger",
        trigger_kwargs={"moment": datetime(2030, 1, 1, tzinfo=UTC)},
        next_method="woken",
        next_kwargs={"why": "time"},
        timeout=60,
    )
    start_from_trigger = True

    def woken(self, context, event, why):
        return event, why


def test_an_operator_that_starts_from_a_trigger_defers_at_once():
    with pytest.raises(TaskDeferred) as deferred:
        Waiter(task_id="t").for_attempt({}).execute({})
    assert deferred.value.trigger.moment.year == 2030
    assert (deferred.value.method_name, deferred.value.timeout) == ("woken", timedelta(minutes=1))


def test_it_resumes_in_the_named_method_or_fails():
    task = Waiter(task_id="t")
    assert task.resume_execution("woken", {"event": 1, "why": "time"}, {}) == (1, "time")
    with pytest.raises(TaskDeferralTimeout):
        task.resume_execution("__fail__", {"error": "Trigger timeout"}, {})
    with pytest.raises(TaskDeferralError, match="broken"):
        task.resume_execution("__fail__", {"error": "broken"}, {})


def test_deadline_callbacks_get_the_context_if_they_take_it():
    calls = []

    async def with_context(context, text):
        calls.append((text, context))

    AsyncCallback(with_context, kwargs={"text": "late"}).run({"run": 1})
    SyncCallback(lambda text: calls.append(text), kwargs={"text": "plain"}).run({})
    assert calls == [("late", {"run": 1}), "plain"]
