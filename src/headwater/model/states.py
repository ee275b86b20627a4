"""The states of runs, task instances and deliveries, and the moves between them."""

from enum import StrEnum


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


class RunType(StrEnum):
    SCHEDULED = "scheduled"
    MANUAL = "manual"
    BACKFILL = "backfill"
    OPERATOR_TRIGGERED = "operator_triggered"
    DATASET_TRIGGERED = "dataset_triggered"
    ASSET_TRIGGERED = "asset_triggered"


class DeliveryState(StrEnum):
    PENDING = "pending"
    CONSUMED = "consumed"
    DROPPED = "dropped"


class TaskState(StrEnum):
    """`NONE` is stored as NULL, as in Airflow."""

    NONE = "none"
    SCHEDULED = "scheduled"
    """Its dependencies are met; it waits for a slot."""
    QUEUED = "queued"
    """It holds a slot and a process is on its way. No user code has run."""
    RUNNING = "running"
    DEFERRED = "deferred"
    UP_FOR_RETRY = "up_for_retry"
    UP_FOR_RESCHEDULE = "up_for_reschedule"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"
    REMOVED = "removed"


_S = TaskState

FINISHED = frozenset({_S.SUCCESS, _S.FAILED, _S.SKIPPED, _S.UPSTREAM_FAILED, _S.REMOVED})
HOLDING_A_SLOT = frozenset({_S.QUEUED, _S.RUNNING})
SLEEPING = frozenset({_S.DEFERRED, _S.UP_FOR_RETRY, _S.UP_FOR_RESCHEDULE})

# A user may clear or mark an instance in any state, and a run's end cuts any short.
_FROM_ANYWHERE = frozenset({_S.NONE, _S.SUCCESS, _S.FAILED, _S.SKIPPED, _S.REMOVED})
_ONWARD: dict[TaskState, frozenset[TaskState]] = {
    _S.NONE: frozenset({_S.SCHEDULED, _S.UPSTREAM_FAILED}),
    # A task that needs no process is tried on the spot, and its outlet may fail a check.
    _S.SCHEDULED: frozenset({_S.QUEUED, _S.UP_FOR_RETRY}),
    _S.QUEUED: frozenset({_S.RUNNING, _S.SCHEDULED, _S.UP_FOR_RETRY}),
    _S.RUNNING: SLEEPING,
    _S.DEFERRED: frozenset({_S.SCHEDULED}),
    _S.UP_FOR_RETRY: frozenset({_S.SCHEDULED}),
    _S.UP_FOR_RESCHEDULE: frozenset({_S.SCHEDULED}),
}


def is_legal(before: TaskState, after: TaskState) -> bool:
    return after is before or after in _FROM_ANYWHERE or after in _ONWARD.get(before, ())


class TriggerRule(StrEnum):
    ALL_SUCCESS = "all_success"
    ALL_FAILED = "all_failed"
    ALL_DONE = "all_done"
    ALL_DONE_MIN_ONE_SUCCESS = "all_done_min_one_success"
    ALL_DONE_SETUP_SUCCESS = "all_done_setup_success"
    ALL_SKIPPED = "all_skipped"
    ONE_SUCCESS = "one_success"
    ONE_FAILED = "one_failed"
    ONE_DONE = "one_done"
    NONE_FAILED = "none_failed"
    NONE_FAILED_MIN_ONE_SUCCESS = "none_failed_min_one_success"
    NONE_SKIPPED = "none_skipped"
    ALWAYS = "always"
