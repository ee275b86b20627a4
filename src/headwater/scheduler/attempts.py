"""An attempt of a task: its start, its report, and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from headwater.executors.protocol import Code
from headwater.model.definitions import TaskDefinition
from headwater.model.errors import CheckFailedError, NotFoundError
from headwater.model.events import Event
from headwater.model.happenings import TaskEnded, TaskStarted, Trouble
from headwater.model.jobs import Outcome, RunTask, TaskReport
from headwater.model.logs import task_log
from headwater.model.notices import NotForked
from headwater.model.runs import Run, TaskInstance
from headwater.model.states import HOLDING_A_SLOT, TaskState
from headwater.rules import attempts as rules
from headwater.rules.reuse import shares_process
from headwater.rules.ripples import moves_nothing
from headwater.scheduler import waiting
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.foresight import tasks_to_expect
from headwater.scheduler.log_notes import add_note
from headwater.scheduler.policies import within_bounds
from headwater.scheduler.turn import Turn
from headwater.store import callbacks, deliveries, events, tasks, xcoms

_EVENTS_FRESH = timedelta(seconds=1)
"""A run's events never change, but the assets and source runs that are read with them do."""
_MAX_EVENTS_KEPT = 16


@dataclass(frozen=True, slots=True)
class Attempt:
    run: Run
    task: TaskDefinition
    instance_id: int
    number: int
    code: Code
    shared: bool = False
    """It may run in a process that other tasks use."""

    def current(self, turn: Turn) -> tuple[ActiveRun, TaskInstance] | None:
        """The fence: None once the instance has been cleared, marked or given another attempt."""
        active = turn.board.runs.get(self.run.id)
        instance = active.instances.get(self.instance_id) if active else None
        if active and instance and instance.attempt == self.number:
            return (active, instance) if instance.state in HOLDING_A_SLOT else None
        return None

    def on_forked(self, turn: Turn, ticket: int) -> None:
        found = self.current(turn)
        if found is None:
            turn.dismiss(ticket)
            return
        active, instance = found
        if instance.state is TaskState.QUEUED:
            if instance.try_number and not instance.resuming:
                xcoms.forget_xcoms(turn.tx, [instance.id])
            instance = rules.started(instance, turn.now)
            turn.move(active, [instance])
        timeout = self.task.execution_timeout
        within = None if timeout is None else timeout + rules.TIME_TO_NOTICE_A_TIMEOUT
        turn.send(ticket, _job(turn, active, instance, self.shared), within)
        announce_start(turn, active, instance)
        _prepare_for_followers(turn, ticket, active, self.task)

    def on_not_forked(self, turn: Turn, notice: NotForked) -> None:
        if (found := self.current(turn)) is None:
            return
        active, instance = found
        if notice.file_broken and self.code.source is not None:
            reason = f"The text that this run began with no longer loads: {notice.reason}"
            lose(turn, active, rules.started(instance, turn.now), reason)
        else:
            cause = None if notice.file_broken else notice.reason
            if cause not in (None, instance.reason):
                task = f"Task {instance.task_id} of DAG {active.run.dag_id}"
                turn.happenings.append(Trouble(turn.now, f"{task} waits to start. {cause}"))
            turn.move(active, [replace(rules.never_started(instance), reason=cause)])
            active.ripples = None
            turn.board.run_timers.set(active.run.id, turn.now + timedelta(milliseconds=200))

    def on_report(self, turn: Turn, ticket: int, report: TaskReport) -> TaskInstance | None:
        found = self.current(turn)
        turn.finish(ticket, rules.TIME_FOR_CALLBACKS)
        return None if found is None else conclude(turn, *found, report)

    def on_overdue(self, turn: Turn, ticket: int) -> None:
        if found := self.current(turn):
            lose(turn, *found, rules.overdue_reason(self.task.execution_timeout))

    def on_exit(self, turn: Turn, how: str) -> None:
        if found := self.current(turn):
            lose(turn, *found, f"Its process {how} before it reported a result.")


def begin(turn: Turn, active: ActiveRun, instance: TaskInstance, code: Code) -> None:
    """Give a scheduled instance, for which there is a slot, its next attempt."""
    queued, task = rules.queued(instance, turn.now), active.shape.tasks[instance.task_id]
    turn.move(active, [queued])
    shared = shares_process(
        turn.situation.settings.reuse_processes, active.run.dag_id, task.task_id
    )
    attempt = Attempt(active.run, task, instance.id, queued.attempt, code, shared)
    log_path = task_log(turn.situation.settings.home, active.run, queued)
    turn.hire_at_once(attempt, code, shared, log_path)


def _job(turn: Turn, active: ActiveRun, instance: TaskInstance, shared: bool) -> RunTask:
    run = active.run
    return RunTask(
        run,
        instance,
        task_log(turn.situation.settings.home, run, instance),
        _triggering_events(turn, active),
        tasks.get_deferral(turn.tx, instance.id) if instance.resuming else None,
        turn.board.has_check_functions,
        active.shape.tasks[instance.task_id].inert,
        shares_process=shared,
        may_leave_early=shared,
    )


def _triggering_events(turn: Turn, active: ActiveRun) -> tuple[Event, ...]:
    if active.shape.definition.schedule.condition is None:
        return ()
    if not active.events or abs(turn.now - (active.events_read_at or turn.now)) >= _EVENTS_FRESH:
        active.events = tuple(deliveries.triggering_events(turn.tx, active.run.id))
        active.events_read_at = turn.now
    return active.events


def _are_worth_keeping(kept: Sequence[Event]) -> bool:
    """A source run that has yet to end will soon be another than the one in its event."""
    return len(kept) <= _MAX_EVENTS_KEPT and all(
        each.source_run is None or each.source_run.end_date is not None for each in kept
    )


def announce_start(turn: Turn, active: ActiveRun, instance: TaskInstance) -> None:
    if not _are_worth_keeping(active.events):
        active.events = ()
    since, active.hand_off_from = active.hand_off_from, None
    seconds = None if since is None else (turn.now - since).total_seconds()
    turn.happenings.append(TaskStarted(turn.now, active.run, instance, seconds))


def _prepare_for_followers(
    turn: Turn, ticket: int, active: ActiveRun, task: TaskDefinition
) -> None:
    """Have their files imported, and their processes forked, while this one works."""
    expected, situation = tasks_to_expect(turn.board, active, task), turn.situation
    if situation.ahead is None:
        for code in expected:
            turn.afterwards(situation.executor.warm, code.file)
    elif expected:
        turn.afterwards(situation.ahead.expect, ticket, expected)


def conclude(
    turn: Turn, active: ActiveRun, instance: TaskInstance, report: TaskReport
) -> TaskInstance:
    """Store the result, its XComs, its events and their deliveries in this one transaction."""
    tx = turn.tx
    recorded = []
    if report.outcome is Outcome.SUCCESS and report.events:
        try:
            checked = within_bounds(turn, report.events)
            recorded = events.record_events(tx, checked, turn.now, (active.run, instance))
        except CheckFailedError as error:
            report = replace(report, outcome=Outcome.FAILED, reason=str(error))
            _note_in_log(turn, active, instance, str(error))
        except NotFoundError as error:
            report = TaskReport(Outcome.FAILED, f"An outlet is not known. {error}", may_retry=False)
            _note_in_log(turn, active, instance, report.reason or "")
    task = active.shape.tasks[instance.task_id]
    ended = rules.reported(instance, task, report, turn.now)
    turn.move(active, [ended])
    xcoms.push_xcoms(tx, instance.id, report.xcoms, replace=instance.resuming)
    rendered = (report.rendered_fields, report.rendered_map_index)
    tasks.keep_rendered(tx, instance.id, *rendered, replace=instance.attempt > 1)
    if ended.resuming and report.deferral is not None:
        tasks.keep_deferral(tx, instance.id, report.deferral)
    log = None if task.inert else task_log(turn.situation.settings.home, active.run, ended)
    turn.happenings.append(TaskEnded(turn.now, active.run, ended, log))
    turn.publish(recorded)
    turn.note_skips(active, [ended])
    if not moves_nothing(active.shape, ended, turn.board.ready.tasks_of(active.run)):
        turn.board.stir(active.run.id, ended.id)
    if ended.state is TaskState.DEFERRED and report.deferral and report.deferral.wait:
        waiting.begin_wait(turn, active, ended.id, report.deferral.wait)
    return ended


def lose(turn: Turn, active: ActiveRun, instance: TaskInstance, reason: str) -> None:
    """An attempt that may have run user code failed without a word. It obeys `retries`."""
    _note_in_log(turn, active, instance, reason)
    ended = conclude(turn, active, instance, TaskReport(Outcome.FAILED, reason))
    if active.shape.tasks[instance.task_id].reports_failure:
        owed = callbacks.Callback(0, active.run.id, turn.now, reason, instance=ended)
        turn.board.owe(callbacks.owe_callback(turn.tx, owed))


def _note_in_log(turn: Turn, active: ActiveRun, instance: TaskInstance, text: str) -> None:
    path = task_log(turn.situation.settings.home, active.run, instance)
    turn.afterwards(add_note, path, turn.now, text)


def dismiss_fenced(turn: Turn) -> None:
    for ticket, post in list(turn.roster.posts.items()):
        if isinstance(post.work, Attempt) and not post.done and post.work.current(turn) is None:
            turn.dismiss(ticket)


def rescue(turn: Turn, reason: str) -> None:
    """Deal with the instances that hold a slot but have neither a process nor a worker."""
    posts = turn.roster.posts.values()
    tended = {p.work.instance_id for p in posts if isinstance(p.work, Attempt) and not p.done}
    tended.update(turn.board.outposts.by_instance)
    for active in list(turn.board.runs.values()):
        for instance in [i for i in active.instances.values() if i.id not in tended]:
            if instance.state is TaskState.QUEUED:
                turn.move(active, [rules.never_started(instance)])
                turn.board.dirty_runs[active.run.id] = None
            elif instance.state is TaskState.RUNNING:
                lose(turn, active, instance, reason)
