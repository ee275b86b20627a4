"""Triggers that wait for runs of another DAG, or for tasks in them."""

from collections.abc import AsyncIterator, Collection, Iterable
from datetime import datetime
from typing import Any

import msgspec

from headwater.model.base import utc
from headwater.model.queries import GetRuns, JudgeWait
from headwater.model.waits import DagWait, Wait, WaitVerdict
from headwater.sdk import channel
from headwater.sdk.triggers.base import BaseTrigger, TriggerEvent

WAITING = "waiting"
_POLL_SECONDS = 2.0


class DagWaitTrigger(BaseTrigger):
    """A wait that the scheduler keeps itself. The task is woken with the `WaitVerdict`."""

    def __init__(self, wait: DagWait | dict[str, Any]) -> None:
        super().__init__()
        self.wait = msgspec.convert(wait, DagWait)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DagWaitTrigger", {"wait": msgspec.to_builtins(self.wait)}

    def native_wait(self) -> Wait | None:
        return self.wait

    async def run(self) -> AsyncIterator[TriggerEvent]:
        yield TriggerEvent(await _settled(self.wait, _POLL_SECONDS))


class WorkflowTrigger(BaseTrigger):
    """For authors' own operators. Its payload is `{"status": "success"}`, `failed` or `skipped`.

    `soft_fail` is carried for the operator, which is what acts on a failure.
    """

    def __init__(
        self,
        external_dag_id: str,
        run_ids: list[str] | None = None,
        execution_dates: list[datetime] | None = None,
        logical_dates: list[datetime] | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        failed_states: Collection[str] | None = None,
        skipped_states: Collection[str] | None = None,
        allowed_states: Collection[str] | None = None,
        poke_interval: float = _POLL_SECONDS,
        soft_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.external_dag_id = external_dag_id
        self.run_ids, dates = _ids_and_dates(run_ids, logical_dates or execution_dates)
        self.logical_dates = self.execution_dates = dates
        self.external_task_ids = list(external_task_ids or ())
        self.external_task_group_id = external_task_group_id
        self.failed_states = state_names(failed_states)
        self.skipped_states = state_names(skipped_states)
        self.allowed_states = state_names(allowed_states or ["success"])
        self.poke_interval = poke_interval
        self.soft_fail = soft_fail

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = (
            *("external_dag_id", "run_ids", "logical_dates", "external_task_ids"),
            *("external_task_group_id", "failed_states", "skipped_states", "allowed_states"),
            *("poke_interval", "soft_fail"),
        )
        return f"{__name__}.WorkflowTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        wait = DagWait(
            self.external_dag_id,
            logical_dates=() if self.run_ids else tuple(map(utc, self.logical_dates)),
            run_ids=tuple(self.run_ids),
            task_ids=tuple(self.external_task_ids),
            group_id=self.external_task_group_id,
            allowed_states=tuple(self.allowed_states),
            failed_states=tuple(self.failed_states),
            skipped_states=tuple(self.skipped_states),
        )
        yield TriggerEvent({"status": status_of(await _settled(wait, self.poke_interval))})


class DagStateTrigger(BaseTrigger):
    """Fires when every named run is in one of `states`.

    Its payload is its own class path and arguments, with each run's state under the run's id.
    """

    def __init__(
        self,
        dag_id: str,
        states: Collection[str],
        run_ids: list[str] | None = None,
        execution_dates: list[datetime] | None = None,
        poll_interval: float = 5.0,
    ) -> None:
        super().__init__()
        self.dag_id = dag_id
        self.states = state_names(states)
        self.run_ids, self.execution_dates = _ids_and_dates(run_ids, execution_dates)
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("dag_id", "states", "run_ids", "execution_dates", "poll_interval")
        return f"{__name__}.DagStateTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        import asyncio

        run_ids = tuple(self.run_ids)
        dates = () if run_ids else tuple(map(utc, self.execution_dates))
        wait = DagWait(self.dag_id, dates, run_ids, allowed_states=tuple(self.states))
        await _settled(wait, self.poll_interval)
        query = GetRuns(self.dag_id, run_ids or None, dates or None)
        runs = await asyncio.to_thread(channel.ask, query)
        classpath, arguments = self.serialize()
        yield TriggerEvent((classpath, arguments | {run.run_id: run.state.value for run in runs}))


class TaskStateTrigger(BaseTrigger):
    """Airflow 2's: waits for one task, and gives up on a DAG that does not start in a minute."""

    _START_SECONDS = 60

    def __init__(
        self,
        dag_id: str,
        execution_dates: list[datetime],
        trigger_start_time: datetime,
        states: Collection[str] | None = None,
        task_id: str | None = None,
        poll_interval: float = _POLL_SECONDS,
    ) -> None:
        super().__init__()
        self.dag_id = dag_id
        self.execution_dates = execution_dates
        self.trigger_start_time = trigger_start_time
        self.states = state_names(states or ["success"])
        self.task_id = task_id
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("dag_id", "execution_dates", "trigger_start_time", "states", "task_id")
        arguments = {name: getattr(self, name) for name in (*names, "poll_interval")}
        return f"{__name__}.TaskStateTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        import asyncio

        dates = tuple(map(utc, self.execution_dates))
        while not await asyncio.to_thread(channel.ask, GetRuns(self.dag_id, logical_dates=dates)):
            waited = datetime.now(self.trigger_start_time.tzinfo) - self.trigger_start_time
            if waited.total_seconds() > self._START_SECONDS:
                yield TriggerEvent({"status": "timeout"})
                return
            await asyncio.sleep(self.poll_interval)
        task_ids = (self.task_id,) if self.task_id else ()
        wait = DagWait(self.dag_id, dates, task_ids=task_ids, allowed_states=tuple(self.states))
        yield TriggerEvent({"status": status_of(await _settled(wait, self.poll_interval))})


def state_names(states: Iterable[Any] | None) -> list[str]:
    """Plain names, from enums, text or the None that stands for no state."""
    if isinstance(states, str):
        states = [states]
    return [str(getattr(state, "value", state) or "none") for state in states or ()]


def status_of(verdict: WaitVerdict) -> str:
    """The outcome in the word that Airflow's events use."""
    return "success" if verdict.outcome == "allowed" else verdict.outcome


def _ids_and_dates(run_ids: Any, dates: Any) -> tuple[list[str], list[datetime]]:
    """Airflow 2 takes dates in the position where Airflow 3 takes run ids."""
    given = [*(run_ids or ()), *(dates or ())]
    if not given:
        raise ValueError("A trigger that waits for another DAG needs run ids or logical dates.")
    return [x for x in given if isinstance(x, str)], [x for x in given if not isinstance(x, str)]


async def _settled(wait: DagWait, poll_seconds: float) -> WaitVerdict:
    import asyncio

    while (verdict := await asyncio.to_thread(channel.ask, JudgeWait(wait))).outcome == WAITING:
        await asyncio.sleep(poll_seconds)
    return verdict
