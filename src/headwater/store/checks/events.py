"""The promises about events and their deliveries."""

import functools
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from headwater.model.breaches import Breach
from headwater.model.states import RunType
from headwater.rules.gathering import has_rounds
from headwater.rules.imports import COPIED, UNFINISHED
from headwater.store.checks.offenders import Query, offenders
from headwater.store.dags import get_definition
from headwater.store.database import Transaction
from headwater.store.peers import IMPORTED
from headwater.store.schema import (
    alias_event,
    asset,
    asset_event,
    asset_link,
    dag_run,
    delivery,
    event_origin,
    task_instance,
)

_D, _E, _R, _T, _L = delivery.c, asset_event.c, dag_run.c, task_instance.c, asset_link.c
_DELIVERIES = sa.select(_D.id, _D.event_id, _D.dag_id, _D.state, _D.dag_run_id)
_HAS_ORIGIN = sa.exists().where(event_origin.c.event_id == _E.id)
_IS_IMPORTED = _HAS_ORIGIN.where(event_origin.c.peer == IMPORTED)
_MARKED = "%was marked % by hand%"


def check_events(tx: Transaction) -> Iterator[Breach]:
    yield from offenders(
        tx,
        "delivery_unaccounted",
        "A delivery is neither pending, consumed by a run, nor dropped with a reason.",
        delivery,
        _DELIVERIES.where(~_is_accounted_for()),
    )
    yield from offenders(
        tx,
        "delivery_to_wrong_run",
        "A delivery was consumed by a run of another DAG.",
        delivery,
        _DELIVERIES.join(dag_run, _R.id == _D.dag_run_id).where(_R.dag_id != _D.dag_id),
    )
    for kind, owed in _owed().items():
        yield from offenders(
            tx,
            "delivery_missing",
            f"An event has no delivery for a DAG that was listening to its {kind}.",
            asset_event,
            owed.where(~sa.exists().where(_D.event_id == _E.id, _D.dag_id.concat("") == _L.dag_id)),
        )
    yield from offenders(
        tx,
        "event_without_success",
        "An event comes from an attempt that did not succeed.",
        asset_event,
        _unearned(),
    )
    yield from offenders(
        tx,
        "run_without_events",
        "A run that events started has no deliveries.",
        dag_run,
        _unfed(tx),
    )


@functools.cache
def _is_accounted_for() -> sa.ColumnElement[bool]:
    has_run, has_reason = _D.dag_run_id.is_not(None), sa.func.coalesce(_D.reason, "") != ""
    return sa.or_(
        sa.and_(_D.state == "pending", ~has_run, ~has_reason),
        sa.and_(_D.state == "consumed", has_run, ~has_reason),
        sa.and_(_D.state == "dropped", ~has_run, has_reason),
    )


@functools.cache
def _owed() -> dict[str, Query]:
    """Each event with each DAG that has been listening since before it.

    The caller's `concat` keeps SQLite from seeking a delivery among all those of its DAG.
    """
    owed = sa.select(_E.id, _L.dag_id, _L.target).where(
        _L.role == "schedule", _E.id > _L.after_event_id
    )
    direct = owed.where(_E.asset_id == asset.c.id, ~_IS_IMPORTED)
    aliased = owed.where(_E.id == alias_event.c.event_id, alias_event.c.alias == _L.target)
    return {
        "URI": direct.where(_L.kind == "uri", asset.c.uri == _L.target),
        "name": direct.where(_L.kind == "name", asset.c.name == _L.target),
        # An import gives an alias to an event that is already here.
        "alias": aliased.where(_L.kind == "alias", ~_HAS_ORIGIN),
    }


@functools.cache
def _unearned() -> Query:
    """A success ends at the very moment of its events.

    A clear or a mark leaves the events and changes the instance. Each puts `attempt` ahead of
    `try_number`, and then only an attempt that ended with the event can be held against it.
    """
    ended_with_it = _T.end_date.is_not_distinct_from(_E.timestamp)
    made_it = sa.and_(_T.state == "success", ended_with_it)
    moved_on = sa.and_(_T.attempt != _T.try_number, ~ended_with_it | (_T.start_date >= _T.end_date))
    replaced = sa.or_(_T.state.is_(None), _T.state == "removed", _T.reason.like(_MARKED))
    explained = sa.exists().where(
        _T.dag_run_id == _E.source_dag_run_id,
        _T.task_id == _E.source_task_id,
        sa.or_(made_it, moved_on, replaced),
    )
    same_index = explained.where(_T.iteration == 0, _T.map_index == _E.source_map_index)
    # A loop has an instance for each iteration, and a mapped task's first one changes its index.
    elsewhere = explained.where(
        sa.or_(_T.map_index == _E.source_map_index, _T.map_index + _E.source_map_index == -1)
    )
    names = _E["id", "source_dag_id", "source_run_id", "source_task_id", "source_map_index"]
    found: Any = sa.case((same_index, 1), (elsewhere, 1), (_IS_IMPORTED, 1), else_=0)
    return sa.select(*names).where(_E.source_dag_run_id.is_not(None), found == 0)


def _unfed(tx: Transaction) -> Query:
    """A deadline starts a run with whatever has come, and Airflow may have lost a run's events."""
    kinds = [RunType.ASSET_TRIGGERED.value, RunType.DATASET_TRIGGERED.value]
    reason = sa.func.coalesce(_R.reason, "")
    copied = reason.in_([COPIED, UNFINISHED])
    unfed = [_R.run_type.in_(kinds), ~copied, ~sa.exists().where(_D.dag_run_id == _R.id)]
    versions = tx.execute(sa.select(_R.version_id).where(*unfed).distinct()).scalars().all()
    if not versions:
        return sa.select(_R.id).where(sa.false())
    by_deadline = [each for each in versions if has_rounds(get_definition(tx, each).schedule)]
    imports = sa.exists().where(copied) | sa.exists().where(event_origin.c.peer == IMPORTED)
    if tx.execute(sa.select(imports)).scalar():
        # A clear or a mark takes away the reason that a copy is known by.
        unfed += [_R.clear_number == 0, ~reason.like(_MARKED)]
    return sa.select(_R.id, _R.dag_id, _R.run_id).where(
        *unfed, _R.version_id.not_in(by_deadline), _R.missing_assets == ()
    )
