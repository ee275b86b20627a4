"""One attempt of a task: prepare it, run it, report it, and then call its callbacks."""

import inspect
import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from headwater.model import runs
from headwater.model.dialects import Dialect
from headwater.model.errors import CheckFailedError, InvalidError
from headwater.model.events import NewEvent
from headwater.model.framing import UNANSWERED, Request
from headwater.model.jobs import Outcome, RunTask, TaskReport
from headwater.model.states import TaskState
from headwater.runner import callbacks, job_log, task_endings
from headwater.runner.channel import SocketChannel
from headwater.runner.interruptions import terminable, time_limit
from headwater.runner.rendered_fields import masked_fields, plain_fields
from headwater.runner.task_context import add_task, run_context, set_task
from headwater.runner.task_results import push_result
from headwater.runner.task_resuming import enter
from headwater.runner.tracebacks import as_reason
from headwater.sdk import channel
from headwater.sdk.asset_functions import assets_with_policy
from headwater.sdk.calling import context_to_airflow_vars
from headwater.sdk.context import set_current_context
from headwater.sdk.dag_run import DagRun
from headwater.sdk.exceptions import AirflowTaskTimeout
from headwater.sdk.logs import task_logger
from headwater.sdk.params import params_for
from headwater.sdk.task_instance import TaskInstance
from headwater.sdk.templating import environment, render_text

log = task_logger()


def _positional_count(function: Any) -> int | None:
    """Airflow 3 gives an overridden `post_execute` no result, so one may not take it."""
    code = getattr(function, "__code__", None)
    if code is None or code.co_flags & inspect.CO_VARARGS:
        return None
    return int(code.co_argcount) - inspect.ismethod(function)


class Attempt:
    def __init__(self, job: RunTask, dag: Any, task: Any) -> None:
        self._job = job
        self._dag = dag
        self._pid = os.getpid()
        self._fields: dict[str, Any] = {}
        self._error: BaseException | None = None
        self._ti = ti = TaskInstance(DagRun(job.run, dag), job.instance, task)
        ti.state = TaskState.RUNNING
        ti.start_date = ti.first_started
        ti.end_date = None
        ti.sleeps = job.deferral.count if job.deferral else 0
        self._context = run_context(ti.dag_run, job.events)
        add_task(self._context, ti)

    def perform(self) -> bool:
        """Whether it ended in good order: it was neither stopped nor failed, for all it knows."""
        ti = self._ti
        verb = "Resuming" if self._job.deferral else "Starting"
        place = f"{ti.task_id}[{ti.map_index}]" if ti.map_index >= 0 else ti.task_id
        job_log.note(f"{verb} try {ti.try_number} of {ti.dag_id}.{place} in {ti.run_id}.")
        with set_current_context(self._context):
            ti.xcoms.accepting = True
            report = self._ending()
            ti.xcoms.accepting = False
            whole = self._completed(report)
            if self._hand_in(whole):
                job_log.note("The task has reported its success.")
                return True
            committed = self._send(whole)
            if committed is None:
                log.warning("The task was cleared or marked meanwhile, so this try does not count.")
                return False
            job_log.note(f"The task's state is {committed.state}.")
            ti.take_state(committed)
            if report.outcome is Outcome.SUCCESS and committed.state is not TaskState.SUCCESS:
                self._error = self._error or CheckFailedError(committed.reason)
            if not (self._job.only_checks or self._job.only_render):
                callbacks.after_task(self._context, self._error)
        return self._error is None

    def _ending(self) -> TaskReport:
        try:
            try:
                with terminable(self._kill):
                    return self._succeed()
            except task_endings.ENDS_WITHOUT_FAILING as signal:
                return task_endings.pause_or_skip(signal, self._ti)
        except BaseException as error:
            self._leave_if_forked(error)
            self._error = error
            return task_endings.failure(error, self._ti, self._context)

    def _leave_if_forked(self, error: BaseException | None = None) -> None:
        """A copy that the task forked, and that fell out of its code, must not report."""
        if os.getpid() != self._pid:
            job_log.flush()
            code = error.code if isinstance(error, SystemExit) else error
            os._exit(code if isinstance(code, int) else int(code is not None))

    def _succeed(self) -> TaskReport:
        ti, context = self._ti, self._context
        if self._job.only_checks:
            return TaskReport(Outcome.SUCCESS, events=self._events(ti.task))
        task = self._prepare()
        if self._job.only_render:
            return TaskReport(Outcome.SUCCESS)
        self._call_hooks((task._pre_execute_hook, task.pre_execute), context)
        callbacks.call_all(task, "on_execute_callback", context)
        result = self._execute(task)
        self._leave_if_forked()
        length = push_result(ti, result)
        self._call_hooks((task._post_execute_hook, task.post_execute), context, result)
        return TaskReport(
            Outcome.SUCCESS,
            events=self._events(task),
            result_length=length,
            skips=tuple(ti.skips),
            loops_again=ti.loops_again,
        )

    def _events(self, task: Any) -> tuple[NewEvent, ...]:
        outlet_events = self._context["outlet_events"]
        outlet_events.outlets = task.outlets
        events: tuple[NewEvent, ...] = outlet_events.events(self._job.run)
        if not events or not (self._job.has_checks or assets_with_policy()):
            return events
        from headwater.runner.checks import check_events

        with time_limit(task.execution_timeout, timedelta()):
            return check_events(events, self._job, self._context)

    def _prepare(self) -> Any:
        context = self._context
        context["params"] = params_for(self._dag, self._ti.task, self._job.run.conf)
        os.environ.update(context_to_airflow_vars(context, in_env_var_format=True))
        task = self._ti.task.for_attempt(context)
        set_task(context, task)
        self._fields = plain_fields(task)
        return task

    def _call_hooks(self, hooks: tuple[Any, ...], *args: Any) -> None:
        for hook in filter(None, hooks):
            self._finish(hook(*args[: _positional_count(hook)]))

    def _execute(self, task: Any) -> Any:
        deferral = self._job.deferral
        used = timedelta()
        if (
            deferral
            and deferral.wait
            and not deferral.timed_out
            and task_endings.limits_whole_try(task)
        ):
            used = datetime.now(UTC) - self._ti.first_started
        try:
            with time_limit(task.execution_timeout, used):
                return self._finish(enter(task, deferral, self._context))
        except AirflowTaskTimeout:
            self._kill()
            raise
        except SystemExit as exit:
            self._leave_if_forked(exit)
            if exit.code or self._dag.dialect is not Dialect.V2:
                exit.add_note("The task called sys.exit(). Return, or raise an exception, instead.")
                raise
            return None

    def _finish(self, result: Any) -> Any:
        """A method that yields Metadata, or is `async`, has not run when it returns."""
        if inspect.isgenerator(result):
            return self._context["outlet_events"].drain(result)
        if inspect.iscoroutine(result):
            import asyncio

            return asyncio.run(result)
        return result

    def _kill(self) -> None:
        on_kill: Callable[[], None] | None = getattr(self._ti.task, "on_kill", None)
        try:
            if on_kill:
                on_kill()
        except Exception:
            log.exception("on_kill failed.")

    def _completed(self, report: TaskReport) -> TaskReport:
        task = self._ti.task
        if getattr(task, "overwrite_rtif_after_execution", False) and self._fields:
            self._fields = plain_fields(task)
        whole = replace(
            report,
            xcoms=self._ti.xcoms.pushed,
            rendered_fields=masked_fields(self._fields),
            rendered_map_index=self._map_index_name(),
        )
        job_log.flush()
        job_log.blot_out_secrets(self._job.log_path)
        return whole

    def _hand_in(self, report: TaskReport) -> bool:
        """Report without waiting, if it may. A shared process is then vacant when its slot is."""
        if not self._job.may_leave_early or report.outcome is not Outcome.SUCCESS:
            return False
        line = channel.connected()
        if not isinstance(line, SocketChannel) or callbacks.awaits_its_state(self._ti.task):
            return False
        try:
            line.tell(Request(UNANSWERED, report))
        except InvalidError:
            return False
        return True

    def _send(self, report: TaskReport) -> runs.TaskInstance | None:
        try:
            return channel.ask(report)
        except InvalidError as error:
            self._error = error
            return channel.ask(task_endings.failure(error, self._ti, self._context))

    def _map_index_name(self) -> str | None:
        """Rendered last, since the task's code may put what it names into the context."""
        template = self._context.get("map_index_template")
        if not template:
            return None
        try:
            name = render_text(template, self._context, environment(self._dag, native=False))
        except Exception as error:
            log.warning("map_index_template cannot be rendered: %s", error)
            return None
        self._ti.rendered_map_index = as_reason(name)
        return self._ti.rendered_map_index
