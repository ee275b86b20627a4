"""Giving attempts to workers, and taking in what became of them.

The store holds all that matters, so any scheduler can carry on. The broker only carries tokens.
"""

from msgspec.structs import replace

from headwater.executors.protocol import Code
from headwater.model import remote as r
from headwater.model.definitions import TaskDefinition
from headwater.model.happenings import Trouble
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.runs import TaskInstance
from headwater.model.states import HOLDING_A_SLOT, TaskState
from headwater.rules import attempts as rules
from headwater.rules.queues import queue_limit
from headwater.rules.reuse import shares_process
from headwater.scheduler import attempts
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.code import code_for
from headwater.scheduler.foresight import tasks_to_expect
from headwater.scheduler.outposts import Outpost
from headwater.scheduler.turn import Turn
from headwater.store import assignments, runs, tasks, workers
from headwater.system.tokens import digest_of, new_secret

_REST_ROUNDS = 2
_BEATS_PER_TIMEOUT = 6
_MAX_BEAT_SECONDS = 2.0


def restore_assignments(turn: Turn) -> None:
    """One that is not claimed is taken back, as its token went with the old board."""
    outposts, broker = turn.board.outposts, turn.situation.broker
    note_secrets_changed(turn)
    workers.set_broker(turn.tx, None if broker is None else r.BrokerState(broker.label))
    outposts.workers = {each.presence.id: each for each in workers.list_workers(turn.tx)}
    for assignment in assignments.list_assignments(turn.tx):
        run = runs.get_run(turn.tx, assignment.dag_run_id) if assignment.worker else None
        active = turn.board.runs.get(assignment.dag_run_id)
        task_id = tasks.task_id_of(turn.tx, assignment.instance_id)
        shape = active.shape if active else run and turn.shape_of(run)
        if run and shape and (task := shape.tasks.get(task_id or "")):
            outposts.by_instance[assignment.instance_id] = Outpost(assignment, run, task)
        else:
            assignments.delete_assignment(turn.tx, assignment.instance_id)


def note_secrets_changed(turn: Turn) -> None:
    turn.board.outposts.secrets_mark = new_secret()[-12:]


def has_room(turn: Turn, dag_id: str, task: TaskDefinition) -> bool:
    outposts = turn.board.outposts
    if (dag_id, task.queue) in outposts.resting:
        return False
    under_way = (each.assignment for each in outposts.by_instance.values())
    used = sum(each.queue == task.queue and not each.reported for each in under_way)
    return used < queue_limit(task.queue, outposts.workers.values(), turn.now)


def offer(turn: Turn, active: ActiveRun, instance: TaskInstance, code: Code) -> None:
    """Give a scheduled instance, for which there is a slot, its next attempt."""
    outposts, task = turn.board.outposts, active.shape.tasks[instance.task_id]
    queued = rules.queued(instance, turn.now)
    turn.move(active, [queued])
    settings = turn.situation.settings
    order = r.Order(
        code.file,
        pinned=code.source is not None,
        has_checks=turn.board.has_check_functions,
        only_checks=task.inert,
        time_limit=task.execution_timeout,
        beat_seconds=min(settings.worker_timeout_seconds / _BEATS_PER_TIMEOUT, _MAX_BEAT_SECONDS),
        expected={each.file: n for each, n in tasks_to_expect(turn.board, active, task).items()},
        secrets_mark=outposts.secrets_mark,
        shares_process=shares_process(settings.reuse_processes, active.run.dag_id, task.task_id),
    )
    assignment = r.Assignment(queued.id, queued.attempt, active.run.id, task.queue, order)
    outpost = Outpost(assignment, active.run, task, new_secret())
    assignments.add_assignment(turn.tx, assignment, digest_of(outpost.token))
    send(turn, outpost)


def send(turn: Turn, outpost: Outpost) -> None:
    outposts, broker = turn.board.outposts, turn.situation.broker
    assert broker is not None
    outpost.sent_in_round = outposts.round
    outposts.by_instance.pop(outpost.assignment.instance_id, None)
    outposts.by_instance[outpost.assignment.instance_id] = outpost
    turn.afterwards(broker.publish, outpost.assignment.queue, outpost.token)


def current(turn: Turn, outpost: Outpost) -> tuple[ActiveRun, TaskInstance] | None:
    """The fence: None once the instance has been cleared, marked or given another attempt."""
    active = turn.board.runs.get(outpost.run.id)
    instance = active.instances.get(outpost.assignment.instance_id) if active else None
    if active and instance and instance.attempt == outpost.assignment.attempt:
        return (active, instance) if instance.state in HOLDING_A_SLOT else None
    return None


def withdraw(turn: Turn, outpost: Outpost, reason: str | None = None) -> None:
    """It was never claimed, so it is queued again for free. Its messages open nothing now."""
    _forget(turn, outpost)
    if found := current(turn, outpost):
        active, instance = found
        back = rules.never_started(instance)
        turn.move(active, [replace(back, reason=reason or instance.reason)])
        turn.board.dirty_runs[active.run.id] = None


def withdraw_fenced(turn: Turn) -> None:
    """One that is claimed stays, and keeps its instance from starting, until it has ended."""
    for outpost in list(turn.board.outposts.by_instance.values()):
        if outpost.assignment.worker is None and current(turn, outpost) is None:
            _forget(turn, outpost)


def withdraw_outdated(turn: Turn) -> None:
    """One may wait long for a worker, and its file may meanwhile cease to be the text to run."""
    for outpost in list(turn.board.outposts.by_instance.values()):
        order = outpost.assignment.order
        if outpost.assignment.worker or order.pinned or not (found := current(turn, outpost)):
            continue
        active, instance = found
        if code_for(turn, active.run, active.shape, instance.task_id) != Code(order.file):
            withdraw(turn, outpost)


def end(turn: Turn, outpost: Outpost, reason: str) -> None:
    """Its processes are gone, or are given up. Without a report, that is a failed attempt."""
    _forget(turn, outpost)
    if found := current(turn, outpost):
        attempts.lose(turn, *found, reason)


def _forget(turn: Turn, outpost: Outpost) -> None:
    assignments.delete_assignment(turn.tx, outpost.assignment.instance_id)
    del turn.board.outposts.by_instance[outpost.assignment.instance_id]


def follow_workers(turn: Turn) -> None:
    """Before anything is decided: a claim has changed its instance in the store."""
    by_instance, turn.situation.report_in_hand = turn.board.outposts.by_instance, None
    for item in assignments.take_news(turn.tx) if by_instance else ():
        outpost = by_instance.get(item.instance_id)
        if outpost is None or outpost.assignment.attempt != item.attempt:
            continue
        with turn.working_on(outpost.subject):
            match item.news:
                case r.Claimed():
                    _claimed(turn, outpost, item.news)
                case r.Reported():
                    _reported(turn, outpost, item.news, item.id)
                case r.Decline(reason):
                    _declined(turn, outpost, r.DECLINED + reason)
                case r.End(reason):
                    end(turn, outpost, reason)


def _claimed(turn: Turn, outpost: Outpost, news: r.Claimed) -> None:
    outpost.assignment, outpost.token = replace(outpost.assignment, worker=news.worker), ""
    if found := current(turn, outpost):
        active, instance = found
        if instance.state is TaskState.QUEUED:
            active.put([news.instance])
            turn.board.changed_runs[active.run.id] = active.run
        attempts.announce_start(turn, active, news.instance)


def _reported(turn: Turn, outpost: Outpost, news: r.Reported, news_id: int) -> None:
    instance_id, report = outpost.assignment.instance_id, news.report
    outpost.assignment = replace(outpost.assignment, reported=True)
    found = current(turn, outpost)
    turn.situation.report_in_hand = None if news.is_stand_in else news_id
    if news.has_deferral:
        report = replace(report, deferral=tasks.get_deferral(turn.tx, instance_id))
    ended = None if found is None else attempts.conclude(turn, *found, report)
    turn.situation.report_in_hand = None
    assignments.keep_verdict(turn.tx, instance_id, r.Verdict(ended))


def refuse_report(turn: Turn, cause: str) -> bool:
    """Whether the last turn failed on a worker's report. If so, a failure takes its place."""
    news_id, turn.situation.report_in_hand = turn.situation.report_in_hand, None
    if news_id is None:
        return False
    failure = TaskReport(Outcome.FAILED, f"Its result cannot be stored. {cause}")
    assignments.replace_news(turn.tx, news_id, r.Reported(failure, is_stand_in=True))
    return True


def _declined(turn: Turn, outpost: Outpost, reason: str) -> None:
    outposts, found = turn.board.outposts, current(turn, outpost)
    outposts.resting[outpost.run.dag_id, outpost.assignment.queue] = outposts.round + _REST_ROUNDS
    if found and found[1].reason != reason:
        active, instance = found
        task = f"Task {instance.task_id} of DAG {active.run.dag_id}"
        turn.happenings.append(Trouble(turn.now, f"{task} waits to start. {reason}"))
    withdraw(turn, outpost, reason)
