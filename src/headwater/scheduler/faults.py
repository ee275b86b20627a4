"""Confining a failed turn to the message, run, DAG or duty that it failed on."""

from functools import partial

from msgspec.structs import replace

from headwater.model.errors import HeadwaterError
from headwater.model.findings import LoadError
from headwater.model.happenings import Trouble
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.notices import Asked, Loaded, Notice
from headwater.model.runs import DagStatus
from headwater.model.states import RunState
from headwater.rules.option_values import write_duration
from headwater.scheduler import advancing, assigning, attempts, catalog, duties
from headwater.scheduler.alerts import Sending
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.callbacks import Calling
from headwater.scheduler.triggers import Triggerer
from headwater.scheduler.turn import Subject, Turn, Work
from headwater.store import runs, tasks


def cause_of(error: Exception) -> str:
    """Only the first line: a database's error goes on to quote the values, which may be secret."""
    text = str(error).partition("\n")[0]
    return text if isinstance(error, HeadwaterError) else f"{type(error).__name__}: {text}"


def stand_in(notice: Notice, cause: str) -> Notice | None:
    """What is taken in, in place of news that cannot be."""
    match notice:
        case Loaded(load):
            problem = LoadError(load.file, f"Its DAGs cannot be stored. {cause}")
            return Loaded(FileLoad(load.file, errors=(problem,)))
        case Asked(ticket, TaskReport(), reply):
            failure = TaskReport(Outcome.FAILED, f"Its result cannot be stored. {cause}")
            return Asked(ticket, failure, reply)
    return None


def subject_of(work: Work) -> Subject | None:
    """What is to blame for a fault in following a process."""
    match work:
        case attempts.Attempt(run=run):
            return run.dag_id, run.run_id
        case Calling(callback=owed):
            return duties.of_callback(owed.id, owed.dag_run_id)
        case Sending(alert=alert):
            return duties.of_alert(alert.id)
        case Triggerer():
            return duties.TRIGGERS
    return None


def set_aside(turn: Turn, subject: Subject, cause: str) -> bool:
    """Rest a duty; fail a run or, if it was never stored, stop its DAG. False if that was done."""
    if isinstance(subject, duties.Duty):
        return _rest(turn, subject, cause)
    if assigning.refuse_report(turn, cause):
        return True
    dag_id, run_id = subject
    run = None if run_id is None else runs.find_run(turn.tx, dag_id, run_id)
    if run is None or run.state not in (RunState.QUEUED, RunState.RUNNING):
        return _stop_dag(turn, dag_id, cause)
    instances = {instance.id: instance for instance in tasks.list_instances(turn.tx, run.id)}
    active = turn.board.runs.get(run.id) or ActiveRun(run, turn.shape_of(run), instances)
    advancing.abandon_run(turn, active, f"it cannot be scheduled. {cause}")
    attempts.dismiss_fenced(turn)
    return True


def _rest(turn: Turn, duty: duties.Duty, cause: str) -> bool:
    """Nothing is given up: it is taken up again, and fails again until the cause is gone."""
    if turn.rests_until(duty) is not None:
        return False
    resting = turn.situation.resting
    for rested in [each for each, until in resting.items() if until <= turn.now]:
        del resting[rested]
    resting[duty] = turn.now + duties.REST
    turn.undoings.append(partial(resting.pop, duty))
    for ticket, post in list(turn.roster.posts.items()):
        if not post.done and subject_of(post.work) == duty:
            turn.dismiss(ticket)
    outlook = f"It is tried again in {write_duration(duties.REST)}, and all else goes on."
    turn.happenings.append(Trouble(turn.now, f"{duty.description} is set aside. {cause} {outlook}"))
    return True


def _stop_dag(turn: Turn, dag_id: str, cause: str) -> bool:
    """As if it had not loaded: its events wait until its file changes or Headwater restarts."""
    dag = turn.board.dags[dag_id]
    load = turn.situation.loads.get(dag.file)
    if load is None or dag.status is not DagStatus.LOADED:
        return False
    line = turn.board.shapes[dag_id].definition.line
    error = LoadError(dag.file, f"DAG {dag_id!r} cannot be scheduled. {cause}", line, dag_id=dag_id)
    others = tuple(each for each in load.dags if each.dag_id != dag_id)
    catalog.apply_load(turn, dag.file, replace(load, dags=others, errors=(*load.errors, error)))
    return True
