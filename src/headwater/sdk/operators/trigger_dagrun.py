"""Starting a run of another DAG, and waiting for it."""

import json
import time
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any, ClassVar

from headwater.model.base import utc
from headwater.model.definitions import TriggerLink
from headwater.model.dialects import Dialect
from headwater.model.errors import NotFoundError
from headwater.model.queries import GetDag, GetRuns, JudgeWait, TriggerRun
from headwater.model.runs import Run
from headwater.model.states import RunState
from headwater.model.waits import DagWait, WaitVerdict
from headwater.sdk import channel, findings, timezone
from headwater.sdk.context import Context
from headwater.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowSkipException,
    DagIsPaused,
    DagNotFound,
    DagRunAlreadyExists,
)
from headwater.sdk.links import BaseOperatorLink
from headwater.sdk.operator import BaseOperator
from headwater.sdk.operators import links
from headwater.sdk.sensors.base import wants_deferral
from headwater.sdk.triggers.external_task import (
    WAITING,
    DagStateTrigger,
    DagWaitTrigger,
    state_names,
)
from headwater.sdk.triggers.temporal import as_moment

__all__ = ["DagIsPaused", "TriggerDagRunLink", "TriggerDagRunOperator"]

XCOM_LOGICAL_DATE_ISO = "trigger_logical_date_iso"
XCOM_RUN_ID = "trigger_run_id"

_NOT_GIVEN: Any = ...
_LONGEST_POLL_SECONDS = 1.0


class TriggerDagRunLink(BaseOperatorLink):
    name = "Triggered DAG"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return links.dag_url(operator.trigger_dag_id)


class TriggerDagRunOperator(BaseOperator):
    """Starts a run of another DAG. If it waits for that run, it holds no process meanwhile."""

    template_fields: Sequence[str] = (
        "trigger_dag_id",
        "trigger_run_id",
        "logical_date",
        "run_after",
        "conf",
        "wait_for_completion",
        "skip_when_already_exists",
    )
    template_fields_renderers: ClassVar[dict[str, str]] = {"conf": "py"}
    operator_extra_links = (TriggerDagRunLink(),)

    def __init__(
        self,
        *,
        trigger_dag_id: str,
        trigger_run_id: str | None = None,
        conf: dict[str, Any] | str | None = None,
        logical_date: str | datetime | None = _NOT_GIVEN,
        execution_date: str | datetime | None = None,
        run_after: str | datetime | None = None,
        reset_dag_run: bool = False,
        wait_for_completion: bool = False,
        poke_interval: float | timedelta = 60,
        allowed_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        skip_when_already_exists: bool = False,
        fail_when_dag_is_paused: bool = False,
        note: str | None = None,
        deferrable: bool | None = None,
        openlineage_inject_parent_info: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if execution_date is not None:
            logical_date = execution_date
        self._dates_itself = logical_date is _NOT_GIVEN and run_after is None
        self.trigger_dag_id = trigger_dag_id
        self.trigger_run_id = trigger_run_id
        self.conf = conf
        self.logical_date = None if logical_date is _NOT_GIVEN else logical_date
        self.run_after = run_after
        self.reset_dag_run = reset_dag_run
        self.wait_for_completion = wait_for_completion
        self.poke_interval = poke_interval
        self.allowed_states = self._run_states(allowed_states or ["success"])
        self.failed_states = self._run_states(
            ["failed"] if failed_states is None else failed_states
        )
        self.skip_when_already_exists = skip_when_already_exists
        self.fail_when_dag_is_paused = fail_when_dag_is_paused
        self.note = note
        self.deferrable = wants_deferral(deferrable)
        self._report_ignored(note, openlineage_inject_parent_info)

    @property
    def linked_dag_id(self) -> str | None:
        return links.untemplated(self.trigger_dag_id)

    @property
    def dag_link(self) -> TriggerLink | None:
        dag_id = self.linked_dag_id
        return None if dag_id is None else TriggerLink(dag_id, self.wait_for_completion is True)

    def execute(self, context: Context) -> Any:
        run = self._start(context["dag"].dialect is Dialect.V2, context.get("data_dates", ()))
        self.trigger_run_id = run.run_id
        context["ti"].xcom_push(XCOM_RUN_ID, run.run_id)
        if run.logical_date is not None:
            zone = (self._date("logical_date") or run.logical_date).tzinfo
            as_written = run.logical_date.astimezone(zone).isoformat()
            context["ti"].xcom_push(XCOM_LOGICAL_DATE_ISO, as_written)
        if _is_true(self.wait_for_completion):
            self._await(context, run)

    def execute_complete(self, context: Context, event: tuple[str, dict[str, Any]]) -> None:
        """`event` is what a `DagStateTrigger` gives, which subclasses expect."""
        for run_id in event[1]["run_ids"]:
            self.trigger_run_id = run_id
            self._conclude(run_id, event[1][run_id])

    def _start(self, is_airflow_2: bool, parent_dates: Iterable[date]) -> Run:
        request = self._request(is_airflow_2, parent_dates)
        known = channel.ask(GetDag(request.dag_id))
        if known is not None and known.dag.paused:
            advice = f"Start it with `headwater dags unpause {request.dag_id}`."
            if self.fail_when_dag_is_paused:
                raise DagIsPaused(f"DAG {request.dag_id!r} is paused. {advice}")
            self.log.warning("DAG %r is paused, so its run will wait. %s", request.dag_id, advice)
        try:
            answer = channel.ask(request)
        except NotFoundError as error:
            raise DagNotFound(str(error)) from None
        what = f"run {answer.run.run_id!r} of DAG {request.dag_id!r}"
        if answer.outcome != "exists":
            self.log.info("%s %s", "Cleared" if answer.outcome == "reset" else "Started", what)
            if self.note:
                self.log.info("Note: %s", self.note)
            return answer.run
        if _is_true(self.skip_when_already_exists):
            raise AirflowSkipException(f"The {what} already exists.")
        # Airflow 2 retries this failure, and Airflow 3 does not.
        raise (DagRunAlreadyExists if is_airflow_2 else AirflowFailException)(
            f"The {what} already exists. Set reset_dag_run to run it again, or "
            "skip_when_already_exists to leave it."
        )

    def _request(self, is_airflow_2: bool, parent_dates: Iterable[date]) -> TriggerRun:
        logical_date, run_after = self._date("logical_date"), self._date("run_after")
        data_dates = tuple(parent_dates) if logical_date is None else ()
        if logical_date is None and (self._dates_itself or is_airflow_2):
            logical_date = timezone.utcnow()
        run_id = str(self.trigger_run_id) if self.trigger_run_id else None
        if run_id is None and logical_date is not None:
            run_id = f"manual__{(run_after or logical_date).isoformat()}"
        return TriggerRun(
            str(self.trigger_dag_id),
            run_id=run_id,
            logical_date=logical_date and utc(logical_date),
            run_after=run_after and utc(run_after),
            conf=self._plain_conf(),
            reset=bool(self.reset_dag_run),
            by_operator=not is_airflow_2,
            data_dates=data_dates,
        )

    def _await(self, context: Context, run: Run) -> None:
        failed = tuple(state_names(self.failed_states))
        allowed = tuple(state for state in state_names(self.allowed_states) if state not in failed)
        wait = DagWait(
            run.dag_id, run_ids=(run.run_id,), allowed_states=allowed, failed_states=failed
        )
        self.log.info("Waiting until it is %s", " or ".join(allowed + failed))
        # Deferring would cut off whatever the caller does after `execute` returns.
        has_own_execute = type(self).execute is not TriggerDagRunOperator.execute
        may_defer = links.is_the_task(self, context) and (self.deferrable or not has_own_execute)
        while (verdict := channel.ask(JudgeWait(wait))).outcome == WAITING:
            if may_defer:
                kwargs = {"dag_id": run.dag_id, "run_id": run.run_id}
                self.defer(trigger=DagWaitTrigger(wait), method_name="_wake", kwargs=kwargs)
            time.sleep(self._poll_seconds())
        self._wake(context, verdict, run.dag_id, run.run_id)

    def _wake(self, context: Context, event: WaitVerdict, dag_id: str, run_id: str) -> None:
        """The verdict decides, since the run may have been cleared again after it was given."""
        fitting = self.allowed_states if event.outcome == "allowed" else self.failed_states
        runs = channel.ask(GetRuns(dag_id, run_ids=(run_id,)))
        state = next((run.state for run in runs if run.state in fitting), fitting[0])
        states = [*self.allowed_states, *self.failed_states]
        classpath, arguments = DagStateTrigger(dag_id, states, [run_id]).serialize()
        self.execute_complete(context, (classpath, arguments | {run_id: str(state)}))

    def _conclude(self, run_id: str, state: str) -> None:
        outcome = f"Run {run_id!r} of DAG {self.trigger_dag_id!r} is in state {state}"
        if state in self.failed_states:
            raise AirflowException(f"{outcome}, which is among failed_states.")
        self.log.info("%s", outcome)

    def _poll_seconds(self) -> float:
        interval = self.poke_interval
        seconds = interval.total_seconds() if isinstance(interval, timedelta) else interval
        return min(seconds, _LONGEST_POLL_SECONDS)

    def _date(self, argument: str) -> datetime | None:
        value = getattr(self, argument)
        return None if value is None else as_moment(value, f"The {argument} of {self.task_id!r}")

    def _plain_conf(self) -> dict[str, Any]:
        try:
            text = self.conf if isinstance(self.conf, str) else json.dumps(self.conf)
            conf = json.loads(text or "null")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The conf of task {self.task_id!r} is not JSON: {error}. Pass a dict of plain "
                "values, or render one with the `tojson` filter."
            ) from None
        if not isinstance(conf, dict | None):
            raise ValueError(
                f"The conf of task {self.task_id!r} is a {type(conf).__name__}. Pass a dict."
            )
        return conf or {}

    def _run_states(self, states: Iterable[str]) -> list[RunState]:
        try:
            return [RunState(name) for name in state_names(states)]
        except ValueError:
            raise ValueError(
                f"Task {self.task_id!r} lists the states {states!r}. "
                f"A run is one of {', '.join(RunState)}."
            ) from None

    def _report_ignored(self, note: str | None, injects_lineage: bool | None) -> None:
        if note:
            findings.report(
                "ignored-argument",
                f"The `note` of task {self.task_id!r} goes only to its log: runs have no notes.",
                "Put it in `conf` if the triggered run needs it.",
            )
        if injects_lineage:
            findings.report(
                "ignored-argument",
                f"`openlineage_inject_parent_info` of task {self.task_id!r} adds nothing to conf.",
                "Remove it.",
            )


def _is_true(flag: object) -> bool:
    """A templated flag arrives as text."""
    if isinstance(flag, str):
        return flag.strip().lower() not in ("", "false", "0", "no", "none")
    return bool(flag)
