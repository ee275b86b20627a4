"""The exceptions that Airflow code raises and catches, under Airflow's names."""

from datetime import datetime, timedelta
from typing import Any


class AirflowException(Exception):
    """The base of nearly all of these. Raised in a task, it fails the try."""


class AirflowBadRequest(AirflowException):
    pass


class AirflowNotFoundException(AirflowException):
    pass


class AirflowConfigException(AirflowException):
    pass


class AirflowSkipException(AirflowException):
    """Ends the task as skipped."""


class AirflowFailException(AirflowException):
    """Fails the task, whatever retries it has left."""


class AirflowSensorTimeout(AirflowException):
    """Fails a sensor, whatever retries it has left."""


class AirflowRescheduleException(AirflowException):
    """Frees the slot, and runs the same try again at `reschedule_date`."""

    def __init__(self, reschedule_date: datetime) -> None:
        super().__init__(reschedule_date)
        self.reschedule_date = reschedule_date


class AirflowTaskTimeout(BaseException):
    """Not an `Exception`, so that a task's own `except Exception` cannot swallow it."""


class AirflowTaskTerminated(BaseException):
    """The task was told to stop from outside."""


class TaskDeferred(BaseException):
    """Ends the process until `trigger` fires; then `method_name` is called with `kwargs`."""

    def __init__(
        self,
        *,
        trigger: Any,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> None:
        super().__init__()
        if not (timeout is None or isinstance(timeout, timedelta | int | float)):
            raise ValueError(f"A deferral's timeout is a timedelta or seconds, not {timeout!r}.")
        self.trigger = trigger
        self.method_name = method_name
        self.kwargs = kwargs
        self.timeout = timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout

    def __repr__(self) -> str:
        return f"<TaskDeferred trigger={self.trigger} method={self.method_name}>"


class TaskDeferralError(AirflowException):
    """The trigger of a deferred task failed."""


class TaskDeferralTimeout(TaskDeferralError):
    """The trigger of a deferred task did not fire in time."""


class AirflowOptionalProviderFeatureException(AirflowException):
    pass


class AirflowInternalRuntimeError(BaseException):
    pass


class AirflowRuntimeError(Exception):
    pass


class AirflowWebServerTimeout(AirflowException):
    pass


class AirflowPluginException(AirflowException):
    pass


class AirflowClusterPolicyViolation(AirflowException):
    pass


class AirflowClusterPolicySkipDag(AirflowException):
    pass


class AirflowClusterPolicyError(AirflowException):
    pass


class AirflowTimetableInvalid(AirflowException):
    pass


class AirflowDagInconsistent(AirflowException):
    """A DAG cannot be run as it is written."""

    task_id: str | None = None
    line: int | None = None


class AirflowDagCycleException(AirflowDagInconsistent):
    pass


class AirflowDagDuplicatedIdException(AirflowException):
    def __init__(self, dag_id: str, incoming: str, existing: str) -> None:
        super().__init__(dag_id, incoming, existing)
        self.dag_id = dag_id
        self.incoming = incoming
        self.existing = existing

    def __str__(self) -> str:
        return f"DAG {self.dag_id!r} in {self.incoming} is already defined in {self.existing}."


class DuplicateTaskIdFound(AirflowException):
    pass


class TaskAlreadyInTaskGroup(AirflowException):
    pass


class FailFastDagInvalidTriggerRule(AirflowException):
    pass


FailStopDagInvalidTriggerRule = FailFastDagInvalidTriggerRule


class ParamValidationError(AirflowException, ValueError):
    pass


class UnmappableOperator(AirflowException):
    pass


class UnmappableXComTypePushed(AirflowException):
    pass


class UnmappableXComLengthPushed(AirflowException):
    pass


class XComForMappingNotPushed(AirflowException):
    pass


class XComNotFound(AirflowException):
    def __init__(self, dag_id: str, task_id: str, key: str) -> None:
        super().__init__(dag_id, task_id, key)
        self.dag_id = dag_id
        self.task_id = task_id
        self.key = key

    def __str__(self) -> str:
        return (
            f"Task {self.task_id!r} of DAG {self.dag_id!r} pushed no XCom with key {self.key!r}. "
            "To take items of a returned dict by key, give that task multiple_outputs=True."
        )


class DagNotFound(AirflowNotFoundException):
    pass


class DagCodeNotFound(AirflowNotFoundException):
    pass


class DagRunNotFound(AirflowNotFoundException):
    pass


class TaskNotFound(AirflowNotFoundException):
    pass


class TaskInstanceNotFound(AirflowNotFoundException):
    pass


class PoolNotFound(AirflowNotFoundException):
    pass


class DagRunAlreadyExists(AirflowBadRequest):
    pass


class DagFileExists(AirflowBadRequest):
    pass


class DagIsPaused(AirflowException):
    pass


class NodeNotFound(TaskNotFound, KeyError):
    """No task or group has this id. A `KeyError` too, as it comes from `dag[...]`."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


class AirflowInactiveAssetInInletOrOutletException(AirflowFailException):
    pass


class AirflowFileParseException(AirflowException):
    pass


class ConnectionNotUnique(AirflowException):
    pass


class InvalidStatsNameException(AirflowException):
    pass


class NoAvailablePoolSlot(AirflowException):
    pass


class DagConcurrencyLimitReached(AirflowException):
    pass


class TaskConcurrencyLimitReached(AirflowException):
    pass


class BackfillUnfinished(AirflowException):
    pass


class SerializationError(AirflowException):
    pass


class DeserializingResultError(ValueError):
    pass


class UnknownExecutorException(ValueError):
    pass


class NotMapped(Exception):
    pass


class AirflowProviderDeprecationWarning(DeprecationWarning):
    deprecated_provider_since: str | None = None


class RemovedInAirflow3Warning(DeprecationWarning):
    deprecated_since: str | None = None


class RemovedInAirflow4Warning(DeprecationWarning):
    pass
