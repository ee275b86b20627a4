"""Loops: a task group that runs again until a condition holds, and the gate that decides."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from headwater.sdk.calling import determine_kwargs
from headwater.sdk.exceptions import AirflowFailException
from headwater.sdk.groups import LoopTaskGroup
from headwater.sdk.operator import BaseOperator
from headwater.sdk.resolving import NOTSET
from headwater.sdk.results import RETURN_KEY, read_result

_UNNAMED_GATE = "__loop_gate"


@dataclass(frozen=True)
class LoopDecision:
    """What `until` may return in place of a bool, to have its reason logged."""

    stop: bool
    reason: str | None = None


class LoopMaxIterationsExceeded(AirflowFailException):
    """The last allowed iteration ended, and `until` still did not hold."""


class LoopContext:
    """`loop` in the context of a task in a loop."""

    def __init__(self, group: LoopTaskGroup, ti: Any) -> None:
        self._group = group
        self._ti = ti
        self.index: int = ti.iteration
        self.max_iterations = group.max_iterations

    def __repr__(self) -> str:
        return f"<iteration {self.index} of at most {self.max_iterations}>"

    @property
    def result(self) -> Any:
        """What the body's last task returned in this iteration."""
        return self._result_of(self.index)

    @property
    def previous(self) -> Any:
        """What it returned in the iteration before; None in the first."""
        return self._result_of(self.index - 1) if self.index > 1 else None

    def _result_of(self, iteration: int) -> Any:
        context = {"ti": self._ti, "dag": self._group.dag}
        value = read_result(self._group.terminal, RETURN_KEY, context, iteration)
        return None if value is NOTSET else value


def loop_context(task: BaseOperator, ti: Any) -> LoopContext | None:
    group = task.enclosing_loop
    return None if group is None else LoopContext(group, ti)


class LoopGateOperator(BaseOperator):
    def __init__(self, *, until: Callable[..., Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.until = until

    def execute(self, context: Any) -> None:
        loop = context["loop"]
        decision = self._decide(context)
        why = f": {decision.reason}" if decision.reason else ""
        if decision.stop:
            self.log.info("The loop stops after iteration %d%s", loop.index, why)
        elif loop.index < loop.max_iterations:
            self.log.info("The loop goes on after iteration %d%s", loop.index, why)
            context["ti"].loop_again()
        else:
            raise LoopMaxIterationsExceeded(
                f"The loop reached max_iterations={loop.max_iterations}, "
                f"and its condition still does not hold{why}."
            )

    def _decide(self, context: Mapping[str, Any]) -> LoopDecision:
        if self.until is None:
            return LoopDecision(context["loop"].index >= context["loop"].max_iterations)
        answer = self.until(**determine_kwargs(self.until, (), context))
        decision = answer if isinstance(answer, LoopDecision) else LoopDecision(answer)
        if not (isinstance(decision.stop, bool) and isinstance(decision.reason, str | None)):
            raise AirflowFailException(
                f"until returned {answer!r}. Return True, False or LoopDecision(bool, str)."
            )
        return decision


def close_loop(group: LoopTaskGroup, until: Callable[..., Any] | None) -> None:
    """Put the gate after the body, and make it the source of every edge that leaves the loop."""
    if until is not None and (not callable(until) or inspect.iscoroutinefunction(until)):
        raise TypeError(f"Loop {group.group_id!r} needs an ordinary function as until=.")
    body, leaves = list(group), group.leaves
    if len(leaves) != 1:
        raise ValueError(
            f"Loop {group.group_id!r} ends in {len(leaves)} tasks, and must end in one. "
            "Add a last task that joins them."
        )
    name = getattr(until, "__name__", "")
    label = name if name.isidentifier() and name.isascii() else _UNNAMED_GATE
    group.terminal = leaves[0]
    group.gate = LoopGateOperator(
        task_id=group.free_task_label(label),
        task_group=group,
        until=until,
        doc_md=inspect.getdoc(until) if inspect.isroutine(until) else None,
    )
    group.terminal.set_downstream(group.gate)
    for task in body:
        for follower in task.downstream_list:
            if follower.enclosing_loop is not group:
                task.downstream_task_ids.remove(follower.task_id)
                follower.upstream_task_ids.remove(task.task_id)
                group.gate.set_downstream(follower)
