"""Confining a failed turn to the message, run or DAG that it failed on."""

from msgspec.structs import replace

from headwater.model.errors import HeadwaterError
from headwater.model.findings import LoadError
from headwater.model.jobs import Outcome, TaskReport
from headwater.model.loading import FileLoad
from headwater.model.notices import Asked, Loaded, Notice
from headwater.model.runs import DagStatus
from headwater.model.states import RunState
from headwater.scheduler import advancing, assigning, attempts, catalog
from headwater.scheduler.board import ActiveRun
from headwater.scheduler.turn import Subject, Turn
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


def set_aside(turn: Turn, subject: Subject, cause: str) -> bool:
    """Fail the run or, if it was never stored, stop its DAG. False if neither is left to do."""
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
