"""Answers to what running user code asks of the store."""

from datetime import UTC, datetime

from headwater.model import queries as q
from headwater.model.errors import InvalidError
from headwater.model.secrets import Variable
from headwater.operations.freshness import checks_of
from headwater.operations.secrets import set_variable
from headwater.operations.trigger import trigger_run
from headwater.scheduler.sightings import judge_wait
from headwater.store import assets, dags, deliveries, events, runs, secrets, states, tasks, xcoms
from headwater.store.database import Transaction


def answer(tx: Transaction, query: q.AnyQuery, now: datetime | None = None) -> object:
    """Needs a write transaction only for the queries that change something."""
    now = now or datetime.now(UTC)
    match query:
        case q.GetVariable() | q.ListVariableKeys() | q.SetVariable() | q.GetConnection():
            return _about_secrets(tx, query)
        case q.GetState():
            return states.get_state(tx, query.scope, query.key, now)
        case q.SetState():
            states.set_state(tx, query.scope, query.key, query.value, query.expires_at)
        case q.DeleteState():
            states.delete_state(tx, query.scope, query.key)
        case q.GetChecks():
            return checks_of(tx, query.pointer)
        case q.GetXComs():
            return xcoms.search_xcoms(tx, query)
        case q.CountXComs():
            return xcoms.count_xcoms(tx, query.of)
        case q.GetNthXCom():
            return xcoms.nth_xcom(tx, query.of, query.position)
        case q.SetXCom():
            return xcoms.set_xcom(tx, query)
        case q.TriggerRun():
            return trigger_run(tx, query, now)
        case _:
            return _about_history(tx, query)
    return None


def _about_secrets(
    tx: Transaction, query: q.GetVariable | q.ListVariableKeys | q.SetVariable | q.GetConnection
) -> object:
    match query:
        case q.GetVariable():
            variable = secrets.get_variable(tx, query.key)
            return variable and variable.value
        case q.ListVariableKeys():
            return secrets.list_variable_keys(tx, query.prefix)
        case q.GetConnection():
            return secrets.get_connection(tx, query.conn_id)
    if query.value is None:
        secrets.delete_variable(tx, query.key)
    elif secrets.get_variable(tx, query.key) != (
        wanted := Variable(query.key, query.value, query.description)
    ):
        set_variable(tx, wanted)
    return None


def _about_history(tx: Transaction, query: q.AnyQuery) -> object:
    match query:
        case q.GetDialects():
            return dags.stored_dialects(tx, query.dag_ids)
        case q.GetAssets():
            return assets.find_assets(tx, query.pointer)
        case q.GetEvents():
            return events.search_events(tx, query)
        case q.GetTriggeringEvents():
            return deliveries.triggering_events(tx, query.dag_run_id)
        case q.GetDag():
            dag = dags.get_dag(tx, query.dag_id)
            return dag and q.KnownDag(dag, dags.get_definition(tx, dag.version_id))
        case q.GetRuns():
            return runs.search_runs(tx, query)
        case q.GetTaskInstances():
            return tasks.list_instances(tx, query.dag_run_id, query.task_ids)
        case q.JudgeWait():
            return judge_wait(tx, query.wait)
    raise InvalidError(f"{type(query).__name__} is not a query that the store answers.")
