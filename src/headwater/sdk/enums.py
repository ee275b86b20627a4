"""States and rules as authors spell them. Each member equals the text that the store holds."""

from enum import StrEnum, auto

from headwater.model import states

DagRunState = states.RunState


class TaskInstanceState(StrEnum):
    """No task here is ever `RESTARTING`, `SHUTDOWN` or `AWAITING_INPUT`."""

    REMOVED = auto()
    SCHEDULED = auto()
    QUEUED = auto()
    RUNNING = auto()
    SUCCESS = auto()
    RESTARTING = auto()
    FAILED = auto()
    UP_FOR_RETRY = auto()
    UP_FOR_RESCHEDULE = auto()
    UPSTREAM_FAILED = auto()
    SKIPPED = auto()
    DEFERRED = auto()
    SHUTDOWN = auto()
    AWAITING_INPUT = auto()


class State:
    NONE = None
    REMOVED = TaskInstanceState.REMOVED
    SCHEDULED = TaskInstanceState.SCHEDULED
    QUEUED = TaskInstanceState.QUEUED
    RUNNING = TaskInstanceState.RUNNING
    SUCCESS = TaskInstanceState.SUCCESS
    RESTARTING = TaskInstanceState.RESTARTING
    FAILED = TaskInstanceState.FAILED
    UP_FOR_RETRY = TaskInstanceState.UP_FOR_RETRY
    UP_FOR_RESCHEDULE = TaskInstanceState.UP_FOR_RESCHEDULE
    UPSTREAM_FAILED = TaskInstanceState.UPSTREAM_FAILED
    SKIPPED = TaskInstanceState.SKIPPED
    DEFERRED = TaskInstanceState.DEFERRED
    SHUTDOWN = TaskInstanceState.SHUTDOWN
    AWAITING_INPUT = TaskInstanceState.AWAITING_INPUT

    task_states = (None, *TaskInstanceState)
    finished = frozenset(TaskInstanceState(state) for state in states.FINISHED)
    unfinished = frozenset(task_states) - finished
    failed_states = frozenset({FAILED, UPSTREAM_FAILED})
    success_states = frozenset({SUCCESS, SKIPPED})

    dag_states = tuple(DagRunState)
    finished_dr_states = frozenset({DagRunState.SUCCESS, DagRunState.FAILED})
    unfinished_dr_states = frozenset(dag_states) - finished_dr_states


class _Rule(StrEnum):
    @classmethod
    def is_valid(cls, rule: object) -> bool:
        return rule in list(cls)


class TriggerRule(_Rule):
    ALL_SUCCESS = auto()
    ALL_FAILED = auto()
    ALL_DONE = auto()
    ALL_DONE_MIN_ONE_SUCCESS = auto()
    ALL_DONE_SETUP_SUCCESS = auto()
    ALL_SKIPPED = auto()
    ONE_SUCCESS = auto()
    ONE_FAILED = auto()
    ONE_DONE = auto()
    NONE_FAILED = auto()
    NONE_FAILED_MIN_ONE_SUCCESS = auto()
    NONE_SKIPPED = auto()
    ALWAYS = auto()
    NONE_FAILED_OR_SKIPPED = "none_failed_min_one_success"
    DUMMY = "always"

    @classmethod
    def all_triggers(cls) -> set[str]:
        return set(cls)


class WeightRule(_Rule):
    DOWNSTREAM = auto()
    UPSTREAM = auto()
    ABSOLUTE = auto()

    @classmethod
    def all_weight_rules(cls) -> set[str]:
        return set(cls)


class DagRunType(StrEnum):
    SCHEDULED = auto()
    MANUAL = auto()
    BACKFILL_JOB = "backfill"
    OPERATOR_TRIGGERED = auto()
    DATASET_TRIGGERED = auto()
    ASSET_TRIGGERED = auto()

    def generate_run_id(self, logical_date: object = None, *, suffix: str = "") -> str:
        moment = getattr(logical_date, "isoformat", None)
        return f"{self}__{moment() if moment else suffix}"

    @classmethod
    def from_run_id(cls, run_id: str) -> "DagRunType":
        return next((kind for kind in cls if run_id.startswith(f"{kind}__")), cls.MANUAL)


class DagRunTriggeredByType(StrEnum):
    CLI = auto()
    OPERATOR = auto()
    REST_API = auto()
    UI = auto()
    TEST = auto()
    TIMETABLE = auto()
    ASSET = auto()
    BACKFILL = auto()
