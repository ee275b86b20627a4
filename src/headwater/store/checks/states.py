"""The states that runs and task instances may be in, alone and together."""

from collections.abc import Iterator

import sqlalchemy as sa

from headwater.model.breaches import Breach
from headwater.model.states import FINISHED, HOLDING_A_SLOT, SLEEPING
from headwater.rules.imports import COPIED
from headwater.store.checks.offenders import offenders
from headwater.store.database import Transaction
from headwater.store.schema import dag, dag_run, dag_version, deferral, task_instance

_R, _T = dag_run.c, task_instance.c
_RUNS = sa.select(_R.id, _R.dag_id, _R.run_id, _R.state)
_INSTANCES = sa.select(*_T["id", "dag_id", "run_id", "task_id", "map_index", "state"])
_WITH_RUNS = _INSTANCES.add_columns(_R.state.label("run_state")).join_from(task_instance, dag_run)


def check_states(tx: Transaction) -> Iterator[Breach]:
    yield from _check_runs(tx)
    yield from _check_instances(tx)
    yield from _check_owners(tx)


def _check_runs(tx: Transaction) -> Iterator[Breach]:
    ended = _R.end_date.is_not(None)
    own = sa.func.coalesce(_R.reason, "") != COPIED
    misdated = sa.or_(
        sa.and_(_R.state.in_(["queued", "running"]), ended),
        sa.and_(_R.state == "running", _R.start_date.is_(None)),
        sa.and_(_R.state.in_(["success", "failed"]), ~ended, own),
    )
    message = "A run's start and end do not fit its state."
    yield from offenders(tx, "run_misdated", message, dag_run, _RUNS.where(misdated))


def _check_instances(tx: Transaction) -> Iterator[Breach]:
    state = sa.func.coalesce(_T.state, "none")
    outlived = sa.or_(
        sa.and_(_R.state == "success", state.not_in(sorted(FINISHED))),
        sa.and_(_R.state == "failed", state.in_(sorted(HOLDING_A_SLOT | SLEEPING))),
    )
    message = "A task instance is under way in a run that has ended."
    yield from offenders(
        tx, "instance_outlives_run", message, task_instance, _WITH_RUNS.where(outlived)
    )
    has_deferral = sa.exists().where(deferral.c.task_instance_id == _T.id)
    stuck = sa.or_(
        sa.and_(state.in_(["up_for_retry", "up_for_reschedule"]), _T.wake_at.is_(None)),
        sa.and_(state == "deferred", ~has_deferral),
    )
    message = "A task instance sleeps, and nothing will wake it."
    yield from offenders(tx, "instance_stuck", message, task_instance, _INSTANCES.where(stuck))
    unfenced = sa.or_(
        sa.and_(state.in_(sorted(HOLDING_A_SLOT)), _T.attempt < 1),
        sa.and_(state == "running", sa.or_(_T.try_number < 1, _T.start_date.is_(None))),
    )
    message = "A task instance holds a slot, and no attempt of it is recorded."
    yield from offenders(
        tx, "instance_without_attempt", message, task_instance, _INSTANCES.where(unfenced)
    )


def _check_owners(tx: Transaction) -> Iterator[Breach]:
    astray = _WITH_RUNS.where(sa.or_(_T.dag_id != _R.dag_id, _T.run_id != _R.run_id))
    message = "A task instance names another DAG or run than the one that it belongs to."
    yield from offenders(tx, "wrong_owner", message, task_instance, astray)
    for table in (dag, dag_run):
        query = sa.select(*table.primary_key, table.c.version_id).join(dag_version)
        query = query.where(dag_version.c.dag_id != table.c.dag_id)
        message = "The version of the definition belongs to another DAG."
        yield from offenders(tx, "wrong_owner", message, table, query)
