"""Retry policies: what becomes of a failed try, decided by its exception."""

import abc
import dataclasses
import enum
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from headwater.sdk.classes import import_string
from headwater.sdk.logs import task_logger


class RetryAction(enum.Enum):
    RETRY = "retry"
    """Retry if any of the task's retries are left."""
    FAIL = "fail"
    DEFAULT = "default"
    RESCHEDULE = "reschedule"
    """Run again later as the same try. It needs a bound, past which DEFAULT applies."""


def _check_bounds(action: RetryAction, count: int | None, timeout: timedelta | None) -> None:
    bounded = count is not None or timeout is not None
    if bounded != (action is RetryAction.RESCHEDULE):
        raise ValueError(
            "RetryAction.RESCHEDULE needs max_reschedules or reschedule_timeout, "
            "and no other action takes them."
        )
    if (count is not None and count < 1) or (timeout is not None and timeout <= timedelta()):
        raise ValueError("max_reschedules and reschedule_timeout must be above zero.")


@dataclasses.dataclass(frozen=True)
class RetryDecision:
    action: RetryAction = RetryAction.DEFAULT
    retry_delay: timedelta | None = None
    reason: str | None = None
    max_reschedules: int | None = None
    reschedule_timeout: timedelta | None = None

    def __post_init__(self) -> None:
        _check_bounds(self.action, self.max_reschedules, self.reschedule_timeout)

    @classmethod
    def default(cls) -> "RetryDecision":
        return cls()

    @classmethod
    def fail(cls, reason: str | None = None) -> "RetryDecision":
        return cls(RetryAction.FAIL, None, reason)

    @classmethod
    def retry(cls, delay: timedelta | None = None, reason: str | None = None) -> "RetryDecision":
        return cls(RetryAction.RETRY, delay, reason)

    @classmethod
    def reschedule(
        cls,
        delay: timedelta | None = None,
        *,
        max_reschedules: int | None = None,
        reschedule_timeout: timedelta | None = None,
        reason: str | None = None,
    ) -> "RetryDecision":
        return cls(RetryAction.RESCHEDULE, delay, reason, max_reschedules, reschedule_timeout)


class RetryPolicy(abc.ABC):
    @abc.abstractmethod
    def evaluate(
        self, exception: BaseException, try_number: int, max_tries: int, context: Any = None
    ) -> RetryDecision: ...


def consult(
    policy: RetryPolicy, exception: BaseException, try_number: int, max_tries: int, context: Any
) -> RetryDecision:
    """A policy that is itself at fault decides nothing."""
    name = type(policy).__name__
    try:
        decision = policy.evaluate(
            exception=exception, try_number=try_number, max_tries=max_tries, context=context
        )
    except Exception:
        task_logger().exception("The retry policy %s failed, and is passed over.", name)
        return RetryDecision()
    if not isinstance(decision, RetryDecision):
        task_logger().error("The retry policy %s gave %r, not a RetryDecision.", name, decision)
        return RetryDecision()
    return decision


@dataclasses.dataclass
class RetryRule:
    exception: Any
    """A class or its dotted path, or a list of those."""
    action: RetryAction = RetryAction.RETRY
    retry_delay: timedelta | None = None
    reason: str | None = None
    match_subclasses: bool = True
    max_reschedules: int | None = None
    reschedule_timeout: timedelta | None = None

    def __post_init__(self) -> None:
        _check_bounds(self.action, self.max_reschedules, self.reschedule_timeout)
        for named in self._named():
            if isinstance(named, str) and "." not in named:
                raise ValueError(
                    f"A RetryRule names an exception by a dotted path such as "
                    f"'builtins.ValueError', not {named!r}."
                )

    def _named(self) -> Sequence[Any]:
        return self.exception if isinstance(self.exception, list | tuple) else [self.exception]

    def matches(self, exc: BaseException) -> bool:
        for named in self._named():
            try:
                cls = import_string(named) if isinstance(named, str) else named
            except ImportError as error:
                task_logger().warning("A RetryRule cannot match '%s': %s", named, error)
                continue
            if type(exc) is cls or (self.match_subclasses and isinstance(exc, cls)):
                return True
        return False


class ExceptionRetryPolicy(RetryPolicy):
    """The first rule that matches decides."""

    def __init__(self, rules: list[RetryRule], default: RetryAction = RetryAction.DEFAULT) -> None:
        _check_bounds(default, None, None)
        self.rules = rules
        self.default = default

    def evaluate(
        self, exception: BaseException, try_number: int, max_tries: int, context: Any = None
    ) -> RetryDecision:
        rule = next((rule for rule in self.rules if rule.matches(exception)), None)
        if rule is None:
            return RetryDecision(self.default)
        reason = rule.reason or f"its rule for {type(exception).__name__} applies"
        return RetryDecision(
            rule.action, rule.retry_delay, reason, rule.max_reschedules, rule.reschedule_timeout
        )


class ChainRetryPolicy(RetryPolicy):
    """The first policy that does not leave it to the default decides."""

    def __init__(self, policies: Sequence[RetryPolicy]) -> None:
        if isinstance(policies, RetryPolicy) or not all(
            isinstance(policy, RetryPolicy) for policy in policies
        ):
            raise TypeError("ChainRetryPolicy takes a list of RetryPolicy objects.")
        if not policies:
            raise ValueError("ChainRetryPolicy needs a policy to begin with.")
        self.policies = list(policies)

    def evaluate(
        self, exception: BaseException, try_number: int, max_tries: int, context: Any = None
    ) -> RetryDecision:
        for policy in self.policies:
            decision = consult(policy, exception, try_number, max_tries, context)
            if decision.action is not RetryAction.DEFAULT:
                return decision
        return RetryDecision()
