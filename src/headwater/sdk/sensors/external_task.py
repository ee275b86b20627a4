"""Waiting for another DAG, and marking the place where another DAG waits."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from headwater.model.base import utc
from headwater.model.definitions import SensorLink, TaskLink
from headwater.model.queries import GetRuns, JudgeWait
from headwater.model.states import RunState, TaskState
from headwater.model.waits import DagWait, WaitVerdict
from headwater.sdk import calling, channel, timezone
from headwater.sdk.context import Context
from headwater.sdk.exceptions import (
    AirflowFailException,
    AirflowSkipException,
    AirflowTaskTimeout,
)
from headwater.sdk.links import BaseOperatorLink
from headwater.sdk.operators import links
from headwater.sdk.operators.empty import EmptyOperator
from headwater.sdk.sensors import external_target as target
from headwater.sdk.sensors.base import BaseSensorOperator, wants_deferral
from headwater.sdk.sensors.external_errors import DuplicateStateError
from headwater.sdk.triggers.external_task import WAITING, DagWaitTrigger, state_names, status_of
from headwater.sdk.triggers.temporal import as_moment

XCOM_EXTERNAL_RUN_IDS = "external_run_ids"
_STATES_ONLY_AIRFLOW_ENTERS = frozenset({"restarting", "shutdown", "awaiting_input"})


class ExternalDagLink(BaseOperatorLink):
    name = "External DAG"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return links.dag_url(operator.external_dag_id)


class ExternalTaskSensor(BaseSensorOperator):
    """Waits for another DAG's run at a logical date, or for tasks or a group in it.

    In every mode it looks once and then leaves the wait to the scheduler, which wakes it when the
    target changes. `poke_interval` matters only to a subclass with a `poke` of its own.
    """

    template_fields: Sequence[str] = (
        "external_dag_id",
        "external_task_id",
        "external_task_ids",
        "external_task_group_id",
    )
    operator_extra_links = (ExternalDagLink(),)
    _sought: DagWait | None = None
    _woken_by: dict[str, Any] | None = None

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        allowed_states: Iterable[str] | None = None,
        skipped_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        execution_delta: timedelta | None = None,
        execution_date_fn: Callable[..., Any] | None = None,
        check_existence: bool = False,
        poll_interval: float | None = None,
        deferrable: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if poll_interval is not None:
            kwargs.setdefault("poke_interval", poll_interval)
        super().__init__(**kwargs)
        self._at_most_one(
            external_task_id=external_task_id,
            external_task_ids=external_task_ids or None,
            external_task_group_id=external_task_group_id,
        )
        self._at_most_one(execution_delta=execution_delta, execution_date_fn=execution_date_fn)
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.external_task_ids = (
            (external_task_ids or None) if external_task_id is None else [external_task_id]
        )
        self.external_task_group_id = external_task_group_id
        self.allowed_states = state_names(allowed_states or ["success"])
        self.skipped_states = state_names(skipped_states)
        self.failed_states = state_names(failed_states)
        self.execution_delta = execution_delta
        self.execution_date_fn = execution_date_fn
        self.poll_interval = self.poke_interval
        self.check_existence = check_existence
        self.deferrable = wants_deferral(deferrable)
        self._check_states()

    @property
    def linked_dag_id(self) -> str | None:
        return links.untemplated(self.external_dag_id)

    @property
    def dag_link(self) -> SensorLink | None:
        named = (self.external_dag_id, self.external_task_group_id, *(self.external_task_ids or ()))
        if any(name is not None and links.untemplated(name) is None for name in named):
            return None
        own_dates = type(self)._get_dttm_filter is not ExternalTaskSensor._get_dttm_filter
        computed = own_dates or self.execution_date_fn is not None
        delta = self.execution_delta or timedelta()
        return SensorLink(
            self._wait(()),
            None if computed or not isinstance(delta, timedelta) else delta,
            timedelta(seconds=min(self.timeout, timedelta(days=365_000).total_seconds())),
            bool(self.soft_fail),
        )

    def poke(self, context: Context) -> bool:
        wait = self._sought = self._wait(self._get_dttm_filter(context))
        if not wait.logical_dates:
            self.log.info("execution_date_fn gave no dates, so there is nothing to wait for.")
            return True
        self.log.info("Looking for %s", target.describe(wait))
        if self.check_existence and (error := target.absence(wait)):
            raise error
        verdict = channel.ask(JudgeWait(wait))
        return self._conclude(wait, status_of(verdict), verdict.reason, context)

    def execute(self, context: Context) -> Any:
        if self._woken_by is not None:
            return self.execute_complete(context, self._woken_by)
        has_own_poke = type(self).poke is not ExternalTaskSensor.poke
        if has_own_poke or not links.is_the_task(self, context):
            return super().execute(context)
        if self._tolerating(lambda: self.poke(context)):
            return None
        if (wait := self._sought) is None:
            # silent_fail hid an error in working out the dates. The next poke may do better.
            return super().execute(context)
        for note in target.notes(wait):
            self.log.warning("%s", note)
        left = timedelta(seconds=self.timeout) - _since(context["ti"].first_started)
        if left <= timedelta():
            self._time_out()
        kwargs = {"dates": list(wait.logical_dates)}
        return self.defer(
            trigger=DagWaitTrigger(wait), method_name="_wake", kwargs=kwargs, timeout=left
        )

    def resume_execution(
        self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context
    ) -> Any:
        if next_method == "_wake":
            return self._wake(context, **(next_kwargs or {}))
        if next_method == "__fail__":
            self._give_up(context)
        return super().resume_execution(next_method, next_kwargs, context)

    def execute_complete(self, context: Context, event: dict[str, Any] | None = None) -> None:
        status = (event or {}).get("status", "failed")
        reason = (event or {}).get("reason", f"its status is {status}.")
        wait = self._sought or self._wait(self._get_dttm_filter(context))
        if not self._tolerating(lambda: self._conclude(wait, status, reason, context)):
            raise target.failure(wait, reason)

    def _wake(self, context: Context, event: WaitVerdict, dates: list[datetime]) -> Any:
        """A subclass's `execute` is entered again, as after a reschedule, to run its rest."""
        self._sought = self._wait(dates)
        self._woken_by = {"status": status_of(event), "reason": event.reason}
        if self.deferrable:
            return self.execute_complete(context, self._woken_by)
        return self.execute(context)

    def _give_up(self, context: Context) -> NoReturn:
        for note in target.notes(self._wait(self._get_dttm_filter(context))):
            self.log.warning("%s", note)
        limit = None if self.reschedule else self.execution_timeout
        if limit is not None and limit.total_seconds() < self.timeout:
            # Unlike the sensor's own time-out, this one leaves its retries open.
            raise AirflowTaskTimeout(f"Sensor {self.task_id!r} passed its execution_timeout.")
        self._time_out()

    def _conclude(self, wait: DagWait, status: str, reason: str, context: Context) -> bool:
        self.log.info("%s", reason)
        if status == WAITING:
            return False
        runs = channel.ask(GetRuns(wait.dag_id, logical_dates=wait.logical_dates))
        context["ti"].xcom_push(XCOM_EXTERNAL_RUN_IDS, sorted(run.run_id for run in runs))
        if status == "success":
            return True
        if status == "skipped":
            raise AirflowSkipException(f"Skipped, as skipped_states asks: {reason}")
        if self.soft_fail:
            self._fail_or_skip(target.failure(wait, reason))
        raise target.failure(wait, reason)

    def _wait(self, dates: Iterable[datetime]) -> DagWait:
        task_ids = self.external_task_ids or ()
        # With silent_fail a failed target is only logged, and the wait goes on.
        heeds_failure = self.soft_fail or not self.silent_fail
        return DagWait(
            str(self.external_dag_id),
            logical_dates=tuple(dict.fromkeys(map(utc, dates))),
            task_ids=(task_ids,) if isinstance(task_ids, str) else tuple(map(str, task_ids)),
            group_id=self.external_task_group_id,
            allowed_states=tuple(state_names(self.allowed_states)),
            failed_states=tuple(state_names(self.failed_states)) if heeds_failure else (),
            skipped_states=tuple(state_names(self.skipped_states)),
        )

    def _get_dttm_filter(self, context: Context) -> list[datetime]:
        """The logical dates to wait for. Authors' subclasses override it by this name."""
        run = context["dag_run"]
        own = timezone.coerce_datetime(context.get("logical_date") or run.run_after)
        if self.execution_date_fn is not None:
            names = Context(context, context=context)
            for name in ("logical_date", "execution_date"):
                names[name] = own
            found = calling.make_kwargs_callable(self.execution_date_fn)(own, **names)
            dates = found if isinstance(found, list | tuple | set) else [found]
            return [as_moment(date, "A date from execution_date_fn") for date in dates]
        sought = own - self.execution_delta if self.execution_delta else own
        if context.get("logical_date") is None and not channel.ask(
            GetRuns(self.external_dag_id, logical_dates=(utc(sought),))
        ):
            raise AirflowFailException(
                f"Sensor {self.task_id!r} matches runs by logical date, and its own run, "
                f"{run.run_id!r}, has none. Give it an execution_date_fn, which is passed the "
                "run's run_after, or trigger the run with a logical date."
            )
        return [sought]

    def _at_most_one(self, **arguments: object) -> None:
        given = [name for name, value in arguments.items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"Sensor {self.task_id!r} has {' and '.join(given)}. Keep one.")

    def _check_states(self) -> None:
        states = [*self.allowed_states, *self.skipped_states, *self.failed_states]
        if self.external_task_ids or self.external_task_group_id:
            kind, valid = "task", {*map(str, TaskState), *_STATES_ONLY_AIRFLOW_ENTERS}
        else:
            kind, valid = "DAG run", set(map(str, RunState))
        for state in states:
            if states.count(state) > 1:
                raise DuplicateStateError(
                    f"Sensor {self.task_id!r} lists {state!r} twice among allowed_states, "
                    "skipped_states and failed_states. Keep it in one."
                )
            if state not in valid:
                raise ValueError(
                    f"Sensor {self.task_id!r} waits for a {kind}, which is never {state!r}. "
                    f"Choose from {', '.join(sorted(valid - _STATES_ONLY_AIRFLOW_ENTERS))}."
                )


class ExternalTaskMarker(EmptyOperator):
    """Says that a task of another DAG depends on this one, so that a recursive clear reaches it."""

    template_fields: Sequence[str] = ("external_dag_id", "external_task_id", "logical_date")
    operator_extra_links = (ExternalDagLink(),)

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str,
        logical_date: str | datetime | None = None,
        execution_date: str | datetime | None = None,
        recursion_depth: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if recursion_depth <= 0:
            raise ValueError(f"The recursion_depth of {self.task_id!r} must be 1 or more.")
        date = logical_date or execution_date
        if date is None:
            date = "{{ dag_run.logical_date.isoformat() if dag_run.logical_date else '' }}"
        elif not isinstance(date, str):
            date = as_moment(date, f"The logical_date of {self.task_id!r}").isoformat()
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.logical_date = date
        self.recursion_depth = recursion_depth

    @property
    def marks(self) -> TaskLink:
        return TaskLink(str(self.external_dag_id), str(self.external_task_id), self.recursion_depth)

    def execute(self, context: Context) -> None:
        """Running it stores its rendered date. A bad one is better found now than in a clear."""
        if self.logical_date:
            as_moment(self.logical_date, f"The logical_date of {self.task_id!r}")


def _since(moment: datetime) -> timedelta:
    return datetime.now(UTC) - utc(moment)
