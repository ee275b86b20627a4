"""What each trigger rule makes of the states upstream."""

from collections.abc import Callable, Iterable

from headwater.model.states import TaskState, TriggerRule
from headwater.rules.boards import Counts

WAIT = TaskState.NONE
GO = TaskState.SCHEDULED
SUCCESS = TaskState.SUCCESS
SKIPPED = TaskState.SKIPPED
FAILED = TaskState.FAILED
UPSTREAM_FAILED = TaskState.UPSTREAM_FAILED
REMOVED = TaskState.REMOVED


class Tally:
    """Upstream instances, counted by outcome."""

    __slots__ = ("failed", "pending", "removed", "skipped", "success", "upstream_failed")

    def __init__(self, parts: Iterable[Counts]) -> None:
        self.success = self.skipped = self.failed = self.upstream_failed = 0
        self.removed = self.pending = 0
        for counts in parts:
            for state, count in counts.items():
                if state is SUCCESS:
                    self.success += count
                elif state is SKIPPED:
                    self.skipped += count
                elif state is FAILED:
                    self.failed += count
                elif state is UPSTREAM_FAILED:
                    self.upstream_failed += count
                elif state is REMOVED:
                    self.removed += count
                else:
                    self.pending += count

    @property
    def broken(self) -> int:
        return self.failed + self.upstream_failed

    @property
    def all_skipped(self) -> bool:
        return not (self.success or self.broken or self.removed or self.pending)


def _all_done(up: Tally) -> TaskState:
    return WAIT if up.pending else GO


def _all_success(up: Tally) -> TaskState:
    if up.broken:
        return UPSTREAM_FAILED
    return SKIPPED if up.skipped else _all_done(up)


def _all_failed(up: Tally) -> TaskState:
    return SKIPPED if up.success or up.skipped else _all_done(up)


def _all_skipped(up: Tally) -> TaskState:
    if up.success or up.broken:
        return SKIPPED
    return _all_done(up)


def _all_done_min_one_success(up: Tally) -> TaskState:
    if up.skipped:
        return SKIPPED
    if up.pending:
        return WAIT
    return GO if up.success else UPSTREAM_FAILED


def _one_success(up: Tally) -> TaskState:
    if up.success:
        return GO
    if up.pending:
        return WAIT
    return SKIPPED if up.all_skipped else UPSTREAM_FAILED


def _one_failed(up: Tally) -> TaskState:
    if up.broken:
        return GO
    return WAIT if up.pending else SKIPPED


def _one_done(up: Tally) -> TaskState:
    if up.success or up.failed:
        return GO
    return WAIT if up.pending else SKIPPED


def _none_failed(up: Tally) -> TaskState:
    return UPSTREAM_FAILED if up.broken else _all_done(up)


def _none_failed_min_one_success(up: Tally) -> TaskState:
    if up.broken:
        return UPSTREAM_FAILED
    return WAIT if up.pending else _one_success(up)


def _none_skipped(up: Tally) -> TaskState:
    return SKIPPED if up.skipped else _all_done(up)


_RULES: dict[TriggerRule, Callable[[Tally], TaskState]] = {
    TriggerRule.ALL_SUCCESS: _all_success,
    TriggerRule.ALL_FAILED: _all_failed,
    TriggerRule.ALL_DONE: _all_done,
    TriggerRule.ALL_DONE_MIN_ONE_SUCCESS: _all_done_min_one_success,
    TriggerRule.ALL_DONE_SETUP_SUCCESS: _all_done,
    TriggerRule.ALL_SKIPPED: _all_skipped,
    TriggerRule.ONE_SUCCESS: _one_success,
    TriggerRule.ONE_FAILED: _one_failed,
    TriggerRule.ONE_DONE: _one_done,
    TriggerRule.NONE_FAILED: _none_failed,
    TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS: _none_failed_min_one_success,
    TriggerRule.NONE_SKIPPED: _none_skipped,
    TriggerRule.ALWAYS: lambda up: GO,
}

NEEDS: dict[TriggerRule, str] = {
    TriggerRule.ALL_SUCCESS: "every upstream task to succeed",
    TriggerRule.ALL_FAILED: "every upstream task to fail",
    TriggerRule.ALL_DONE: "every upstream task to finish",
    TriggerRule.ALL_DONE_MIN_ONE_SUCCESS: (
        "every upstream task to finish unskipped, and one to succeed"
    ),
    TriggerRule.ALL_DONE_SETUP_SUCCESS: "every upstream task to finish, and one setup to succeed",
    TriggerRule.ALL_SKIPPED: "every upstream task to be skipped",
    TriggerRule.ONE_SUCCESS: "one upstream task to succeed",
    TriggerRule.ONE_FAILED: "one upstream task to fail",
    TriggerRule.ONE_DONE: "one upstream task to run to success or failure",
    TriggerRule.NONE_FAILED: "every upstream task to succeed or be skipped",
    TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS: (
        "every upstream task to succeed or be skipped, and one to succeed"
    ),
    TriggerRule.NONE_SKIPPED: "every upstream task to finish unskipped",
    TriggerRule.ALWAYS: "nothing",
}


def apply_rule(rule: TriggerRule, upstream: Iterable[Counts]) -> TaskState:
    """The state that an instance should take: WAIT, GO, SKIPPED or UPSTREAM_FAILED.

    A rule answers as soon as it can no longer be met, without waiting for the other tasks.
    """
    return _RULES[rule](Tally(upstream))
