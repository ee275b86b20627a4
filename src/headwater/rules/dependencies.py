"""Whether the tasks before a task instance let it run: its trigger rule, setups and scope."""

from collections import Counter
from collections.abc import Callable, Hashable

from headwater.model.states import FINISHED, TaskState, TriggerRule
from headwater.rules.boards import ONE, UNEXPANDED, Board, Cell, Counts
from headwater.rules.expansion import measure
from headwater.rules.shapes import product_of
from headwater.rules.trigger_rules import GO, NEEDS, WAIT, apply_rule
from headwater.rules.verdicts import ABSENT, READY, Sight, Verdict, name_tasks

UNFINISHED = frozenset(TaskState) - FINISHED

_ANY_ONE = frozenset({TriggerRule.ONE_SUCCESS, TriggerRule.ONE_FAILED, TriggerRule.ONE_DONE})
_MIN_ONE = frozenset(
    {TriggerRule.ALL_DONE_MIN_ONE_SUCCESS, TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS}
)
_ALWAYS = TriggerRule.ALWAYS
_TEARDOWN_RULE = TriggerRule.ALL_DONE_SETUP_SUCCESS
_BROKEN = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})
_NOTHING: Counts = {}


def judge_dependencies(board: Board, cell: Cell, index: int) -> Verdict:
    node = cell.node
    if not node.task.upstream or node.task.trigger_rule is _ALWAYS:
        return READY
    setups = _judge_setups(_sights(board, cell, index, node.setups)) if node.setups else READY
    if setups.state in FINISHED:
        return setups
    direct = _judge_rule(board, cell, index)
    if direct is not READY:
        return direct
    return _judge_scope(_sights(board, cell, index, node.scope)) if node.scope else setups


def likeness(board: Board, cell: Cell) -> Callable[[int], Hashable] | None:
    """A key of a map index: equal keys get equal verdicts. None if all indexes do."""
    node = cell.node
    if not node.mapped_groups:
        return None
    task_ids = (*node.task.upstream, *node.setups, *node.scope)
    seen = (board.seen_from(cell, task_id) for task_id in task_ids)
    peers = [other for other in seen if other and node.shared_groups(other.node)]
    if any(peer.node.mapped_groups != node.mapped_groups or peer.node.task.width for peer in peers):
        return lambda index: index
    states = [{i: found.state for i, found in peer.instances.items()} for peer in peers]
    if len(states) == 1:
        return states[0].get
    return (lambda index: tuple([peer.get(index) for peer in states])) if states else None


def _sights(board: Board, cell: Cell, index: int, task_ids: tuple[str, ...]) -> list[Sight]:
    sights = []
    for task_id in task_ids:
        other = board.seen_from(cell, task_id)
        if other is None:
            sights.append((task_id, ABSENT))
        elif cell.node.mapped_groups:
            sights.append((task_id, _seen_in_group(board, cell, index, other)))
        else:
            sights.append((task_id, other.counts))
    return sights


def _seen_in_group(board: Board, cell: Cell, index: int, other: Cell) -> Counts:
    """Within a mapped group an instance depends only on those for the same item."""
    node = cell.node
    shared = node.shared_groups(other.node)
    if not shared or UNEXPANDED in other.instances:
        return other.counts
    if index == UNEXPANDED:
        # A placeholder does not wait for expanded tasks, or no item could go ahead of another.
        # A rule that needs just one of them would be hopeless with none in sight.
        return other.counts if node.task.trigger_rule in _ANY_ONE else _NOTHING
    if node.width == other.node.width:
        peer = other.instances.get(index)
        return _NOTHING if peer is None else ONE[peer.state]
    shared_width = product_of(group.width for group in shared)
    items = shared_width and measure(board, cell, shared_width)
    if not isinstance(items, int) or items == 0:
        return other.counts
    item = index * items // len(cell.instances)
    span = len(other.instances) // items
    peers = map(other.instances.get, range(item * span, (item + 1) * span))
    return Counter(peer.state for peer in peers if peer is not None)


def _judge_rule(board: Board, cell: Cell, index: int) -> Verdict:
    task = cell.node.task
    rule = task.trigger_rule
    sights = _sights(board, cell, index, task.upstream)
    parts = [counts for _, counts in sights]
    if index == UNEXPANDED and rule in _MIN_ONE and not all(parts):
        # The one success may be among those out of sight, so the expanded instances decide.
        return READY
    state = apply_rule(rule, parts)
    if state is GO and rule is _TEARDOWN_RULE:
        sights = [sight for sight in sights if board.shape.tasks[sight[0]].is_setup and sight[1]]
        if sights:
            state = apply_rule(TriggerRule.ONE_SUCCESS, [counts for _, counts in sights])
    if state is GO:
        return READY
    return Verdict(state, "upstream", lambda: _explain_rule(rule, state, sights))


def _explain_rule(rule: TriggerRule, state: TaskState, sights: list[Sight]) -> str:
    needs = f"trigger rule, {rule.value}, needs {NEEDS[rule]}"
    if state is WAIT:
        return f"it waits for {name_tasks(sights, UNFINISHED)}: its {needs}"
    culprits = [sight for sight in sights if apply_rule(rule, [sight[1]]) is state]
    return f"its {needs}, but it has {name_tasks(culprits or sights, FINISHED)}"


def _judge_setups(sights: list[Sight]) -> Verdict:
    state = apply_rule(TriggerRule.ALL_SUCCESS, [counts for _, counts in sights])
    if state is GO:
        return READY
    if state is WAIT:
        return Verdict(
            state, "setup", lambda: f"it waits for setup {name_tasks(sights, UNFINISHED)}"
        )
    blamed = {state} if state is TaskState.SKIPPED else _BROKEN
    return Verdict(state, "setup", lambda: f"it needs setup {name_tasks(sights, blamed)}")


def _judge_scope(sights: list[Sight]) -> Verdict:
    if all(FINISHED.issuperset(counts) for _, counts in sights):
        return READY
    return Verdict(
        WAIT,
        "teardown_scope",
        lambda: f"it tears down what is still needed by {name_tasks(sights, UNFINISHED)}",
    )
